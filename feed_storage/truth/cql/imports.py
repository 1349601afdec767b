"""Rows of import files, a few thousand to a commit."""

from collections.abc import Collection
from dataclasses import dataclass

from feed_storage.errors import Conflict
from feed_storage.records.changes import Change
from feed_storage.records.posts import Audience, Edit
from feed_storage.truth.cql.claims import REPOST, Claim, names_of
from feed_storage.truth.cql.creating import Creator
from feed_storage.truth.cql.database import FIRST, Database, Write, side_by_side
from feed_storage.truth.cql.history import CqlHistory
from feed_storage.truth.cql.import_turns import ImportTurns, distinct, holder_of
from feed_storage.truth.cql.post_rows import PostRows, read_for_editing, read_posts
from feed_storage.truth.imports import HistoryBatch


@dataclass
class CqlImports:
    database: Database
    turns: ImportTurns
    rows: PostRows
    creator: Creator
    history: CqlHistory

    async def highest_ids(self, times: Collection[int]) -> dict[int, int]:
        return dict(await self.database.rows_for("SELECT time, highest FROM imported_ids WHERE time IN ?", times))

    async def add_history(self, batch: HistoryBatch, change: Change) -> tuple[int, int]:
        turn = await self.turns.settle()
        stored = await read_posts(self.database, [post.id for post in batch.added + batch.deleted])
        if any(post.id in stored for post in batch.added):
            raise Conflict("another import took one of these post IDs")
        if any(post.id not in stored or stored[post.id].deleted for post in batch.deleted):
            raise Conflict("one of these posts was deleted meanwhile")
        await self._claim(batch, holder_of(turn))
        writes = [write for post in batch.deleted for write in self.rows.removing(post)]
        writes += (write for post in batch.added for write in self.rows.adding(post))
        narrowing, narrowed = await self._narrowing(batch)
        recording, activity = await self.history.recording(batch.activity, change.id)
        if writes := distinct(writes + narrowing + recording):
            if not await self.turns.commit(turn, writes, change, outdates_feeds=bool(batch.added)):
                raise Conflict("another writer wanted one of these posts' names meanwhile")
            # Now, so that no reader meets a whole import's backlog.
            await self.history.position()
        return narrowed, activity

    async def _claim(self, batch: HistoryBatch, holder: bytes) -> None:
        wanted = [(name, post.id) for post in batch.added for name in names_of(post)]
        if len(dict(wanted)) < len(wanted):
            raise Conflict("two of these posts have the same external ID or repost")
        deleted = {post.id for post in batch.deleted}

        async def claim(each: tuple[str, int]) -> None:
            name, mine = each[0], Claim(each[1], holder)
            held = await self.creator.win(name, mine)
            # A repost that this batch deletes makes way.
            makes_way = name.startswith(REPOST) and held.post in deleted
            if held != mine and makes_way:
                held = await self.creator.claims.take(name, mine, instead_of=held) or held
            if held != mine:
                raise Conflict("one of these external IDs or reposts was taken meanwhile")

        try:
            await side_by_side(claim, wanted)
        except Conflict:
            await self.turns.end(holder)
            raise

    async def _narrowing(self, batch: HistoryBatch) -> tuple[list[Write], int]:
        added = {post.id: (post, False, FIRST + 1) for post in batch.added}
        posts = await read_for_editing(self.database, set(batch.narrowed) - added.keys())
        posts += (added[post] for post in added.keys() & batch.narrowed)
        writes, narrowed = [], 0
        for post, was_narrowed, stamp in posts:
            audience = Audience.FRIENDS if post.id in batch.for_friends else Audience.FOLLOWERS
            if not was_narrowed or audience is Audience.FRIENDS:
                writes.append(self.rows.noting_narrowed(post.id))
                if post.audience < audience:
                    writes += self.rows.editing(post, Edit(audience=audience), post.updated, stamp)
                    narrowed += 1
        return writes, narrowed
