"""Posts, their timelines and their idempotency keys."""

from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import apsw
import msgspec
from msgspec.structs import replace

from feed_storage.errors import Conflict
from feed_storage.records.activity import Activity
from feed_storage.records.changes import Change
from feed_storage.records.clock import DAY
from feed_storage.records.entries import FOR_POLLS, POINTER, REPLY, REPOST, Entries
from feed_storage.records.ids import Ints
from feed_storage.records.posts import REVISED, Counts, Edit, Idempotency, Post
from feed_storage.store.sqlite.actions import add_activity, add_counts
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.outbox import add_change
from feed_storage.store.sqlite.post_lists import relist
from feed_storage.store.sqlite.reactions import read_counts


def _boolean(column: str) -> str:
    return f"json(iif({column}, 'true', 'false'))"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _cell(value: object) -> object:
    """Posts are read as JSON, which has bytes in Base64."""
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return _json(value) if isinstance(value, tuple) else value


_ENTRY = f"""
    id, author, iif(original, original, id) AS post, iif(original, target_author, author) AS post_author,
    iif(original, iif(is_pointer, iif(announces, {POINTER | FOR_POLLS}, {POINTER}), {REPOST}), iif(parent, {REPLY}, 0))
    AS flags"""
POST_AS_JSON = f"""
    json_array(
        id, author, ifnull(name, ''), audience, text, attributes, ifnull(external_id, ''), json(ancestors), original,
        target_author, updated, {_boolean("deleted")}, place,
        ifnull((SELECT name FROM accounts WHERE number = place), ''), json(media), {_boolean("is_late")},
        {_boolean("is_pointer")}, {_boolean("taken_down")}, revision, {_boolean("audience_edited")}, announces,
        imported_as_of, json(former_places), published_audience, language, json(given_tags), json(hashtags), quoted,
        text_vector, json(mentioned)
    )"""
_POSTS = f"SELECT json_group_array({POST_AS_JSON}) FROM posts LEFT JOIN accounts ON number = author WHERE id IN {LIST}"
# A place's ID is kept with its account.
_REVISED = [field for field in REVISED if field != "place_id"]


def add_post(db: Connection, post: Post) -> None:
    row = (
        *(post.id, post.author, post.audience, post.text, post.attributes, post.external_id or None),
        *(
            as_list(post.ancestors),
            post.parent,
            post.original,
            post.target_author,
            post.updated,
            post.deleted,
        ),
        *(post.place, _json(post.media), post.is_late, post.is_pointer, post.taken_down),
        *(post.revision, post.audience_edited, post.announces, post.imported_as_of, _json(post.former_places)),
        *(post.published_audience, post.language, _json(post.given_tags), _json(post.hashtags)),
        *(post.quoted, _json(post.mentioned), _cell(post.text_vector)),
    )
    try:
        db.execute(f"INSERT INTO posts VALUES ({', '.join('?' * len(row))})", row)
    except apsw.ConstraintError as error:
        field = "external_id" if "external_id" in str(error) else "post_id"
        raise Conflict(f"{field}: another post has this ID") from error
    if not post.deleted:
        _count(db, post, +1)
        relist(db, None, post)


def remove_post(db: Connection, post: Post) -> bool:
    """False if it was deleted already."""
    stored = read_posts(db, [post.id]).get(post.id)
    if not stored or stored.deleted:
        return False
    revise_post(db, stored, replace(stored.blanked(), deleted=True))
    return True


def read_posts(db: Connection, ids: Collection[int]) -> dict[int, Post]:
    return {post.id: post for post in msgspec.json.decode(db.execute(_POSTS, [as_list(ids)]).get, type=list[Post])}


def revise_post(db: Connection, before: Post, post: Post) -> None:
    if before.deleted != post.deleted:
        if post.reposts and not post.deleted and live_repost(db, post.author, post.original):
            raise Conflict("the author has another repost of this post")
        _count(db, post, -1 if post.deleted else +1)
    if post.deleted:
        db.execute("DELETE FROM embeddings WHERE post = ?", [post.id])
    _update(db, before, post, _REVISED)


def _update(db: Connection, before: Post, post: Post, fields: Collection[str]) -> None:
    values = [_cell(getattr(post, field)) for field in fields]
    db.execute(f"UPDATE posts SET {', '.join(f'{field} = ?' for field in fields)} WHERE id = ?", (*values, post.id))
    relist(db, before, post)


def live_repost(db: Connection, account: int, original: int) -> int:
    return db.execute("SELECT repost FROM reactions WHERE viewer = ? AND post = ?", (account, original)).get or 0


