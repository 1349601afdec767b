"""The keys that sign cursors, which all servers share and an operator can rotate."""

import secrets

from msgspec import Struct, msgpack

from feed_storage.records.clock import SECOND, Clock
from feed_storage.store.contract import Documents, first_written
from feed_storage.store.documents import update_document

REFRESH_SECONDS = 1
# A new key signs only once every server has had time to learn it.
NOTICE = 5 * SECOND
_KEPT = 4
_NAME = "cursor_keys"


class _Key(Struct, frozen=True):
    secret: bytes
    signs_from: int
    revokes_earlier: bool = False


class CursorKeys:
    def __init__(self, documents: Documents, clock: Clock) -> None:
        self._documents, self._clock = documents, clock
        # The first signs, and any verifies.
        self.secrets: list[bytes] = []

    async def refresh(self) -> None:
        document = await first_written(self._documents, _NAME, msgpack.encode([_Key(secrets.token_bytes(32), 0)]))
        in_force: list[bytes] = []
        coming = []
        for key in _decode(document):
            if in_force and key.signs_from > self._clock():
                coming.append(key.secret)
            else:
                in_force = [key.secret] if key.revokes_earlier else [key.secret, *in_force]
        self.secrets = in_force + coming

    async def rotate(self, *, revoke: bool) -> None:
        def with_new_key(keys: list[_Key]) -> list[_Key]:
            return [*keys, _Key(secrets.token_bytes(32), self._clock() + NOTICE, revoke)][-_KEPT:]

        # Creates the first key, if there is none yet.
        await self.refresh()
        await update_document(self._documents, _NAME, _decode, msgpack.encode, with_new_key)


def _decode(document: bytes | None) -> list[_Key]:
    return msgpack.decode(document, type=list[_Key]) if document else []
