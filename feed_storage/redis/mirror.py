"""Values from Redis, kept unpacked in this process until Redis says that they have changed.

Redis tracks the keys that a connection has asked it to, and announces each change on that connection, in order with
its replies. So once a node has answered anything, nothing is left here that it had changed before being asked.
"""

from collections.abc import Callable, Collection
from heapq import heappop, heappush
from time import monotonic
from typing import Any, Protocol

from msgspec import Struct

# Redis may be slow to notice that a key has expired if nobody reads it there.
LONGEST_SECONDS = 600
# Roughly what Python spends on a value and its bookkeeping, beyond its packed size.
_OVERHEAD_BYTES = 600


class Shelf(Protocol):
    """The values of one kind, by what fills in their key's template. Readers share them, and must not change them."""

    def look_up(self, names: Collection[Any]) -> tuple[dict[Any, Any], list[Any]]:
        """The values that are here, and the distinct names of the others."""

    def __setitem__(self, name: Any, value: Any) -> None: ...

    def __delitem__(self, name: Any) -> None: ...


class ObjectShelf(dict[Any, Any]):
    def look_up(self, names: Collection[Any]) -> tuple[dict[Any, Any], list[Any]]:
        found = {name: value for name in names if (value := self.get(name)) is not None}
        return found, list(set(names).difference(found)) if len(found) < len(names) else []


class Kind(Struct, frozen=True):
    """A kind of cached value. All readers of one key template must unpack it the same way."""

    template: bytes
    # Gives None for what is not a value.
    unpack: Callable[[bytes], Any]
    seconds: float
    new_shelf: Callable[[], Shelf] = ObjectShelf


class Mirror:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.shelves: dict[bytes, Any] = {}
        # How often it has been emptied. A read that began before the last time may keep nothing.
        self.generation = 0
        self._homes: dict[bytes, tuple[Shelf, Any]] = {}
        # A heap of each value's expiry time and size. The size counts until then, even if the value is invalidated
        # sooner.
        self._leaving: list[tuple[float, int, bytes]] = []
        self._bytes = 0

    def shelf(self, kind: Kind) -> Any:
        if (shelf := self.shelves.get(kind.template)) is None:
            shelf = self.shelves[kind.template] = kind.new_shelf()
        return shelf

    def keep(self, kind: Kind, name: object, key: bytes, value: object, size: int) -> None:
        self._drop(key)
        shelf = self.shelf(kind)
        shelf[name], self._homes[key] = value, (shelf, name)
        self._bytes += size + _OVERHEAD_BYTES
        heappush(self._leaving, (monotonic() + min(kind.seconds, LONGEST_SECONDS), size + _OVERHEAD_BYTES, key))

    def forget(self, keys: list[bytes] | None = None) -> None:
        """Without keys, everything."""
        if keys is None:
            self.shelves, self._homes, self._leaving, self._bytes = {}, {}, [], 0
            self.generation += 1
        for key in keys or ():
            self._drop(key)

    def trim(self) -> None:
        now = monotonic()
        while self._leaving and (self._bytes > self.most_bytes or self._leaving[0][0] <= now):
            _, size, key = heappop(self._leaving)
            self._bytes -= size
            self._drop(key)

    def _drop(self, key: bytes) -> None:
        if home := self._homes.pop(key, None):
            del home[0][home[1]]
