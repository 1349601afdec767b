"""Running totals, over all processes, of the best-effort data that was dropped under overload."""

from collections import Counter
from collections.abc import Callable, Mapping

from msgspec import json

from feed_storage.store.contract import Documents

_NAME = "losses"


async def read_losses(documents: Documents) -> dict[str, int]:
    return json.decode(await documents.get(_NAME) or b"{}", type=dict[str, int])


class Losses:
    def __init__(self, documents: Documents, count: Callable[[], Mapping[str, int]]) -> None:
        self._documents, self._count = documents, count
        self._published: Counter[str] = Counter()

    async def publish(self) -> None:
        counted = Counter(self._count())
        if new := counted - self._published:
            old = await self._documents.get(_NAME)
            totals = Counter(json.decode(old or b"{}")) + new
            if await self._documents.swap(_NAME, old, json.encode(dict(totals))):
                self._published = counted
