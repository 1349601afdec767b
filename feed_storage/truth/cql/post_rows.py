"""A post's own row, and the rows in lists that come and go with it."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from msgspec import convert, msgpack

from feed_storage.records.entries import Entries
from feed_storage.records.ids import IMPORT_GENERATORS, id_at
from feed_storage.records.posts import Audience, Edit, Post
from feed_storage.truth.cql.database import FINAL, FIRST, Database, Write
from feed_storage.truth.cql.lists import Lists
from feed_storage.truth.cql.reactions import Reactions

COLUMNS = ", ".join(Post.__struct_fields__)
_INSERT = f"INSERT INTO posts ({COLUMNS}) VALUES ({', '.join('?' * len(Post.__struct_fields__))})"
_MEDIA = Post.__struct_fields__.index("media")
_TIE_BITS = 16


def as_post(row: Sequence[Any]) -> Post:
    fields = list(row[: len(Post.__struct_fields__)])
    fields[_MEDIA] = msgpack.decode(fields[_MEDIA])
    return convert(fields, Post)


def _cell(field: str, value: object) -> object:
    return msgpack.encode(value) if field == "media" else value


async def read_posts(database: Database, ids: Collection[int]) -> dict[int, Post]:
    return {row[0]: as_post(row) for row in await database.rows_for(f"SELECT {COLUMNS} FROM posts WHERE id IN ?", ids)}


async def read_for_editing(database: Database, ids: Collection[int]) -> list[tuple[Post, bool, int]]:
    """Each post, whether an import has narrowed it, and a stamp above its last edit's and unlike a racing one's."""
    query = f"SELECT {COLUMNS}, narrowed_by_import, writetime(updated) FROM posts WHERE id IN ?"
    return [
        (as_post(row), bool(row[-2]), (row[-1] >> _TIE_BITS) + 1 << _TIE_BITS | secrets.randbits(_TIE_BITS))
        for row in await database.rows_for(query, ids)
    ]


@dataclass
class PostRows:
    lists: Lists
    reactions: Reactions

    def adding(self, post: Post) -> list[Write]:
        values = [_cell(field, getattr(post, field)) for field in Post.__struct_fields__]
        writes: list[Write] = [(f"{_INSERT} USING TIMESTAMP {FIRST}", values)]
        if (sequence := post.id - id_at(post.created, IMPORT_GENERATORS.start)) >= 0:
            highest = "UPDATE imported_ids USING TIMESTAMP ? SET highest = ? WHERE time = ?"
            writes.append((highest, (sequence + 1, post.id, post.created)))
        # Rows that no timeline shows, by which an erasure finds every post that holds an account's ID.
        for owner in filter(None, (post.place, post.deleted and post.author)):
            writes += self.lists.timelines.put(owner, post.id, b"", FIRST, live=False)
        return writes if post.deleted else writes + self._listing(post, live=True)

    def removing(self, post: Post) -> list[Write]:
        update = f"UPDATE posts USING TIMESTAMP {FINAL} SET deleted = true, text = '', attributes = ''"
        update += f", media = 0x{msgpack.encode(()).hex()} WHERE id = ?"
        return [(update, [post.id]), *self._listing(post, live=False)]

    def editing(self, post: Post, edit: Edit, now: int, stamp: int) -> list[Write]:
        changed = {field: value for field in edit.__struct_fields__ if (value := getattr(edit, field)) is not None}
        assignments = "".join(f"{field} = ?, " for field in changed)
        update = f"UPDATE posts USING TIMESTAMP ? SET {assignments}updated = ? WHERE id = ?"
        listing = self._publishing(post, edit.audience is Audience.PUBLIC, stamp) if edit.audience else []
        return [(update, (stamp, *starmap(_cell, changed.items()), max(now, post.updated), post.id)), *listing]

    def noting_narrowed(self, post: int) -> Write:
        return "UPDATE posts SET narrowed_by_import = true WHERE id = ?", [post]

    def _listing(self, post: Post, live: bool) -> list[Write]:
        stamp = FIRST if live else FINAL
        writes = self.lists.timelines.put(post.author, post.id, Entries.of([post]).pack(), stamp, live)
        if post.parent:
            writes += self.lists.replies.put(post.parent, post.id, live, stamp)
        if post.reposts:
            writes += self.lists.reposts.put(post.original, post.id, live, stamp)
            writes += self.reactions.reposting(post.author, post.original, post.id, live)
        if not live or post.audience is Audience.PUBLIC:
            writes += self._publishing(post, live, stamp)
        return writes

    def _publishing(self, post: Post, live: bool, stamp: int) -> list[Write]:
        if post.parent or post.original:
            return []
        shard = post.author % len(Lists.SHARDS)
        return self.lists.public_posts.put(shard, post.id, Entries.of([post]).pack(), stamp, live)
