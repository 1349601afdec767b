"""Counts hashtags and engagement as the history arrives, checks again what counts, and publishes the trends."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from candidates.trending.eligibility import counted_tags, engagement_counts, hashtag_counts, hydrator_for_stranger
from candidates.trending.tally import Tally, Use
from feed_server.workers.change_watch import ChangeWatch
from feed_server.workers.trending.barred import BarredHashtags
from feed_server.workers.trending.published import Trend, Trends, pack_uses, publish
from feed_storage.caches import Caches
from feed_storage.records.activity import LIKE, POST, REPOST, UNLIKE, Activity
from feed_storage.records.clock import DAY, Clock
from feed_storage.records.ids import time_of
from feed_storage.records.posts import Post

_RECENT_POST, _OLDEST = 2 * DAY, 7 * DAY
# A list is published with far more trends than are shown, since a reader may find that many no longer hold.
_USES_OF_A_TREND, _USES_OF_A_LIST = 100, 10_000
# How many of a tally's uses are checked again before each publication.
_RECENT_CHECKS, _PAST_CHECKS = 5000, 500
# Between two such batches the event loop serves requests.
_CHECKS_AT_ONCE = 250


class TrendCounter:
    def __init__(self, caches: Caches, clock: Clock, changes: ChangeWatch) -> None:
        self._changes = changes
        self._caches, self._clock, self._barred = caches, clock, BarredHashtags(caches.store.documents)
        self._hashtags, self._posts = Tally[str](), Tally[int]()
        self._rotations = [
            _Rotation(tally, uses, count)
            for tally in (self._hashtags, self._posts)
            for uses, count in ((tally.recent_uses, _RECENT_CHECKS), (tally.past_uses, _PAST_CHECKS))
        ]

    async def take(self, activity: Sequence[Activity]) -> None:
        activity = [row for row in activity if row.time > self._clock() - _OLDEST]
        ids = [row.post for row in activity if row.action == POST]
        posts = await self._caches.store.posts.get(ids) if ids else {}
        reposts = await self._reposts([row for row in activity if row.action == REPOST])
        uses = [_uses(row, posts.get(row.post), reposts.get((row.actor, row.post), 0)) for row in activity]
        new = [use for of_row in uses for use in of_row]
        for use, counts in zip(new, await self._verdicts(new), strict=True):
            use.counts = counts
        for row, of_row in zip(activity, uses, strict=True):
            if row.action == UNLIKE:
                self._posts.remove(row.post, row.actor, 0)
            for use in of_row:
                (self._hashtags if isinstance(use.item, str) else self._posts).add(use)

    async def publish(self) -> None:
        if await self._changes.has_changes():
            for rotation in self._rotations:
                rotation.is_outdated = True
        for rotation in self._rotations:
            await self._check_again(rotation)
        now, barred = self._clock(), await self._barred.current()
        await publish(self._caches.redis, Trends(_trends(self._hashtags, now, barred), _trends(self._posts, now, ())))

    async def _check_again(self, rotation: "_Rotation") -> None:
        """Goes on while many verdicts change, as they do when a group closes or many accounts are suspended."""
        while uses := rotation.take():
            changed = sum(map(rotation.tally.set_counts, uses, await self._verdicts(uses)))
            if changed < rotation.count // 20:
                return

    async def _verdicts(self, uses: Sequence[Use[Any]]) -> list[bool]:
        """Whether each counts now."""
        verdicts: list[bool] = []
        for start in range(0, len(uses), _CHECKS_AT_ONCE):
            batch, hydrator = uses[start : start + _CHECKS_AT_ONCE], await hydrator_for_stranger(self._caches)
            posts = {use.through for use in batch} | {use.item for use in batch if isinstance(use.item, int)}
            await hydrator.load(posts - {0}, accounts={use.account for use in batch})
            verdicts += (
                hashtag_counts(hydrator, use.item, use.through)
                if isinstance(use.item, str)
                else hydrator.is_public(use.item) and engagement_counts(hydrator, use.account, use.through)
                for use in batch
            )
        return verdicts

    async def _reposts(self, rows: Sequence[Activity]) -> dict[tuple[int, int], int]:
        """The history names only the original. This gives the repost's own ID, by account and original."""
        originals: dict[int, set[int]] = {}
        for row in rows:
            originals.setdefault(row.actor, set()).add(row.post)
        found = await asyncio.gather(*(self._caches.store.history.reactions_to(*each) for each in originals.items()))
        return {
            (account, original): reaction.repost
            for account, reactions in zip(originals, found, strict=True)
            for original, reaction in reactions.items()
        }


class _Rotation:
    """Hands out some of a tally's uses at a time, and begins again once all have had their turn, if `is_outdated`."""

    def __init__(self, tally: Tally[Any], all_uses: Callable[[], Sequence[Use[Any]]], count: int) -> None:
        self.tally, self.count, self._all_uses = tally, count, all_uses
        self._waiting: list[Use[Any]] = []
        # Something has changed since the current pass began.
        self.is_outdated = False

    def take(self) -> list[Use[Any]]:
        if self.is_outdated and not self._waiting:
            self._waiting, self.is_outdated = list(self._all_uses()), False
        taken = self._waiting[-self.count :]
        del self._waiting[-self.count :]
        return taken


def _uses(row: Activity, post: Post | None, repost: int) -> list[Use[Any]]:
    """A reply is counted from its `POST` row, since its `REPLY` row names only the parent."""
    if row.action == LIKE:
        return _engagement(row, row.post, row.author, 0)
    if row.action == REPOST and repost:
        return _engagement(row, row.post, row.author, repost)
    if row.action != POST or not post:
        return []
    uses: list[Use[Any]] = [Use(hashtag, post.author, post.id, row.time, hashtag) for hashtag in counted_tags(post)]
    return uses + _engagement(row, post.parent, post.target_author, post.id) if post.parent else uses


def _engagement(row: Activity, post: int, author: int, through: int) -> list[Use[Any]]:
    is_taken = row.actor != author and row.time - time_of(post) < _RECENT_POST
    return [Use(post, row.actor, through, row.time, author)] if is_taken else []


def _trends(tally: Tally[Any], now: int, barred: Collection[str]) -> list[Trend]:
    """A barred hashtag takes no room from others. It is published so that lifting the bar shows it at once."""
    trends, room = [], _USES_OF_A_LIST
    for _, item, accounts, usual in tally.rising(now):
        uses = [(use.account, use.through) for use in tally.latest(item, _USES_OF_A_TREND)]
        hashtag, post = (item, 0) if isinstance(item, str) else ("", item)
        trends.append(Trend(hashtag, post, accounts, usual, pack_uses(uses)))
        room -= 0 if item in barred else len(uses)
        if room <= 0:
            break
    return trends
