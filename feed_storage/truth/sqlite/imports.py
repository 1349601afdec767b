"""Rows of import files, a few thousand to a transaction."""

from collections.abc import Collection
from dataclasses import dataclass

from feed_storage.errors import Conflict
from feed_storage.records.changes import Change
from feed_storage.records.ids import IMPORT_GENERATORS, SEQUENCE_BITS, id_at, time_of
from feed_storage.records.posts import Audience
from feed_storage.truth.imports import HistoryBatch
from feed_storage.truth.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.truth.sqlite.history import add_activity
from feed_storage.truth.sqlite.outbox import add_change, outdate_feeds
from feed_storage.truth.sqlite.posts import add_post, live_repost, remove_post

_IDS_IN_A_MILLISECOND = len(IMPORT_GENERATORS) << SEQUENCE_BITS


def _write_posts(db: Connection, batch: HistoryBatch) -> None:
    taken = f"SELECT count(*) FROM posts WHERE id IN {LIST}"
    if db.execute(taken, [as_list([post.id for post in batch.added])]).get:
        raise Conflict("another import took one of these post IDs")
    if not all(remove_post(db, post) for post in batch.deleted):
        raise Conflict("one of these posts was deleted meanwhile")
    for post in batch.added:
        if post.original and not post.deleted and live_repost(db, post.author, post.original):
            raise Conflict("one of these reposts was made meanwhile")
        add_post(db, post)


def _narrow(db: Connection, post: int, for_friends: bool) -> int:
    db.execute("INSERT OR IGNORE INTO narrowed_by_import VALUES (?)", [post])
    if db.changes() or for_friends:
        audience = Audience.FRIENDS if for_friends else Audience.FOLLOWERS
        db.execute("UPDATE posts SET audience = ?1 WHERE id = ?2 AND audience < ?1", (audience, post))
    return db.changes()


@dataclass
class SqliteImports:
    database: Database

    async def highest_ids(self, times: Collection[int]) -> dict[int, int]:
        query = "SELECT (SELECT max(id) FROM posts WHERE id >= value AND id < value + ?) AS highest FROM json_each(?)"
        firsts = as_list([id_at(time, IMPORT_GENERATORS.start) for time in times])
        highest = await self.database.column("highest", f"{query} WHERE highest", _IDS_IN_A_MILLISECOND, firsts)
        return dict(zip(time_of(highest).tolist(), highest.tolist(), strict=True))

    async def add_history(self, batch: HistoryBatch, change: Change) -> tuple[int, int]:
        def add(db: Connection) -> tuple[int, int]:
            _write_posts(db, batch)
            narrowed = sum(_narrow(db, post, post in batch.for_friends) for post in batch.narrowed)
            activity = add_activity(db, batch.activity)
            if batch.added:
                outdate_feeds(db)
            if batch.added or batch.deleted or narrowed or activity:
                add_change(db, change)
            return narrowed, activity

        return await self.database.write(add)
