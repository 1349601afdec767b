"""What SQLite keeps of impressions, and for how long."""

from feed_storage.activity import sqlite
from feed_storage.records.activity import SEEN_POSTS
from feed_storage.records.clock import DAY, SECOND
from tests.feed_storage.activity.records import TIME, event, page, pass_and_trim, records_of, whole
from tests.in_process import running
from tests.waiting import eventually


async def test_an_impressions_key_is_known_for_a_day_and_any_other_for_good(on_sqlite, clock):
    log, record = on_sqlite.open_log(), on_sqlite.store.actions.record
    impressions, click = [page(7, [1], with_ids=True), event(7, 2, "impression")], event(7, 1)
    for _ in range(2):
        await record([*impressions, click], None)
        clock.now += DAY
        await log.trim()
    assert records_of(await whole(log)) == [*impressions, click]
    assert await on_sqlite.store.database.rows("SELECT count(*) FROM activity_keys") == [(1,)]
    clock.now += DAY
    await log.trim()
    assert not await on_sqlite.store.database.rows("SELECT * FROM recent_keys")
    await record([click], None)
    assert len(records_of(await whole(log))) == 3


async def test_the_file_stops_growing_once_viewers_have_seen_as_much_as_is_remembered(on_sqlite, clock):
    log, sizes, last = on_sqlite.open_log(), [], 0
    for _ in range(6):
        for _ in range(60):
            posts, last = range(last + 1, last + 51), last + 50
            await log.append([page(viewer, posts, TIME + last) for viewer in range(1, 11)])
        clock.now += 2 * DAY
        await pass_and_trim(log)
        sizes.append(await on_sqlite.store.database.read(lambda db: db.pragma("page_count")))
    assert sizes[-1] <= 1.1 * sizes[1]
    assert (await on_sqlite.store.actions.seen(7, SEEN_POSTS)).tolist() == [*range(last - SEEN_POSTS + 1, last + 1)]


async def test_a_running_server_archives_its_log_and_trims_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_TRIM_SECONDS", 0.05)
    async with running(tmp_path / "data") as app:
        posts = await app.post("author", 3)

        async def is_trimmed():
            # Groups commit after a while, by the server's clock.
            app.clock.ahead += 10 * SECOND
            return not await app.core.store.database.rows("SELECT 1 FROM activity_log")

        await eventually(is_trimmed, every=0.1)
        assert sorted(row.post for row in await app.core.history.all()) == sorted(posts)
