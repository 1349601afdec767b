"""The trends that a worker publishes in Redis. Each carries its latest uses, so that a reader can recount it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, msgpack

from candidates.trending.tally import score
from feed_storage.redis.client import Redis
from feed_storage.redis.mirrored import Kind, get_mirrored

_LIFE_SECONDS = 60
# The key's suffix, so that releases that pack trends differently can share a Redis.
_FORMAT = 3


class Trend(Struct, frozen=True, array_like=True):
    # One of these two is set. A hashtag is given by its `hashtag_digest`.
    hashtag: str
    post: int
    accounts: int
    usual: float
    # The latest uses stay packed, since a reader needs them for only a few of the trends.
    packed_uses: bytes

    @property
    def score(self) -> float:
        return score(self.accounts, self.usual)

    def latest_uses(self) -> list[tuple[int, int]]:
        """Newest first. Each is an account and the post by which it used or engaged, which is 0 for a like."""
        numbers = np.frombuffer(self.packed_uses, np.int64).tolist()
        return list(zip(numbers[::2], numbers[1::2], strict=True))


class Trends(Struct, frozen=True, array_like=True):
    """Both lists begin with the steepest rise."""

    hashtags: Sequence[Trend] = ()
    posts: Sequence[Trend] = ()


_DECODER = msgpack.Decoder(Trends)


def pack_uses(uses: Sequence[tuple[int, int]]) -> bytes:
    return np.array(uses, np.int64).tobytes()


async def publish(redis: Redis, trends: Trends) -> None:
    if redis.trusts(key := redis.keys.trending % _FORMAT):
        await redis.call("SET", key, msgpack.encode(trends), "EX", _LIFE_SECONDS)


async def published(redis: Redis) -> Trends:
    [found] = await get_mirrored(redis, [(Kind(redis.keys.trending, _DECODER.decode, _LIFE_SECONDS), [_FORMAT])])
    trends: Trends = found.get(_FORMAT, Trends())
    return trends
