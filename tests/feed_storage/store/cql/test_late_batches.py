"""A logged batch whose outbox row lands before its other writes, as when its coordinator dies halfway."""

from contextlib import contextmanager

import pytest

import homefeed
from feed_storage.errors import Unavailable
from feed_storage.records.clock import MINUTE
from feed_storage.records.ids import id_at
from tests.in_process import replaced, running
from tests.waiting import eventually


@contextmanager
def landing_only_the_outbox_row(store):
    """Yields the rest of the batch, which the cluster would replay from its batch log a minute later."""
    database, rest = store.database, []
    atomically = database.atomically

    async def time_out(writes):
        if not (row := [write for write in writes if write[0].startswith("UPDATE outbox") or "outbox" in write[1]]):
            return await atomically(writes)
        rest.extend(write for write in writes if write not in row)
        await database.apply(row)
        raise Unavailable("timed out")

    with replaced(database, "atomically", time_out):
        yield rest


async def test_the_caches_and_feeds_end_as_the_store_does(cql_settings, tmp_path):
    async with running(tmp_path / "data", **cql_settings) as app:
        client, store = app.client, app.core.store

        async def is_relayed():
            return not await store.outbox.size()

        async def feed_after(call):
            with landing_only_the_outbox_row(store) as rest, pytest.raises(homefeed.HomefeedError, match="timed out"):
                await call
            await eventually(is_relayed)
            # This read caches whatever the store holds once the relay is done.
            before = await app.newest_first("viewer")
            await store.database.apply(rest)
            assert await app.newest_first("viewer") == before
            return before

        posts = []
        for author in ("deletes", "blocks", "stays"):
            await client.follow("viewer", author)
            posts += await app.post(author)
        deleted, blocked, kept = await app.delivered(posts)
        assert await app.newest_first("viewer") == [kept, blocked, deleted]
        assert await feed_after(client.delete_post("deletes", deleted)) == [kept, blocked]
        assert await feed_after(client.block("blocks", "viewer")) == [kept]
        assert len(await feed_after(client.create_post("stays", "late"))) == 2


@pytest.mark.parametrize("reader", ["relay", "replay"])
async def test_whoever_is_given_a_change_can_read_what_it_wrote(reader, store, act, rival):
    post = await act.draft(text="late")
    with landing_only_the_outbox_row(store), pytest.raises(Unavailable):
        await act.create(post)
    outbox = rival.store.outbox
    [change] = await (outbox.get([post.id]) if reader == "relay" else outbox.since(0, 9))
    assert (await rival.store.posts.get([change.id]))[post.id].text == "late"
    assert await rival.actions() == ["post"]


async def test_a_replay_from_after_its_id_still_repeats_a_change_that_landed_late(store, act, rival, clock):
    post = await act.draft()
    with landing_only_the_outbox_row(store), pytest.raises(Unavailable):
        await act.create(post)
    clock.now += MINUTE
    [change] = await rival.store.outbox.get([post.id])
    [receipt] = await rival.store.outbox.since(id_at(clock()), 9)
    assert (receipt.author, receipt.entry) == (change.author, change.entry)
    assert await rival.pending() == [post.id]


async def test_the_outbox_keeps_no_copy_of_writes_that_have_landed(act, cql_keyspace):
    await act.post(text="private")
    assert cql_keyspace.execute("SELECT redo FROM outbox") == [(b"",)]
