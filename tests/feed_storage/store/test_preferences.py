"""Viewers' preferences in both stores."""

from feed_storage.records.preferences import Preference, PreferenceKind


async def test_rows_are_replaced_dropped_put_back_and_erased(store, act):
    rows = store.preferences
    word, tag = Preference(1, PreferenceKind.MUTED_WORD, "é", "É"), Preference(1, PreferenceKind.FOLLOWED_TAG, "é")
    ending, others = Preference(1, word.kind, "é", "é", 5), Preference(2, PreferenceKind.LANGUAGES, value="en")
    await rows.update(2, [others], [], act.change())
    for put, drop, left in (
        ([tag, word], [], [word, tag]),
        ([ending], [tag], [ending]),
        ([], [word], []),
        ([word], [], [word]),
    ):
        await rows.update(1, put, drop, change := act.change())
        assert await rows.get([1]) == left
        assert change.id in await act.pending()
    await store.erasing.drop_rest(1, [], act.change())
    assert await rows.get([1, 2, 3]) == [others]
