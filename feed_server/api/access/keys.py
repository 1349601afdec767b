"""API keys. The store holds their hashes in one document, which every process reads again twice a second."""

import re
import secrets
from collections.abc import Callable, Collection
from hashlib import sha256

from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_server.api.access.caller import Scope
from feed_storage.errors import Conflict, Invalid, NotAllowed, NotFound
from feed_storage.records.clock import Clock
from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

REFRESH_SECONDS = 0.5
PREFIX = "hf_"
MOST_KEYS = 200
_DOCUMENT = "api_keys"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


class Key(Struct, frozen=True):
    id: str
    name: str
    digest: bytes
    scopes: frozenset[Scope]
    # Calls a minute; 0 is no limit.
    quota: int
    created: int
    revoked: int = 0


def _digest(secret: str) -> bytes:
    # A key is 256 random bits, so a slow hash would add nothing.
    return sha256(secret.encode()).digest()


class ApiKeys:
    def __init__(self, documents: Documents, clock: Clock) -> None:
        self._documents, self._clock = documents, clock
        self._document: bytes | None = None
        self._by_digest: dict[bytes, Key] = {}
        self.all: list[Key] = []
        # Those that are not revoked, by ID.
        self.live: dict[str, Key] = {}

    @property
    def are_required(self) -> bool:
        """True once any key has been created, even if all have since been revoked."""
        return self._document is not None

    def find(self, secret: str) -> Key | None:
        return self._by_digest.get(_digest(secret))

    async def refresh(self) -> None:
        document = await self._documents.get(_DOCUMENT)
        if document is not None and document != self._document:
            self._document, self.all = document, _decode(document)
            self.live = {key.id: key for key in self.all if not key.revoked}
            self._by_digest = {key.digest: key for key in self.live.values()}

    async def create(self, name: str, scopes: Collection[Scope], quota: int = 0) -> str:
        """Returns the key itself, which is kept nowhere."""
        if not _NAME.fullmatch(name):
            raise Invalid("name: must be a letter or digit, then up to 63 letters, digits, dots, dashes or underscores")
        if not scopes:
            raise Invalid("scope: give at least one of read, write and admin")
        key_id = secrets.token_hex(6)
        secret = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"

        def added(keys: list[Key]) -> list[Key]:
            live = [key for key in keys if not key.revoked]
            if any(key.name == name for key in live):
                raise Conflict(f"name: there is a key named {name}; choose another name, or revoke it")
            if len(live) >= MOST_KEYS:
                raise NotAllowed(f"there are {MOST_KEYS} keys, which is the limit: revoke one")
            return [*keys, Key(key_id, name, _digest(secret), frozenset(scopes), quota, self._clock())]

        await self._change(added)
        return secret

    async def revoke(self, name: str) -> None:
        def revoked(keys: list[Key]) -> list[Key]:
            if not any(key.name == name for key in keys):
                raise NotFound("name: no such key; see `homefeed key list`")
            keys = [replace(key, revoked=key.revoked or self._clock()) if key.name == name else key for key in keys]
            forgotten = sorted((key for key in keys if key.revoked), key=lambda key: key.revoked)[:-MOST_KEYS]
            return [key for key in keys if key not in forgotten]

        await self._change(revoked)

    async def _change(self, change: Callable[[list[Key]], list[Key]]) -> None:
        await update_document(self._documents, _DOCUMENT, _decode, msgpack.encode, change)
        await self.refresh()


def _decode(document: bytes | None) -> list[Key]:
    return msgpack.decode(document, type=list[Key]) if document else []
