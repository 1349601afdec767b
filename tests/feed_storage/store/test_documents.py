import asyncio

from feed_storage.store.documents import update_document


def update_count(store, change):
    return update_document(store.documents, "count", lambda stored: int(stored or 0), b"%d".__mod__, change)


async def test_a_change_that_loses_a_race_is_applied_again_to_what_the_winner_wrote(store):
    has_read, may_write, seen = asyncio.Event(), asyncio.Event(), []

    async def slowly_doubled(count):
        seen.append(count)
        has_read.set()
        await may_write.wait()
        return count * 2 + 1

    loser = asyncio.create_task(update_count(store, slowly_doubled))
    await has_read.wait()
    assert await update_count(store, lambda count: count + 10) == (0, 10)
    may_write.set()
    assert await loser == (10, 21)
    assert seen == [0, 10]
    assert await store.documents.get("count") == b"21"


async def test_a_change_that_changes_nothing_creates_no_document(store):
    assert await update_count(store, lambda count: count) == (0, 0)
    assert await store.documents.get("count") is None
