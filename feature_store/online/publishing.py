"""Sends Redis the rows that a worker has written to the store, and catches a node that has missed some.

For each partition, a node keeps a mark, which rises with every write that it is sent. A node whose mark is lower than
the partition's worker expects has lost writes, and gets a new generation.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress

from feature_store.online.cache import CACHED_SECONDS, ROWS_PER_CALL, RowCache
from feature_store.online.editions import Edition
from feature_store.online.generations import advance
from feed_storage.redis.client import Script
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.node import Node

# Rows wait out a short outage, so that it doesn't cost a node its whole cache.
_MOST_UNSENT_BYTES = 32 << 20
# A mark is the committed offset times this, plus the writes since. So a partition's next worker knows what to expect.
_MARKS_PER_OFFSET = 1024
_NO_NODES_MARK = 1 << 62
_PUBLISH = Script(__package__, "publish.lua")


class Publisher:
    def __init__(self, cache: RowCache, edition: Edition) -> None:
        self._cache, self._edition = cache, edition
        self._unsent: dict[bytes, bytes] = {}
        # By partition, of the latest write to the store.
        self.marks: dict[int, int] = {}
        # By hash tag, for each node that has yet to be sent `marks`: those that it should still have.
        self._earlier: dict[bytes, dict[int, int]] = {}

    def take_over(self, committed: Mapping[int, int]) -> None:
        """Every node should have the writes below these offsets. Any later ones will be made and sent again."""
        self.marks |= {partition: offset * _MARKS_PER_OFFSET for partition, offset in committed.items()}

    async def check(self, partitions: Collection[int]) -> None:
        """Sends what waits, and checks each node's marks. It then forgets all but these partitions."""
        await self._send({})
        if not self._unsent:
            self.marks = {partition: mark for partition, mark in self.marks.items() if partition in partitions}

    async def send(self, rows: Mapping[bytes, bytes], partitions: Collection[int]) -> None:
        """For rows of these partitions that are in the store. Those that Redis doesn't take wait for the next call."""
        self._unsent |= {self._cache.prefix + key: row for key, row in rows.items()}
        await self._send({partition: self.marks[partition] + 1 for partition in partitions})

    async def will_commit(self, offsets: Mapping[int, int]) -> None:
        await self._send({partition: offset * _MARKS_PER_OFFSET for partition, offset in offsets.items()})

    async def _send(self, marks: Mapping[int, int]) -> None:
        topology = self._cache.redis.topology
        nodes = {node.tag or b"": node for node in topology.nodes}
        self._earlier = {tag: self.marks | self._earlier.get(tag, {}) for tag in nodes}
        self.marks |= marks
        with suppress(RedisDown):
            keys = list(self._unsent)
            groups = topology.split(keys) if topology.is_cluster else None
            for tag, node in nodes.items():
                with suppress(RedisDown):
                    own = keys if groups is None else [keys[index] for index in groups.get(node, ())]
                    await self._send_to(node, own, self._earlier[tag])
                    del self._earlier[tag]
        if sum(map(len, self._unsent.values())) > _MOST_UNSENT_BYTES:
            self._unsent.clear()
            self._earlier = {tag: dict.fromkeys(self.marks, _NO_NODES_MARK) for tag in self._earlier}
        self._cache.behind = set(self._earlier)

    async def _send_to(self, node: Node, keys: list[bytes], earlier: dict[int, int]) -> None:
        redis, edition = self._cache.redis, self._edition
        if keys:
            state = await advance(redis, node, edition)
            for start in range(0, len(keys) if state.edition.rank == edition.rank else 0, ROWS_PER_CALL):
                some = keys[start : start + ROWS_PER_CALL]
                each = list(zip(map(state.generation.__add__, map(self._unsent.__getitem__, some))))
                await redis.run_each(_PUBLISH, some, CACHED_SECONDS, each=each)
        await advance(redis, node, edition, [(each, earlier[each], mark) for each, mark in self.marks.items()])
        for key in keys:
            del self._unsent[key]
