"""The data step from format 1 to format 2. It reads the posts a page at a time, and is safe to run again."""

from feed_storage.records.clock import system_clock
from feed_storage.store.cql.database import FIRST, Database, Write
from feed_storage.store.cql.import_turns import ImportTurns, distinct
from feed_storage.store.cql.outbox import CqlOutbox
from feed_storage.store.cql.profiles import setting_profile
from feed_storage.store.format_2 import PRIVATE_POSTS, is_imported_private, was_widened

_POSTS = "SELECT id, author, place, audience, updated, narrowed_by_import FROM posts"
# Outranks the post's insert, should a retry repeat that, and no later edit.
_NOTE_WIDENED = f"UPDATE posts USING TIMESTAMP {FIRST + 1} SET audience_edited = true WHERE id = ?"


async def migrate_posts(database: Database) -> None:
    # First, since writes in the redo log hold posts, and statements that name the column which is about to be dropped.
    await ImportTurns(database, CqlOutbox(database, system_clock)).land_unfinished()
    start = None
    while True:
        rows, start = await database.page(_POSTS, (), start)
        writes: list[Write] = []
        for post, author, place, audience, updated, was_narrowed in rows:
            if author and is_imported_private(post, audience):
                for owner in filter(None, (author, place)):
                    writes += setting_profile(owner, PRIVATE_POSTS, FIRST)
            if author and was_widened(audience, updated, bool(was_narrowed)):
                writes.append((_NOTE_WIDENED, [post]))
        await database.apply(distinct(writes))
        if not start:
            return
