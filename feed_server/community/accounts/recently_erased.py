"""When the IDs of recently erased accounts were released, so that their viewer tokens can't act as new accounts.

The store holds keyed digests of the IDs, and only for as long as a token can last. Every server keeps a copy.
"""

import asyncio
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from hashlib import blake2b

from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_storage.caches.accounts import TRUSTED
from feed_storage.errors import Unavailable
from feed_storage.records.clock import MINUTE, Clock
from feed_storage.records.ids import MAX_ID
from feed_storage.store.contract import Store
from feed_storage.store.documents import update_document

REFRESH_SECONDS, FORGET_SECONDS = 1, 60
# Longer than any token lasts.
KEPT = 65 * MINUTE
# In place of a time: the account is being erased, and its ID may be released at any moment.
NOT_YET = MAX_ID

# The list can be large, so servers poll a second document, which changes whenever the list does.
_LIST, _VERSION = "erasures/recent", "erasures/recent_version"
_DIGEST_BYTES = 8
_PATIENCE_SECONDS = 1


class _Round(Struct, frozen=True, array_like=True):
    number: int
    digests: list[bytes]
    released: int = NOT_YET


class _List(Struct, frozen=True):
    # The key of the digests. A new one is drawn whenever the list has been empty.
    key: bytes = b""
    rounds: list[_Round] = []


class RecentlyErased:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._accounts, self._documents, self._clock = store.accounts, store.documents, clock
        self._version: bytes | None = None
        self._key, self._released, self._refreshed = b"", dict[bytes, int](), 0
        self._refreshing = asyncio.Lock()

    def released(self, account_id: str) -> int:
        """When the ID was freed from an erased account: a time, `NOT_YET`, or 0 if it was not erased lately."""
        return self._released.get(_digest(self._key, account_id), 0) if self._released else 0

    async def catch_up(self, account_id: str) -> None:
        """Makes `released` exact for this ID.

        The store is read only while the ID is being erased, or if refreshing has stalled. A round lists its IDs well
        before it frees them, so a copy that is refreshed on time misses none.
        """
        if self.released(account_id) == NOT_YET:
            await self.refresh()
        elif self._is_stale():
            # A server that can't reach the store can't learn of the new account either, so it goes on.
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS), self._refreshing:
                    if self._is_stale():
                        await self._read()
            self._refreshed = self._clock()

    async def refresh(self) -> None:
        async with self._refreshing:
            await self._read()

    async def note_leaving(self, number: int, accounts: Collection[int]) -> None:
        """Lists the IDs of a round of erasure, before the round frees them."""
        account_ids = (await self._accounts.names(accounts)).values()

        def added(old: _List) -> _List:
            if any(each.number >= number for each in old.rounds):
                return old
            key = old.key or secrets.token_bytes(32)
            return _List(key, [*old.rounds, _Round(number, [_digest(key, each) for each in account_ids])])

        await self._change(added)
        await self._announce()

    async def note_released(self, number: int) -> None:
        def dated(each: _Round) -> _Round:
            return replace(each, released=min(each.released, self._clock())) if each.number <= number else each

        await self._change(lambda old: replace(old, rounds=list(map(dated, old.rounds))))
        await self._announce()

    async def forget_old(self) -> None:
        def remaining(old: _List) -> _List:
            rounds = [each for each in old.rounds if each.released > self._clock() - KEPT]
            return _List(old.key, rounds) if rounds else _List()

        if await self._change(remaining):
            await self._announce()

    def _is_stale(self) -> bool:
        return abs(self._clock() - self._refreshed) > TRUSTED

    async def _read(self) -> None:
        began, version = self._clock(), await self._documents.get(_VERSION)
        if version != self._version:
            latest = _decoded(await self._documents.get(_LIST))
            self._released = {digest: each.released for each in latest.rounds for digest in each.digests}
            self._key, self._version = latest.key, version
        self._refreshed = began

    async def _change(self, changed: Callable[[_List], _List]) -> bool:
        """Returns whether the list is now different."""
        old, new = await update_document(self._documents, _LIST, _decoded, msgpack.encode, changed)
        return new != old

    async def _announce(self) -> None:
        """Gives the list a new version, so that other processes read it again."""
        await update_document(
            self._documents, _VERSION, lambda stored: stored or b"", bytes, lambda _: secrets.token_bytes(8)
        )


def _digest(key: bytes, account_id: str) -> bytes:
    return blake2b(account_id.encode(), key=key, digest_size=_DIGEST_BYTES).digest()


def _decoded(stored: bytes | None) -> _List:
    return msgpack.decode(stored, type=_List) if stored else _List()
