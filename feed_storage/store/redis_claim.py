"""Keeps the processes of a CQL store on one Redis.

A delete or block is told only to the writer's Redis, so a second one would go on serving what was taken away. A
document in the store names the Redis in use, and the processes that use it keep renewing that claim.
"""

import asyncio
import socket
from time import monotonic
from urllib.parse import unquote, urlsplit

from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_storage.errors import Conflict
from feed_storage.store.contract import Documents

RENEW_SECONDS = 1
# A claim that stays as it is for this long has no live process. Watching it needs no agreement between clocks.
ABANDONED_SECONDS = 6
REDIS_CLAIM = "redis_claim"
_ON_THE_NETWORK = "a Redis on the network"


class _Claim(Struct, frozen=True):
    redis: str = ""
    # How often the store has gone from one Redis to another.
    moves: int = 0
    renewals: int = 0


class RedisClaim:
    def __init__(self, documents: Documents, redis_url: str) -> None:
        self._documents, self._redis = documents, _describe(redis_url)
        self.moves = 0
        self._last_seen: bytes | None = None

    async def take(self) -> None:
        """Raises `Conflict` if live processes use another Redis."""
        first, began = await self._documents.get(REDIS_CLAIM), monotonic()
        stored = first
        while (claim := _decoded(stored)).redis != self._redis:
            if stored != first:
                raise Conflict(
                    f"this store's running processes use {claim.redis}, and this one would use {self._redis}, so a"
                    " delete or block would not reach them all: set HOMEFEED_REDIS_URL to the same Redis for each."
                    " To move to another Redis, stop them all first"
                )
            if stored is None or monotonic() > began + ABANDONED_SECONDS:
                ours = _Claim(self._redis, claim.moves + bool(stored))
                await self._documents.swap(REDIS_CLAIM, stored, msgpack.encode(ours))
            else:
                await asyncio.sleep(RENEW_SECONDS / 4)
            stored = await self._documents.get(REDIS_CLAIM)
        self.moves, self._last_seen = claim.moves, stored

    async def renew(self) -> bool:
        """False if the store has been on another Redis since `take`, as it may have been while this process hung."""
        claim = _decoded(stored := await self._documents.get(REDIS_CLAIM))
        if (claim.redis, claim.moves) != (self._redis, self.moves):
            return False
        # Only if no other process has renewed it, so that a fleet writes about as often as one process does.
        if stored == self._last_seen:
            await self._documents.swap(REDIS_CLAIM, stored, msgpack.encode(replace(claim, renewals=claim.renewals + 1)))
        self._last_seen = stored
        return True


async def redis_moves(documents: Documents) -> int:
    """For `Keys`, in a program that takes no claim."""
    return _decoded(await documents.get(REDIS_CLAIM)).moves


def _describe(redis_url: str) -> str:
    """Two network URLs may lead to one Redis, as in a cluster or after a failover, so those are not told apart."""
    url = urlsplit(redis_url)
    return f"the Redis at {unquote(url.path)} on {socket.gethostname()}" if url.scheme == "unix" else _ON_THE_NETWORK


def _decoded(stored: bytes | None) -> _Claim:
    return msgpack.decode(stored, type=_Claim) if stored else _Claim()
