"""Makes one list of trends from the partitions' counts.

Each worker sends the counts of its partitions' leading items, and of the items that the merger last asked about. The
merger adds them up, publishes the trends, and asks about those and the likeliest of the rest.
"""

import asyncio
from collections.abc import Container, Mapping, Sequence
from typing import Any

from msgspec import Struct, msgpack

from candidates.trending.merging import merge
from candidates.trending.tally import LEAST_ACCOUNTS, Item, PartialCounts, Tally
from feed_server.workers.trending.published import Trend, Trends, pack_uses, publish
from feed_storage.redis.client import Redis
from feed_storage.redis.partial_results import LIFE_SECONDS, PartialResults

# A list is published with far more trends than are shown, since a reader may find that many no longer hold.
_USES_OF_A_TREND, _USES_OF_A_LIST = 100, 10_000
# The partitions share the first number of leading items, and each has at least the second.
_LEADING, _LEADING_OF_A_PARTITION = 3000, 200
# How many items that are not trends, or not yet, the merger asks about.
_CONTENDERS = 300
# A partition sends twice its share of a trend's latest uses and this many more, since they are spread unevenly.
_SPARE_USES = 10

# Of hashtags, and of posts.
Tallies = tuple[Tally[str], Tally[int]]


class _Asked(Struct, array_like=True):
    """Items, each with its measure."""

    hashtags: dict[str, str] = {}
    posts: dict[int, int] = {}


class _Counts(Struct, array_like=True):
    hashtags: PartialCounts[str]
    posts: PartialCounts[int]


class TrendPublisher:
    def __init__(self, redis: Redis) -> None:
        self._redis, self._results = redis, PartialResults(redis, "trends", _Counts)

    async def publish(self, own: Mapping[int, Tallies], partitions: int, now: int, barred: Container[str]) -> None:
        redis, key = self._redis, self._redis.keys.trends_asked
        # A lone partition holds the whole of every count, so there is nothing to ask.
        asks = partitions > 1 and redis.trusts(key)
        stored = await redis.call("GET", key) if asks else None
        asked = msgpack.decode(stored, type=_Asked) if stored else _Asked()

        def count() -> dict[int, _Counts]:
            return {
                partition: _Counts(
                    _count(tags, asked.hashtags, partitions, now, barred), _count(posts, asked.posts, partitions, now)
                )
                for partition, (tags, posts) in own.items()
            }

        # Full tallies take longer than a page has. Nothing changes them meanwhile, since their owner is waiting here.
        counts = await asyncio.to_thread(count)
        if partials := await self._results.exchange(counts, partitions):
            hashtags, asked.hashtags = _trends([each.hashtags for each in partials], now, barred)
            posts, asked.posts = _trends([each.posts for each in partials], now)
            await publish(redis, Trends(hashtags, posts))
            if asks:
                await redis.call("SET", key, msgpack.encode(asked), "EX", LIFE_SECONDS)


def _count(
    tally: Tally[Item], asked: dict[Item, Item], partitions: int, now: int, barred: Container[Any] = ()
) -> PartialCounts[Item]:
    least = LEAST_ACCOUNTS if partitions == 1 else 1
    uses = min(2 * _USES_OF_A_TREND // partitions + _SPARE_USES, _USES_OF_A_TREND)
    measures, room = dict(asked), 2 * _USES_OF_A_LIST
    for item, measure in tally.leading(
        now, least, max(_LEADING // partitions, _LEADING_OF_A_PARTITION), barred
    ).items():
        measures[item] = measure
        room -= 0 if item in barred else min(tally.accounts(item), uses)
        if room <= 0:
            break
    return tally.partial_counts(now, measures, uses)


def _trends(
    partials: Sequence[PartialCounts[Item]], now: int, barred: Container[Any] = ()
) -> tuple[list[Trend], dict[Item, Item]]:
    """The trends, and the items to ask about.

    A barred hashtag takes no room from others. It is published so that lifting the bar shows it at once.
    """
    trends: list[Trend] = []
    asked: dict[Item, Item] = {}
    room = _USES_OF_A_LIST
    for total in merge(partials, now):
        if total.is_trend:
            uses = total.latest_uses(_USES_OF_A_TREND)
            hashtag, post = (total.item, 0) if isinstance(total.item, str) else ("", total.item)
            trends.append(Trend(hashtag, post, total.accounts, total.usual, pack_uses(uses)))
            room -= 0 if total.item in barred else len(uses)
        if total.is_trend or len(asked) - len(trends) < _CONTENDERS:
            asked[total.item] = total.measure
        if room <= 0:
            break
    return trends, asked
