"""Values from Redis, kept unpacked in this process until Redis says that they have changed.

Redis tracks the keys that a connection has asked it to, and announces each change on that connection, in order with
its replies. So once a node has answered anything, nothing is left here that it had changed before being asked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from time import monotonic
from typing import Any

# Redis may be slow to notice that a key has expired if nobody reads it there.
LONGEST_SECONDS = 600
# Roughly what Python spends on a value and its bookkeeping, beyond its packed size.
_OVERHEAD_BYTES = 600


class Mirror:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        # By a key's template, and then by what fills that in. Readers share the values, and must not change them.
        self.shelves: defaultdict[bytes, dict[Any, Any]] = defaultdict(dict)
        self._homes: dict[bytes, tuple[bytes, Any]] = {}
        # A heap of each value's expiry time and size. The size counts until then, even if the value is invalidated
        # sooner.
        self._leaving: list[tuple[float, int, bytes]] = []
        self._bytes = 0
        # For each read under way, the keys that it may still keep.
        self._reads: dict[int, set[bytes]] = {}

    @contextmanager
    def reading(self, keys: Iterable[bytes]) -> Iterator[set[bytes]]:
        """Yields a set that loses each key invalidated during the read, which can happen before the reader resumes."""
        unchanged = set(keys)
        self._reads[id(unchanged)] = unchanged
        try:
            yield unchanged
        finally:
            del self._reads[id(unchanged)]
            self.trim()

    def keep(self, template: bytes, name: object, value: object, size: int, seconds: float) -> None:
        self._drop(key := template % name)
        self.shelves[template][name], self._homes[key] = value, (template, name)
        self._bytes += size + _OVERHEAD_BYTES
        heappush(self._leaving, (monotonic() + min(seconds, LONGEST_SECONDS), size + _OVERHEAD_BYTES, key))

    def forget(self, keys: list[bytes] | None = None) -> None:
        """Without keys, everything."""
        if keys is None:
            self.shelves.clear()
            self._homes, self._leaving, self._bytes = {}, [], 0
            for unchanged in self._reads.values():
                unchanged.clear()
            return
        for key in keys:
            self._drop(key)
        for unchanged in self._reads.values():
            unchanged.difference_update(keys)

    def trim(self) -> None:
        now = monotonic()
        while self._leaving and (self._bytes > self.most_bytes or self._leaving[0][0] <= now):
            _, size, key = heappop(self._leaving)
            self._bytes -= size
            self._drop(key)

    def _drop(self, key: bytes) -> None:
        if home := self._homes.pop(key, None):
            del self.shelves[home[0]][home[1]]
