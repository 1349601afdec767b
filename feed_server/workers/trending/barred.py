"""The hashtags that an admin keeps out of trends. The store holds them in one document."""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic

from msgspec import msgpack

from candidates.trending.eligibility import hashtag_digest
from feed_server.limits import check_tag
from feed_storage.errors import NotAllowed
from feed_storage.records.tags import fold
from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

MOST_BARRED = 10_000
_DOCUMENT = "barred_hashtags"
# A process uses its copy of the list for this long, and a change waits as long before it returns.
_COPY_SECONDS = 0.2


class BarredHashtags:
    """Hashtags are stored in normalized form, so barring one bars all of its spellings."""

    def __init__(self, documents: Documents) -> None:
        self._documents, self._reading = documents, asyncio.Lock()
        self._document: bytes | None = None
        self._barred: frozenset[str] = frozenset()
        self._digests: frozenset[str] = frozenset()
        self._read_at = -inf

    async def current(self) -> frozenset[str]:
        """Reflects every change that had returned before this was called."""
        oldest = monotonic() - _COPY_SECONDS
        if self._read_at < oldest:
            async with self._reading:
                if self._read_at < oldest:
                    began, document = monotonic(), await self._documents.get(_DOCUMENT)
                    if document != self._document:
                        self._document, self._barred = document, _decoded(document)
                        self._digests = frozenset(map(hashtag_digest, self._barred))
                    self._read_at = began
        return self._barred

    async def digests(self) -> frozenset[str]:
        """The `hashtag_digest` of each of the `current` ones."""
        await self.current()
        return self._digests

    async def bar(self, hashtag: str) -> None:
        name = check_tag("hashtag", hashtag)

        def added(barred: frozenset[str]) -> frozenset[str]:
            if name not in barred and len(barred) >= MOST_BARRED:
                raise NotAllowed(f"hashtag: {MOST_BARRED:,} are barred, which is the limit; lift a bar first")
            return barred | {name}

        await self._change(added)

    async def unbar(self, hashtag: str) -> None:
        name = check_tag("hashtag", hashtag)
        await self._change(lambda barred: barred - {name})

    async def _change(self, changed: Callable[[frozenset[str]], frozenset[str]]) -> None:
        await update_document(
            self._documents, _DOCUMENT, _decoded, lambda names: msgpack.encode(sorted(names)), changed
        )
        await asyncio.sleep(_COPY_SECONDS)


def _decoded(document: bytes | None) -> frozenset[str]:
    # Folded again, since format 1 kept the Turkish forms of i apart.
    return frozenset(map(fold, msgpack.decode(document, type=list[str]))) if document else frozenset()
