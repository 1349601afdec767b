"""Feeds as Redis sorted sets, written with pipelined `ZADD` and a trim by redis-py with hiredis."""

from collections.abc import Sequence
from typing import Any

from redis import Redis
from redis.utils import HIREDIS_AVAILABLE

from benchmarks.results import require
from feed_storage.records.entries import Entries
from feed_storage.records.ids import time_of
from feed_storage.redis.feeds import CAP

_PIPELINED = 1000


class SortedSets:
    """A member is our 16-byte entry, and its score the post's time."""

    def __init__(self, port: int) -> None:
        require(HIREDIS_AVAILABLE, "redis-py is not using hiredis")
        self.redis: Any = Redis("127.0.0.1", port, socket_timeout=120)

    @staticmethod
    def key(viewer: int) -> bytes:
        return b"sorted-set-feed:%d" % viewer

    def fill(self, viewers: Sequence[int], entries: Entries) -> None:
        members = {entries[at : at + 1].pack(): time for at, time in enumerate(time_of(entries.id).tolist())}
        self.redis.zadd(self.key(viewers[0]), members)
        for viewer in viewers[1:]:
            self.redis.copy(self.key(viewers[0]), self.key(viewer))

    def append(self, viewers: Sequence[int], entry: Entries) -> None:
        member = {entry.pack(): time_of(int(entry.id[0]))}
        for start in range(0, len(viewers), _PIPELINED):
            pipeline = self.redis.pipeline(transaction=False)
            for key in map(self.key, viewers[start : start + _PIPELINED]):
                pipeline.zadd(key, member)
                pipeline.zremrangebyrank(key, 0, -CAP - 1)
            pipeline.execute()

    def read(self, viewer: int) -> Entries:
        return Entries.unpack(b"".join(self.redis.zrange(self.key(viewer), 0, -1))).newest_first()
