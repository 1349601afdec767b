"""Reactions of every kind, their counts and lists, and hides."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import json

from feed_storage.records.activity import HIDE, UNHIDE, Activity
from feed_storage.records.ids import MAX_ID
from feed_storage.records.posts import Counts, Reaction
from feed_storage.records.reactions import GivenReaction, reaction_in
from feed_storage.store.sqlite.database import Connection, Database, as_list

# The condition that a row of `given_reactions` meets while others may know of it. Two indexes hold only such rows.
IS_PUBLIC = "since AND NOT is_private"
# Left to itself, SQLite prefers a partial index, and then walks all of a viewer's or a post's reactions.
BY_KEY = "given_reactions INDEXED BY sqlite_autoindex_given_reactions_1"

_GIVE = """
    INSERT INTO given_reactions VALUES (?1, ?2, ?3, ?4, ?4, ?5)
    ON CONFLICT DO UPDATE SET since = ?4, time = ?4, is_private = ?5 WHERE NOT since AND time <= ?4
    RETURNING is_private"""
_TAKE_BACK = """
    UPDATE given_reactions SET since = 0, time = ?4
    WHERE viewer = ?1 AND post = ?2 AND kind = ?3 AND since AND time <= ?4 RETURNING is_private"""
_NOTE_TIME = """
    INSERT INTO given_reactions VALUES (?1, ?2, ?3, 0, ?4, 0) ON CONFLICT DO UPDATE SET time = ?4 WHERE time < ?4"""
_COUNT = "INSERT INTO reaction_counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3"

# Each query gives one value, because each row that SQLite hands over must win the GIL again.
_KINDS = "group_concat(kind, ' ') FILTER (WHERE NOT is_private), group_concat(kind, ' ') FILTER (WHERE is_private)"
_OF_VIEWERS = f"""
    WITH given (viewer, post, public, private) AS (
        SELECT viewer, post, {_KINDS} FROM %(join)s {BY_KEY} WHERE since AND %(where)s GROUP BY viewer, post %(order)s
    ), others AS (
        SELECT reactions.* FROM %(join)s reactions WHERE (hidden OR repost) AND %(where)s %(order)s
    )
    SELECT (SELECT json_group_array(json_array(viewer, post, ifnull(public, ''), ifnull(private, ''))) FROM given),
        (SELECT json_group_array(json_array(viewer, post, hidden, repost)) FROM others)"""
_NEWEST = _OF_VIEWERS % {
    "join": "",
    "where": "viewer = ?1 AND post <= ?2",
    "order": "ORDER BY viewer DESC, post DESC LIMIT ?3",
}
# It takes the viewers by post, since SQLite would parse each pair of a flat list on its own.
_OF_PAIRS = _OF_VIEWERS % {
    "join": "jsonb_each(?1) AS posts CROSS JOIN jsonb_each(posts.value) AS viewers CROSS JOIN",
    "where": "viewer = viewers.value AND post = CAST(posts.key AS INTEGER)",
    "order": "",
}
_GIVEN = """
    SELECT json_group_array(json_array(since, viewer, post, kind, is_private))
    FROM (SELECT * FROM given_reactions %s)"""
_COUNTS = """
    SELECT json_group_object(CAST(value AS TEXT), json_array(
        json((SELECT json_group_array(json_array(kind, count)) FROM reaction_counts WHERE post = value)),
        ifnull(replies, 0), ifnull(reposts, 0)
    )) FROM json_each(?) LEFT JOIN counts ON counts.post = value"""
_COUNTS_BY_POST = json.Decoder(dict[int, Counts])
_GIVEN_ROWS = json.Decoder(list[GivenReaction], strict=False)


def react(db: Connection, row: Activity) -> bool:
    """Applies a reaction or hide, or its undoing. False if it changes nothing, and True for any other event."""
    if row.action in (HIDE, UNHIDE):
        pair, hides = (row.actor, row.post), row.action == HIDE
        db.execute("INSERT OR IGNORE INTO reactions (viewer, post) VALUES (?, ?)", pair)
        db.execute("UPDATE reactions SET hidden = ?3 WHERE viewer = ?1 AND post = ?2 AND hidden != ?3", (*pair, hides))
        return db.changes() == 1
    if not (event := reaction_in(row.action)):
        return True
    values = row.actor, row.post, event.kind, row.time
    moved = db.execute(_GIVE, (*values, event.is_private)) if event.is_given else db.execute(_TAKE_BACK, values)
    if (is_private := moved.get) is None:
        # Its time still counts, so that an earlier event that comes later is outdated.
        db.execute(_NOTE_TIME, values)
        return False
    if not is_private:
        count_reaction(db, row.post, event.kind, 1 if event.is_given else -1)
    return True


def count_reaction(db: Connection, post: int, kind: str, step: int) -> None:
    db.execute(_COUNT, (post, kind, step))
    if step < 0:
        db.execute("DELETE FROM reaction_counts WHERE post = ? AND kind = ? AND count = 0", (post, kind))


async def read_counts(database: Database, posts: Collection[int]) -> dict[int, Counts]:
    [(counts,)] = await database.rows(_COUNTS, as_list(posts), touches=len(posts))
    return {post: each for post, each in _COUNTS_BY_POST.decode(counts).items() if each != Counts()}


async def read_newest(database: Database, viewer: int, at_most: int, limit: int) -> dict[int, Reaction]:
    found = await _read(database, _NEWEST, viewer, at_most, limit)
    return {post: found[viewer, post] for _, post in sorted(found, reverse=True)[:limit]}


async def read_pairs(database: Database, pairs: Collection[tuple[int, int]]) -> dict[tuple[int, int], Reaction]:
    viewers = defaultdict[int, set[int]](set)
    for viewer, post in pairs:
        viewers[post].add(viewer)
    return await _read(database, _OF_PAIRS, json.encode(viewers).decode())


async def _read(database: Database, query: str, *values: int | str) -> dict[tuple[int, int], Reaction]:
    [(given, others)] = await database.rows(query, *values)
    rows = json.decode(given)
    # Most rows have the same few kinds, and can share one object.
    shared = {
        (public, private): Reaction(tuple(sorted(public.split())), tuple(sorted(private.split())))
        for public, private in {(public, private) for _, _, public, private in rows}
    }
    found = {(viewer, post): shared[public, private] for viewer, post, public, private in rows}
    for viewer, post, hidden, repost in json.decode(others):
        kinds = found.get((viewer, post), Reaction())
        found[viewer, post] = Reaction(kinds.public_kinds, kinds.private_kinds, bool(hidden), repost)
    return found


async def read_one(database: Database, viewer: int, post: int, kind: str) -> GivenReaction | None:
    found = await _given(database, "WHERE viewer = ? AND post = ? AND kind = ? AND since", viewer, post, kind)
    return found[0] if found else None


async def read_on_post(
    database: Database, post: int, kind: str, before: GivenReaction | None, limit: int
) -> list[GivenReaction]:
    place = (before.time, before.account, before.kind) if before else (MAX_ID, 0, "")
    return await _listed(database, "on_posts", f"post = ?1 AND {IS_PUBLIC}", "viewer", post, kind, limit, *place)


async def read_by_account(
    database: Database, account: int, kind: str, before: GivenReaction | None, limit: int
) -> list[GivenReaction]:
    place = (before.time, before.post, before.kind) if before else (MAX_ID, 0, "")
    return await _listed(database, "by_viewers", "viewer = ?1 AND since", "post", account, kind, limit, *place)


async def _listed(
    database: Database, index: str, condition: str, other: str, owner: int, kind: str, *limit_and_place: int | str
) -> list[GivenReaction]:
    """`other` is the column that orders an owner's reactions of the same millisecond."""
    if kind:
        index, condition = f"{index}_by_kind", f"{condition} AND kind = ?2"
    query = f"""
        INDEXED BY reactions_{index} WHERE {condition} AND (since, {other}, kind) < (?4, ?5, ?6)
        ORDER BY since DESC, {other} DESC, kind DESC LIMIT ?3"""
    return await _given(database, query, owner, kind, *limit_and_place)


async def _given(database: Database, query: str, *values: int | str) -> list[GivenReaction]:
    [(rows,)] = await database.rows(_GIVEN % query, *values)
    return _GIVEN_ROWS.decode(rows)
