"""Counts hashtags and engagement as the history arrives, and leaves the leaders in Redis."""

from collections.abc import Sequence

from msgspec import Struct, msgpack

from candidates.trending.hashtags import hashtags
from candidates.trending.tally import Tally
from feed_storage.caches import Caches
from feed_storage.records import activity as actions
from feed_storage.records.activity import Activity
from feed_storage.records.clock import DAY, Clock
from feed_storage.records.ids import time_of
from feed_storage.records.posts import Audience

LEADERS = 50
_WITNESSES = 20
_RECENT_POST, _OLDEST = 2 * DAY, 7 * DAY
_LIFE_SECONDS = 60
_ENGAGING = (actions.LIKE, actions.REPLY, actions.REPOST)
_UNDOING = (actions.UNLIKE, actions.UNREPLY, actions.UNREPOST)


class Trend(Struct, frozen=True, array_like=True):
    accounts: int
    usual: float
    # The trending post; or, for a hashtag, its latest posts by different accounts.
    posts: list[int]
    hashtag: str = ""


class TrendCounter:
    def __init__(self, caches: Caches, clock: Clock) -> None:
        self._caches, self._clock = caches, clock
        self._hashtags, self._posts = Tally[str](), Tally[int]()

    async def take(self, activity: Sequence[Activity]) -> None:
        activity = [row for row in activity if row.time > self._clock() - _OLDEST]
        ids = [row.post for row in activity if row.action == actions.POST]
        posts = await self._caches.store.posts.get(ids) if ids else {}
        profiles = await self._caches.profiles.get([post.place for post in posts.values() if post.place])
        for row in activity:
            if row.action == actions.POST and (post := posts.get(row.post)):
                if post.audience is Audience.PUBLIC and not (post.place and profiles[post.place].is_closed):
                    for hashtag in hashtags(post.text):
                        self._hashtags.add(hashtag, post.author, post.id, row.time, measure=hashtag)
            elif row.action in _UNDOING:
                self._posts.remove(row.post, row.actor)
            elif row.action in _ENGAGING and row.actor != row.author and row.time - time_of(row.post) < _RECENT_POST:
                self._posts.add(row.post, row.actor, row.post, row.time, measure=row.author)

    async def publish(self) -> None:
        now, redis = self._clock(), self._caches.redis
        trends = [
            Trend(accounts, usual, list(self._hashtags.recent[hashtag].values())[-_WITNESSES:], hashtag)
            for _, hashtag, accounts, usual in self._hashtags.rising(now, LEADERS)
        ]
        trends += [Trend(accounts, usual, [post]) for _, post, accounts, usual in self._posts.rising(now, LEADERS)]
        if redis.trusts(redis.keys.trending):
            await redis.call("SET", redis.keys.trending, msgpack.encode(trends), "EX", _LIFE_SECONDS)
