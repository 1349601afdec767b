"""Restores that race, and writes that were under way when a backup was taken, on both stores."""

import asyncio
from unittest.mock import patch

import pytest

from feed_storage.blobs import FileBlobs
from feed_storage.errors import NotAllowed
from feed_storage.records.changes import Change, Stale
from feed_storage.records.ids import IMPORT_GENERATORS, id_at
from feed_storage.records.posts import Post
from feed_storage.store.cql.outbox import CqlOutbox
from feed_storage.store.imports import HistoryBatch
from feed_tools.backup.restoring import restore
from feed_tools.backup.taking import back_up
from tests.feed_storage.store.acting import Acting


@pytest.fixture
def copy_of(other, clock, tmp_path, history_of):
    async def copy_of(store):
        await back_up(history_of(store, FileBlobs(tmp_path)), tmp_path / "backup")
        await restore(history_of(other, FileBlobs(tmp_path)), tmp_path / "backup", clock)
        return other

    return copy_of


async def unfinished(store):
    return await store.outbox.get((await store.outbox.pending(99)).tolist())


async def test_of_two_restores_at_once_one_is_refused_and_the_store_is_whole(
    open_another, other, clock, tmp_path, history_of
):
    post = await Acting(other, clock).post(text="hello")
    counts = await back_up(history_of(other, FileBlobs(tmp_path)), tmp_path / "backup")
    restores = [restore(history_of(open_another(), FileBlobs(tmp_path)), tmp_path / "backup", clock) for _ in range(2)]
    outcomes = await asyncio.gather(*restores, return_exceptions=True)
    outcomes.remove(counts)
    assert isinstance(outcomes[0], NotAllowed)
    assert await open_another().posts.get([post.id]) == {post.id: post}


async def test_a_follow_up_is_kept_as_it_was_and_a_delivery_is_not(store, act, copy_of):
    post = await act.post()
    wanted = Change(act.change().id, Stale(), post.author, follow_up=post.id, is_backdated=True)
    await store.actions.record([], wanted)
    assert len(await unfinished(store)) == 2
    assert await unfinished(await copy_of(store)) == [wanted]


async def test_an_import_whose_writer_died_is_in_the_backup_and_gets_its_pointer(store, act, clock, copy_of):
    author, group = await act.account("author"), await act.account("group")
    post = Post(id_at(clock(), IMPORT_GENERATORS.start), author, "author", place=group, place_id="group")
    # On CQL the batch is then committed, but only stashed.
    with patch.object(CqlOutbox, "_apply"):
        await store.imports.add_history(HistoryBatch(added=[post]), act.change())
    restored = await copy_of(store)
    assert await restored.posts.get([post.id]) == {post.id: post}
    assert await unfinished(restored) == [
        Change(post.id, Stale(), follow_up=post.id, is_backdated=True, enters_place=group)
    ]
