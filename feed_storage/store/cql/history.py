"""Activity, and the reactions and lists that move with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from msgspec import msgpack

from feed_storage.records.activity import (
    ERASED,
    LIKE,
    POST,
    REACTING,
    REPLY,
    REPOST,
    WITHOUT_POST,
    Activity,
    Engagement,
)
from feed_storage.records.changes import Change
from feed_storage.records.entries import Entries
from feed_storage.records.ids import MAX_ID, TIME_SHIFT, Ints, id_at, time_of
from feed_storage.records.log_records import LogRecord, one_by_one
from feed_storage.records.posts import FOLLOWERS, Audience, Post, Reaction
from feed_storage.store.cql.database import FIRST, Database, Write, pieces, side_by_side
from feed_storage.store.cql.lists import Lists, Series
from feed_storage.store.cql.outbox import CqlOutbox
from feed_storage.store.cql.post_rows import read_posts
from feed_storage.store.cql.reactions import Reactions
from feed_storage.store.cql.sequence import Sequencer, noting_key

ENGAGING = (LIKE, REPLY, REPOST)
# Events to read for each post wanted, since some posts have since been unliked, narrowed or deleted.
_EVENTS_LOOKED_AT = 4
# The most replies that are looked for to one post in one millisecond.
_REPLIES_AT_ONE_TIME = 32


def sort_key_of(row: Activity) -> int:
    return id_at(row.time) | crc32(row.key) % (1 << TIME_SHIFT)


async def _latest(series: Series, owners: Collection[int], limit: int) -> list[tuple[Any, ...]]:
    """Each row's time, and then its fields."""
    rows = await series.newest_with_ids(owners, MAX_ID, limit)
    return [(time_of(sort_key), *msgpack.decode(value)) for sort_key, value in rows]


@dataclass
class CqlHistory:
    database: Database
    lists: Lists
    outbox: CqlOutbox
    reacted: Reactions
    sequencer: Sequencer

    async def record(self, activity: Sequence[LogRecord], change: Change | None) -> None:
        carrier = change or self.outbox.blank_change()
        writes, _ = await self.recording(one_by_one(activity), carrier.id)
        if writes or change:
            await self.outbox.commit(writes, carrier, blank=not change)

    async def recording(self, activity: Sequence[Activity], change: int) -> tuple[list[Write], int]:
        """The writes that record it, and how many rows are new."""
        known = set(await self.sequencer.keys({row.key for row in activity}))
        arrived = []
        for row in activity:
            if row.key not in known:
                known.add(row.key)
                arrived.append(row)
        standings = await self.reacted.standings(arrived)
        new = [row for row in arrived if row.action not in REACTING or standings[row.actor, row.post].take(row)]
        writes = [noting_key(row.key, logged=False) for row in arrived] + self.arriving(arrived, new, change)
        return writes + [write for each in standings.items() for write in self.reacted.setting(*each)], len(new)

    def arriving(self, arrived: Sequence[Activity], new: Sequence[Activity], change: int) -> list[Write]:
        queued = self.outbox.arrivals.add(change, msgpack.encode(arrived)) if arrived else []
        # The rows of one page all touch the same bucket.
        return queued + list(dict.fromkeys(write for row in new for write in self.listing(row)))

    def listing(self, row: Activity) -> list[Write]:
        if row.action in (POST, ERASED):
            return []
        sort_key = sort_key_of(row)
        event = msgpack.encode((row.post, row.action))
        writes = self.lists.events.put(row.actor, sort_key, event, FIRST)
        if row.action in (LIKE, REPLY):
            writes += self.lists.engaged.put(row.actor, sort_key, event, FIRST)
        if row.action in ENGAGING:
            mark = [WITHOUT_POST] if row.action != LIKE and row.request_id == WITHOUT_POST else []
            engagement = msgpack.encode((row.post, row.actor, row.author, *mark))
            writes += self.lists.engagements.put(row.actor % len(Lists.SHARDS), sort_key, engagement, FIRST)
        return writes

    async def after(self, position: int, limit: int) -> tuple[list[Activity], int]:
        last = min(await self.sequencer.reach(position + limit), position + limit)
        return (await self.sequencer.read(position, last), last) if last > position else ([], position)

    async def position(self) -> int:
        return await self.sequencer.reach(MAX_ID)

    async def reactions(self, viewer: int, at_most: int, limit: int) -> dict[int, Reaction]:
        return await self.reacted.newest(viewer, at_most, limit)

    async def reactions_to(self, viewer: int, posts: Collection[int]) -> dict[int, Reaction]:
        return await self.reacted.to(viewer, posts)

    async def seen(self, viewer: int, limit: int) -> Ints:
        return np.array([post for _, post, _ in reversed(await _latest(self.lists.events, [viewer], limit))], np.int64)

    async def engaged(self, account: int, limit: int) -> Entries:
        events = await _latest(self.lists.engaged, [account], _EVENTS_LOOKED_AT * limit)
        reactions = await self.reacted.to(account, {post for _, post, action in events if action == LIKE})
        liked = {post for post, reaction in reactions.items() if reaction.liked}
        found = await self._replies([(time, post) for time, post, action in events if action == REPLY])
        replies = [
            each for each in found if each.author == account and each.audience <= FOLLOWERS and not each.taken_down
        ]
        parents = await read_posts(self.database, {reply.parent for reply in replies if reply.place})
        answered = {reply.parent for reply in replies if not reply.place or reply.place == parents[reply.parent].place}
        posts = [post for _, post, action in events if post in (liked if action == LIKE else answered)]
        return await self._showable(list(dict.fromkeys(posts)), limit)

    async def engagements(self, limit: int) -> list[Engagement]:
        """The list doesn't record actions, so a current like or repost counts for every row of its account and post."""
        rows = await _latest(self.lists.engagements, Lists.SHARDS, limit)
        latest = [(time, post, account) for time, post, account, *_ in rows]
        events = {(account, post): 0 for _, post, account, *rest in rows if WITHOUT_POST in rest}
        reactions = await self.reacted.of_pairs({(account, post) for _, post, account in latest})
        through = {
            pair: 0 if each.liked else each.repost for pair, each in reactions.items() if each.liked or each.repost
        }
        replies = await self._replies(
            [(time, post) for time, post, account in latest if (account, post) not in through]
        )
        through = events | {(reply.author, reply.parent): reply.id for reply in replies} | through
        return [
            Engagement(post, account, through.get((account, post), 0), (account, post) not in through)
            for _, post, account in latest
        ]

    async def _replies(self, times_and_parents: Sequence[tuple[int, int]]) -> Collection[Post]:
        """The replies that were made to these posts at these times, and have not been deleted."""

        async def read(time_and_parent: tuple[int, int]) -> list[int]:
            time, parent = time_and_parent
            following = await self.lists.replies.ascending(parent, id_at(time) - 1, _REPLIES_AT_ONE_TIME)
            return [reply for reply in following.tolist() if time_of(reply) == time]

        found = await side_by_side(read, set(times_and_parents))
        return (await read_posts(self.database, [reply for replies in found for reply in replies])).values()

    async def _showable(self, ids: list[int], limit: int) -> Entries:
        shown: list[Post] = []
        for some in pieces(ids, limit):
            found = await read_posts(self.database, some)
            posts = (found[post] for post in some if post in found)
            shown += (post for post in posts if post.audience is Audience.PUBLIC and not post.deleted)
            if len(shown) >= limit:
                break
        return Entries.of(shown[:limit])
