"""Values from Redis, kept unpacked in this process until Redis says that they have changed.

Redis tracks the keys that a connection has asked it to, and announces each change on that connection, in order with
its replies. So once a node has answered anything, nothing is left here that it had changed before being asked.
"""

from collections import OrderedDict
from collections.abc import Callable, Collection
from heapq import heappop, heappush
from time import monotonic
from typing import Any, Protocol

from msgspec import Struct

# Redis may be slow to notice that a key has expired if nobody reads it there.
LONGEST_SECONDS = 600


class Shelf(Protocol):
    """The values of one kind, by what fills in their key's template. Readers share them, and must not change them."""

    # Roughly the bytes that Python spends on a value and its bookkeeping, beyond its packed size.
    overhead: int

    def look_up(self, names: Collection[Any]) -> tuple[dict[Any, Any], list[Any]]:
        """The values that are here, and the distinct names of the others."""

    def __setitem__(self, name: Any, value: Any) -> None: ...

    def __delitem__(self, name: Any) -> None: ...


class ObjectShelf(dict[Any, Any]):
    overhead = 600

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


class _Held(Struct, gc=False):
    """Not a tuple, since the garbage collector would walk all of these at once, for longer than a page has."""

    template: bytes
    name: Any
    size: int
    since: float


class Mirror:
    """When it is full, the values that were read longest ago leave."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.shelves: dict[bytes, Any] = {}
        # How often it has been emptied. A read that began before the last time may keep nothing.
        self.generation = 0
        # By key, oldest first.
        self._held: OrderedDict[bytes, _Held] = OrderedDict()
        # A heap of the expiry times of those that last less than `LONGEST_SECONDS`.
        self._short_lived: list[tuple[float, bytes]] = []
        self._bytes = 0

    def shelf(self, kind: Kind) -> Any:
        if (shelf := self.shelves.get(kind.template)) is None:
            shelf = self.shelves[kind.template] = kind.new_shelf()
        return shelf

    def keep(self, kind: Kind, name: object, key: bytes, value: object, size: int) -> None:
        self._drop(key)
        shelf, now = self.shelf(kind), monotonic()
        size += shelf.overhead
        shelf[name], self._held[key] = value, _Held(kind.template, name, size, now)
        self._bytes += size
        if kind.seconds < LONGEST_SECONDS:
            heappush(self._short_lived, (now + kind.seconds, key))

    def forget(self, keys: list[bytes] | None = None) -> None:
        """Without keys, everything."""
        if keys is None:
            self.shelves, self._short_lived, self._bytes = {}, [], 0
            self._held.clear()
            self.generation += 1
        for key in keys or ():
            self._drop(key)

    def trim(self) -> None:
        now = monotonic()
        while self._short_lived and self._short_lived[0][0] <= now:
            self._drop(heappop(self._short_lived)[1])
        while self._held:
            key = next(iter(self._held))
            if self._bytes <= self.most_bytes and now < self._held[key].since + LONGEST_SECONDS:
                return
            self._drop(key)

    def _drop(self, key: bytes) -> None:
        if held := self._held.pop(key, None):
            del self.shelves[held.template][held.name]
            self._bytes -= held.size
