"""A small value for each post list that has lately gained a post, by which watchers learn that it is worth reading."""

from collections.abc import Iterable, Sequence

from feed_storage.records.post_lists import list_number
from feed_storage.redis.client import Redis

# Watchers look every second.
_LIFE_SECONDS = 60
_AT_ONCE = 2000


class ListSigns:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def change(self, lists: Iterable[str], change_id: int) -> None:
        for number in map(list_number, lists):
            key = self._redis.keys.list_sign % number
            self._redis.tell(key, "SET", key, change_id, "EX", _LIFE_SECONDS)

    async def read(self, numbers: Sequence[int]) -> dict[int, bytes]:
        """By `list_number`, for those lists that have one."""
        signs: dict[int, bytes] = {}
        for start in range(0, len(numbers), _AT_ONCE):
            some = numbers[start : start + _AT_ONCE]
            values = await self._redis.get_many([self._redis.keys.list_sign % number for number in some])
            signs |= {number: sign for number, sign in zip(some, values, strict=True) if sign}
        return signs
