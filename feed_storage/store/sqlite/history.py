"""Activity, and the reactions and counts that move with it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec import json
from msgspec.structs import astuple

from feed_storage.records.activity import HIDE, LIKE, REACTING, UNHIDE, WITHOUT_POST, Activity, Engagement
from feed_storage.records.changes import Change
from feed_storage.records.entries import Entries
from feed_storage.records.ids import EPOCH, TIME_SHIFT, Ints
from feed_storage.records.posts import FOLLOWERS, Reaction
from feed_storage.store.sqlite.database import LIST, Connection, Database, as_list
from feed_storage.store.sqlite.outbox import add_change

COLUMNS = "key, time, actor, action, post, author, root, parent_author, dwell_ms, request_id"
_KNOWN_KEYS = """
    SELECT json_group_array(value) FROM json_each(?) CROSS JOIN activity_keys ON activity_keys.key = unhex(value)"""
_APPEND = f"""
    INSERT INTO activity ({COLUMNS})
    SELECT unhex(value ->> 0), {", ".join(f"value ->> {column}" for column in range(1, 10))} FROM jsonb_each(?)"""
_READABLE_COLUMNS = COLUMNS.replace("key", "hex(key)").split(", ")
# As one value, a list for each column, because each row that SQLite hands over must win the GIL again.
_AFTER = f"""
    SELECT json_array({", ".join(map("json_group_array({})".format, _READABLE_COLUMNS))}), max(position)
    FROM (SELECT * FROM activity WHERE position > ? ORDER BY position LIMIT ?)"""
# A reply's ID begins with the time of its row, which is how it is found.
_MADE_THEN = f"reply.id >= (time - {EPOCH}) << {TIME_SHIFT} AND reply.id < (time + 1 - {EPOCH}) << {TIME_SHIFT}"
# `through` is -1 for what was undone.
_ENGAGEMENTS = f"""
    SELECT activity.post, actor, ifnull(CASE
        WHEN action = 'like' THEN iif(liked, 0, NULL)
        WHEN request_id = '{WITHOUT_POST}' THEN 0
        WHEN action = 'repost' THEN nullif(repost, 0)
        ELSE (
            SELECT id FROM posts AS reply
            WHERE parent = activity.post AND parent != 0 AND deleted = 0 AND reply.author = actor AND {_MADE_THEN}
        )
    END, -1) AS through
    FROM activity LEFT JOIN reactions ON viewer = actor AND reactions.post = activity.post
    WHERE action IN ('like', 'reply', 'repost') ORDER BY time DESC LIMIT ?"""
_AS_ENTRIES = "id, author, id, author, parent != 0"
_SHOWABLE = "posts.audience = 1 AND posts.deleted = 0"
_HAS_OPEN_REPLY = f"""EXISTS (
    SELECT 1 FROM posts AS reply WHERE {_MADE_THEN} AND reply.parent = posts.id AND reply.author = ?1
    AND reply.audience <= {FOLLOWERS} AND reply.place IN (0, posts.place) AND NOT (reply.deleted OR reply.taken_down)
)"""


def add_activity(db: Connection, activity: Iterable[Activity]) -> int:
    """Returns how many rows were new. It takes few statements, since each must win the GIL again."""
    by_key: dict[str, Activity] = {}
    for row in activity:
        by_key.setdefault(row.key.hex(), row)
    keys = as_list(by_key)
    known = json.decode(db.execute(_KNOWN_KEYS, [keys]).get)
    db.execute("INSERT OR IGNORE INTO activity_keys SELECT unhex(value) FROM json_each(?)", [keys])
    for key in known:
        del by_key[key]
    new = [row for row in by_key.values() if react(db, row)]
    append_activity(db, new)
    return len(new)


def append_activity(db: Connection, activity: Sequence[Activity]) -> None:
    db.execute(_APPEND, [json.encode([(row.key.hex(), *astuple(row)[1:]) for row in activity]).decode()])


def add_counts(db: Connection, post: int, likes: int = 0, replies: int = 0, reposts: int = 0) -> None:
    db.execute(
        "INSERT INTO counts VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
        " SET likes = likes + ?2, replies = replies + ?3, reposts = reposts + ?4",
        (post, likes, replies, reposts),
    )


def react(db: Connection, row: Activity) -> bool:
    """Applies a like or hide, or its undoing. False if it changes nothing."""
    if row.action not in REACTING:
        return True
    pair, where = (row.actor, row.post), "WHERE viewer = ? AND post = ?"
    if row.action in (HIDE, UNHIDE):
        db.execute("INSERT OR IGNORE INTO reactions (viewer, post) VALUES (?, ?)", pair)
        hides = row.action == HIDE
        db.execute(f"UPDATE reactions SET hidden = ? {where} AND hidden != ?", (hides, *pair, hides))
        return db.changes() == 1
    liked, like_time = db.execute(f"SELECT liked, like_time FROM reactions {where}", pair).get or (0, 0)
    if row.time < like_time:
        return False
    likes = row.action == LIKE
    db.execute(
        "INSERT INTO reactions (viewer, post, liked, like_time) VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT DO UPDATE SET liked = ?3, like_time = ?4",
        (*pair, likes, row.time),
    )
    if likes == liked:
        return False
    add_counts(db, row.post, likes=1 if likes else -1)
    return True


@dataclass
class SqliteHistory:
    database: Database

    async def record(self, activity: Sequence[Activity], change: Change | None) -> None:
        def record(db: Connection) -> None:
            add_activity(db, activity)
            if change:
                add_change(db, change)

        await self.database.write(record)

    async def after(self, position: int, limit: int) -> tuple[list[Activity], int]:
        if await self.position() <= position:
            return [], position
        [(columns, last)] = await self.database.rows(_AFTER, position, limit)
        keys, *others = json.decode(columns)
        return list(map(Activity, map(bytes.fromhex, keys), *others)), last or position

    async def position(self) -> int:
        [(position,)] = await self.database.poll("SELECT ifnull(max(position), 0) FROM activity")
        return int(position)

    async def reactions(self, viewer: int, at_most: int, limit: int) -> dict[int, Reaction]:
        return await self._reactions("post <= ? ORDER BY post DESC LIMIT ?", viewer, at_most, limit)

    async def reactions_to(self, viewer: int, posts: Collection[int]) -> dict[int, Reaction]:
        return await self._reactions(f"post IN {LIST}", viewer, as_list(posts))

    async def seen(self, viewer: int, limit: int) -> Ints:
        query = "SELECT post FROM activity WHERE actor = ? AND action != 'post' ORDER BY time DESC LIMIT ?"
        return (await self.database.column("post", query, viewer, limit))[::-1]

    async def engaged(self, account: int, limit: int) -> Entries:
        query = f"""
            SELECT posts.* FROM (
                SELECT * FROM (SELECT post, action, time FROM activity WHERE actor = ?1 ORDER BY time DESC LIMIT 1000)
                WHERE action IN ('like', 'reply') LIMIT 4 * ?2
            ) AS latest JOIN posts ON id = latest.post LEFT JOIN reactions ON viewer = ?1 AND reactions.post = id
            WHERE {_SHOWABLE} AND iif(action = 'like', liked, {_HAS_OPEN_REPLY})
            GROUP BY id ORDER BY max(time) DESC LIMIT ?2"""
        return Entries(await self.database.ints(_AS_ENTRIES, query, account, limit))

    async def engagements(self, limit: int) -> list[Engagement]:
        columns = await self.database.ints("post, actor, through", _ENGAGEMENTS, limit)
        return [Engagement(post, actor, max(through, 0), through < 0) for post, actor, through in columns.T.tolist()]

    async def _reactions(self, condition: str, *values: int | str) -> dict[int, Reaction]:
        query = f"SELECT * FROM reactions WHERE viewer = ? AND (liked OR hidden OR repost) AND {condition}"
        rows = (await self.database.ints("post, liked, hidden, repost", query, *values)).T.tolist()
        return {post: Reaction(bool(liked), bool(hidden), repost) for post, liked, hidden, repost in rows}
