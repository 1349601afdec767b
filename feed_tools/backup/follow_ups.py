"""The outbox's unfinished work, which a restored store must finish.

Most changes only tell Redis of a write, and a restored store starts with nothing in Redis. The rest follow up posts:
they make pointer entries, attach uploads and delete files. A backup holds those that were unfinished when it began.
For later writes, and in format 1, what is left to do shows as a disagreement between posts, pointers and uploads.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from apsw import Connection
from msgspec import json, msgpack
from msgspec.structs import replace

from feed_server.media.state import Upload, as_upload, is_id
from feed_storage.records.changes import Change, Stale
from feed_storage.records.ids import LEASED_GENERATORS, generator_of
from feed_storage.records.media import Media, MediaKind
from feed_storage.records.posts import Post
from feed_storage.store.contract import Outbox
from feed_tools.backup.records import FOLLOW_UPS

_CHANGES_AT_ONCE = 1000
_SCHEMA = """
    CREATE TABLE changes (id INTEGER PRIMARY KEY, post INTEGER, change);
    CREATE INDEX changes_by_post ON changes (post);
    CREATE TABLE stored_posts (post INTEGER PRIMARY KEY);
    CREATE TABLE uploads (id PRIMARY KEY, kind, post INTEGER, renditions) WITHOUT ROWID;
    CREATE TABLE attached (upload, post INTEGER, renditions, PRIMARY KEY (upload, post)) WITHOUT ROWID;
    CREATE TABLE pointers (post, account, PRIMARY KEY (post, account)) WITHOUT ROWID;
    CREATE TABLE needed_pointers (post, account, author, enters_place, PRIMARY KEY (post, account)) WITHOUT ROWID"""
# Posts that lack a pointer, that an upload doesn't agree with, and that have lost an upload which still exists.
_UNFINISHED = """
    SELECT post, max(author), max(enters_place), json_group_object(lost, kind) FILTER (WHERE lost IS NOT NULL) FROM (
        SELECT post, author, enters_place, NULL AS lost, NULL AS kind FROM needed_pointers
        LEFT JOIN pointers USING (post, account) WHERE pointers.post IS NULL
        UNION ALL
        SELECT attached.post, 0, 0, NULL, NULL FROM attached JOIN uploads ON id = upload
        WHERE NOT uploads.post OR uploads.renditions != attached.renditions
        UNION ALL
        SELECT post, 0, 0, id, kind FROM uploads JOIN stored_posts USING (post)
        WHERE NOT EXISTS (SELECT 1 FROM attached WHERE upload = id AND attached.post = uploads.post)
    ) GROUP BY post"""


async def unfinished_follow_ups(outbox: Outbox) -> AsyncIterator[list[Change]]:
    """Without dead letters, which were followed up before their delivery failed."""
    after = 0
    while ids := (await outbox.pending(_CHANGES_AT_ONCE, after)).tolist():
        yield [replace(change, stale=Stale(), entry=b"") for change in await outbox.get(ids) if change.follow_up]
        if len(ids) < _CHANGES_AT_ONCE:
            return
        after = ids[-1]


class FollowUps:
    """Sees every record of a backup through `note`, and then works out the changes for the restored outbox."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        db.execute(_SCHEMA)

    def note(self, table: str, records: Sequence[Any]) -> None:
        if table == FOLLOW_UPS:
            self._note_changes(records)
        if table == "documents":
            self._note_uploads([upload for row in records if (upload := as_upload(row.name, row.value))])
        if table == "posts":
            for post in records:
                self._note_post(post)

    def is_discarded(self, key: str) -> bool:
        """Whether a blob is a file of an upload that was gone by the time the tables were read."""
        known = "SELECT 1 FROM uploads WHERE id = ?1 UNION SELECT 1 FROM attached WHERE upload = ?1"
        return any(is_id(part) and not self._db.execute(known, [part]).get for part in key.split("/"))

    def changes(self) -> Iterator[Change]:
        for post, author, place, lost in self._db.execute(_UNFINISHED):
            # A new change takes its post's ID, since the sweep of uploads waits only for changes that are that old.
            change = Change(post, Stale(), author, follow_up=post, is_backdated=bool(place), enters_place=place)
            if held := self._db.execute("SELECT change FROM changes WHERE post = ? LIMIT 1", [post]).get:
                change = msgpack.decode(held, type=Change)
            uploads = tuple(Media(MediaKind(kind), upload) for upload, kind in json.decode(lost).items())
            self._note_changes([replace(change, uploads=change.uploads + uploads)])
        for (held,) in self._db.execute("SELECT change FROM changes"):
            yield msgpack.decode(held, type=Change)

    def _note_changes(self, changes: Sequence[Change]) -> None:
        rows = ((each.id, each.follow_up, msgpack.encode(each)) for each in changes)
        self._db.executemany("REPLACE INTO changes VALUES (?, ?, ?)", rows)

    def _note_uploads(self, uploads: Sequence[Upload]) -> None:
        rows = ((each.id, each.kind, each.post, msgpack.encode(each.renditions)) for each in uploads)
        self._db.executemany("REPLACE INTO uploads VALUES (?, ?, ?, ?)", rows)

    def _note_post(self, post: Post) -> None:
        db = self._db
        db.execute("REPLACE INTO stored_posts VALUES (?)", [post.id])
        if post.is_pointer:
            db.execute("REPLACE INTO pointers VALUES (?, ?)", (post.original, post.author))
        if post.deleted:
            return
        for media in post.media:
            if media.upload_id:
                row = (media.upload_id, post.id, msgpack.encode(media.renditions))
                db.execute("REPLACE INTO attached VALUES (?, ?, ?)", row)
        need = "REPLACE INTO needed_pointers VALUES (?, ?, ?, ?)"
        if not post.is_late and generator_of(post.id) not in LEASED_GENERATORS:
            # It was imported or put at its own time, and so is its pointer.
            if post.place:
                db.execute(need, (post.id, post.place, 0, post.place))
        elif not post.is_pending:
            for account in filter(None, (post.place, post.is_late and post.author)):
                db.execute(need, (post.id, account, post.author, 0))
