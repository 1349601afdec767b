"""The post lists that workers keep for feeds with conditions."""

import asyncio
import json

import pytest

from feed_server.app.core import open_core
from feed_server.app.ranking import open_feed_admin
from feed_server.app.settings import Settings
from feed_server.definitions.lists import BELIEVED_FOR, KEPT_UNUSED, CompleteLists, FeedLists
from feed_server.workers import list_keeper
from feed_server.workers.list_keeper import ListKeeper
from feed_storage.records.ids import MAX_ID
from feed_tools.backup.restoring import restore
from feed_tools.backup.taking import back_up
from feed_tools.importing.importer import Importer
from homefeed import AUDIENCE_FOLLOWERS, AUDIENCE_PUBLIC
from tests.cassandra import cql_server  # noqa: F401
from tests.each_store import app_on_each_store, module_keyspace, store_settings  # noqa: F401
from tests.feed_server.feeds.test_tracing import trace
from tests.in_process import ids, replaced, running
from tests.waiting import PATIENT, eventually

RUNS = 'name = "runs"\nsources = ["newest"]\nfields = {sport = "category"}\nwhere = {sport = ["run"]}\n'
RUN, RIDE = (json.dumps({"sport": sport}) for sport in ("run", "ride"))


@pytest.fixture(autouse=True)
def quick_and_in_small_batches(monkeypatch):
    monkeypatch.setattr("feed_server.app.workers.KEEP_SECONDS", 0.05)
    monkeypatch.setattr("feed_server.app.reading.REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(list_keeper, "BATCH", 3)


async def indexed(app):
    """Returns the key of the one list, once it is complete."""
    [(key, _)] = (await eventually(FeedLists(app.core.store).complete)).values()
    return key


async def listed(app, key):
    return (await app.core.store.post_lists.newest([key], MAX_ID, 100)).id.tolist()


async def settled(app, key):
    """The list, once the watermark has passed all that was written before."""
    await app.delivered(await app.post("someone"))
    return await listed(app, key)


async def test_a_list_has_the_earlier_posts_and_follows_every_kind_of_write(app_on_each_store, tmp_path):  # noqa: F811
    app, client, core = app_on_each_store, app_on_each_store.client, app_on_each_store.core
    narrowed, edited, deleted, kept = await app.post("a", 4, attributes=RUN)
    [ride], [private] = (
        await app.post("a", attributes=RIDE),
        await app.post("a", attributes=RUN, audience=AUDIENCE_FOLLOWERS),
    )
    await open_feed_admin(core).apply(RUNS)
    key = await indexed(app)
    assert await listed(app, key) == [narrowed, edited, deleted, kept]

    await client.update_post("a", narrowed, audience=AUDIENCE_FOLLOWERS)
    await client.update_post("a", edited, attributes=RIDE)
    await client.delete_post("a", deleted)
    await client.update_post("a", ride, attributes=RUN)
    await client.update_post("a", private, audience=AUDIENCE_PUBLIC)
    await app.post("b", repost_of=kept)
    put = (await client.put_post("put", 1, "leaver", attributes=RUN)).post.post_id
    assert await settled(app, key) == [put, private, ride, kept]
    await client.put_post("put", 2, "leaver", deleted=True)
    assert await settled(app, key) == [private, ride, kept]
    await client.put_post("put", 3, "leaver", attributes=RUN)
    assert await settled(app, key) == [put, private, ride, kept]

    row = {"post_id": "old", "author_id": "a", "created_at": "2020-01-01T00:00:00Z", "attributes": RUN}
    (tmp_path / "posts.jsonl").write_text(json.dumps(row))
    importer = Importer(core.store, core.history, core.committer, core.clock, 100, tmp_path / "importing")
    # As where no worker gets to the import's changes before it has finished them.
    with replaced(core.store.outbox, "get", lambda _: asyncio.sleep(0, [])):
        assert (await importer.run({"posts": tmp_path / "posts.jsonl"})).loaded
        imported = (await core.store.posts.by_external_id(["old"]))["old"]
        assert imported in await listed(app, key)
    await client.delete_account("leaver")

    async def is_erased():
        return await listed(app, key) == [private, ride, kept, imported]

    await eventually(is_erased)
    assert await app.newest_first("viewer", feed="runs") == [private, ride, kept, imported]


async def test_a_server_reads_the_list_and_a_session_outlives_it_without_a_gap(app):
    runs = []
    for _ in range(4):
        runs = await app.post("a", attributes=RUN) + runs
        rides = await app.post("a", 2, attributes=RIDE)
    admin, lists, read = open_feed_admin(app.core), app.core.store.post_lists, []
    await admin.apply(RUNS)
    key, newest = await indexed(app), lists.newest

    async def noting(keys, *rest):
        read.extend(keys)
        return await newest(keys, *rest)

    async def page_from_the_list():
        with replaced(lists, "newest", noting):
            page = await app.client.feed_page("viewer", feed="runs", page_size=1, max_id=runs[0])
        return key in read and page

    first = await eventually(page_from_the_list)
    assert (await trace(app, rides[0], feed="runs")).rule == "conditions"
    await admin.remove("runs")

    async def is_unused():
        return (await FeedLists(app.core.store).all())[key].unused_since

    async def is_cleared():
        return not await FeedLists(app.core.store).all()

    await eventually(is_unused)
    assert await listed(app, key) == runs
    app.clock.ahead += KEPT_UNUSED + 1
    await eventually(is_cleared)
    assert await listed(app, key) == []
    assert ids(first) + await app.feed("viewer", feed="runs", max_id=runs[0], cursor=first.next_cursor) == runs


async def test_a_server_that_has_not_seen_the_lists_for_a_while_stops_reading_them(app):
    await open_feed_admin(app.core).apply(RUNS)
    key, lists = await indexed(app), FeedLists(app.core.store)
    [conditions], complete = await lists.complete(), CompleteLists(lists, app.clock)
    await complete.refresh()
    assert (complete.key_for(conditions, since_id=0), complete.key_for(conditions, since_id=1)) == (key, "")
    app.clock.ahead += BELIEVED_FOR
    assert complete.key_for(conditions, since_id=0) == ""


async def test_a_slow_worker_does_not_undo_a_later_edit(app):
    [post], lists = await app.post("a", attributes=RIDE), FeedLists(app.core.store)
    await open_feed_admin(app.core).apply(RUNS)
    key, earlier = await indexed(app), await app.core.store.posts.get([post])
    await app.client.update_post("a", post, attributes=RUN)
    assert await settled(app, key) == [post]
    await lists.update(await lists.conditions(), earlier.values(), {post})
    assert await listed(app, key) == [post]


async def test_a_restored_store_has_the_feeds_and_fills_their_lists_again_across_restarts(tmp_path):
    async with running(tmp_path / "first") as app:
        runs = await app.post("a", 7, attributes=RUN)
        await open_feed_admin(app.core).apply(RUNS)
        await indexed(app)
        await back_up(app.core.history, tmp_path / "backup")
    async with open_core(Settings(data_dir=tmp_path / "second", **PATIENT)) as core:
        await restore(core.history, tmp_path / "backup", core.clock)
        assert await open_feed_admin(core).text("runs") == RUNS
        assert await ListKeeper(core.store, core.clock).step()
        assert [each.floor for each in (await FeedLists(core.store).all()).values()] == [runs[2] - 1]
        assert (await open_feed_admin(core).all())[-1].is_indexing
    async with running(tmp_path / "second") as app:
        assert await listed(app, await indexed(app)) == runs == await app.newest_first("viewer", feed="runs")