def _count(db: Connection, post: Post, step: int) -> None:
    if post.parent:
        add_counts(db, post.parent, replies=step)
    if post.reposts:
        add_counts(db, post.original, reposts=step)
        db.execute(
            "INSERT INTO reactions (viewer, post, repost) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET repost = ?3",
            (post.author, post.original, post.id if step > 0 else 0),
        )


def _created_with(db: Connection, author: int, idempotency: Idempotency, now: int) -> int | None:
    query = "SELECT post, digest FROM idempotency_keys WHERE author = ? AND key = ? AND expires > ?"
    post, digest = db.execute(query, (author, idempotency.key, now)).get or (None, idempotency.digest)
    if digest != idempotency.digest:
        raise Conflict("idempotency_key: this key was used for a post with other content")
    return post


@dataclass
class SqlitePosts:
    database: Database

    async def create(
        self, post: Post, activity: Sequence[Activity], idempotency: Idempotency | None, change: Change
    ) -> int:
        def create(db: Connection) -> int:
            if idempotency and (earlier := _created_with(db, post.author, idempotency, post.created)):
                return earlier
            stored = post.reposts and not post.deleted and live_repost(db, post.author, post.original)
            if not stored:
                stored = post.id
                add_post(db, post)
                add_activity(db, activity)
                add_change(db, change)
            if idempotency:
                row = (post.author, idempotency.key, idempotency.digest, stored, post.created + DAY)
                db.execute("REPLACE INTO idempotency_keys VALUES (?, ?, ?, ?, ?)", row)
            return stored

        return await self.database.write(create)

    async def created_with(self, author: int, idempotency: Idempotency, now: int) -> int | None:
        return await self.database.read(lambda db: _created_with(db, author, idempotency, now))

    async def edit(self, post: int, edit: Edit, now: int, change: Change) -> None:
        def update(db: Connection) -> None:
            if (stored := read_posts(db, [post]).get(post)) and not stored.deleted:
                changed = edit.changed_fields(stored) | {"updated": max(now, stored.updated)}
                _update(db, stored, replace(stored, **changed), changed)
            add_change(db, change)

        await self.database.write(update)

    async def revise(self, post: Post, activity: Sequence[Activity], change: Change) -> None:
        def revise(db: Connection) -> None:
            before = read_posts(db, [post.id])[post.id]
            if before.revision < post.revision and before.external_id:
                revise_post(db, before, post)
                add_activity(db, activity if before.deleted != post.deleted else [])
            add_change(db, change)

        await self.database.write(revise)

    async def delete(self, post: Post, activity: Sequence[Activity], change: Change) -> None:
        def delete(db: Connection) -> None:
            if remove_post(db, post):
                add_activity(db, activity)
                add_change(db, change)

        await self.database.write(delete)

    async def get(self, ids: Collection[int]) -> dict[int, Post]:
        return await self.database.read(lambda db: read_posts(db, ids), touches=len(ids))

    async def by_external_id(self, external_ids: Collection[str]) -> dict[str, int]:
        query = f"SELECT external_id, id FROM posts WHERE external_id IN {LIST}"
        return dict(await self.database.rows(query, as_list(external_ids)))

    async def counts(self, ids: Collection[int]) -> dict[int, Counts]:
        return await read_counts(self.database, ids)

    async def timeline(self, authors: Collection[int], at_most: int, limit: int) -> Entries:
        query = f"""
            SELECT {_ENTRY} FROM posts INDEXED BY timelines
            WHERE author IN {LIST} AND id <= ? AND deleted = 0 ORDER BY id DESC LIMIT ?"""
        columns = "id, author, post, post_author, flags"
        values = as_list(authors), at_most, limit
        return Entries(await self.database.ints(columns, query, *values, touches=len(authors) * limit))

    async def replies(self, post: int, after: int, limit: int) -> Ints:
        query = "SELECT id FROM posts WHERE parent = ? AND parent != 0 AND deleted = 0 AND id > ? ORDER BY id LIMIT ?"
        return await self.database.column("id", query, post, after, limit)

    async def all_replies(self, posts: Collection[int], after: int, limit: int) -> dict[int, list[int]]:
        ids = "SELECT id FROM posts WHERE parent = ? AND parent != 0 AND id > ? ORDER BY id LIMIT ?"
        query = f"SELECT json_group_array(id) FROM ({ids})"
        return await self.database.read(
            lambda db: {
                post: sorted(msgspec.json.decode(db.execute(query, (post, after, limit)).get)) for post in posts
            }
        )

    async def forget_keys(self, now: int) -> None:
        delete = "DELETE FROM idempotency_keys WHERE expires <= ?"
        await self.database.write(lambda db: db.execute(delete, [now]).fetchall())
