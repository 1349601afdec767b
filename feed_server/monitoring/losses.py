"""Running totals, over all processes, of the best-effort data that was dropped under overload."""

from collections import Counter
from collections.abc import Callable, Mapping

from msgspec import json

from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

_NAME = "losses"


async def read_losses(documents: Documents) -> dict[str, int]:
    return _decode(await documents.get(_NAME))


class Losses:
    def __init__(self, documents: Documents, count: Callable[[], Mapping[str, int]]) -> None:
        self._documents, self._count = documents, count
        self._published: Counter[str] = Counter()

    async def publish(self) -> None:
        counted = Counter(self._count())
        if new := counted - self._published:
            await update_document(
                self._documents, _NAME, _decode, json.encode, lambda totals: dict(Counter(totals) + new)
            )
            self._published = counted


def _decode(stored: bytes | None) -> dict[str, int]:
    return json.decode(stored or b"{}", type=dict[str, int])
