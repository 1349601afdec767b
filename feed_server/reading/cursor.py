"""Cursors: URL-safe, signed, and good only for the request that they came from."""

import base64
import hmac
from hashlib import blake2b
from typing import TypeVar

from msgspec import Struct, msgpack

from feed_server.limits import CURSOR_BYTES, check_size
from feed_server.reading.cursor_keys import CursorKeys
from feed_server.reading.request import Seat
from feed_server.reading.trail import Notes
from feed_storage.errors import Invalid

T = TypeVar("T")

_SIGNATURE_BYTES = 16


class Position(Struct, frozen=True, array_like=True):
    """Where a feed session stands."""

    owner: int
    session: int
    # The session holds nothing that is newer than this ID.
    began: int
    watermark: int
    # The next item is at or below this. Places run down through the snapshot, then go on as entry IDs.
    place: int
    served: int = 0
    notes: Notes = Notes()
    has_snapshot: bool = False
    # Empty in a chronological session.
    model_version: str = ""
    is_ranked: bool = False
    # Those that last for the whole session.
    degradations: tuple[int, ...] = ()
    seats: tuple[Seat, ...] = ()
    # Asking for this place counts as seeing these posts.
    last_page: tuple[int, ...] = ()


class Cursors:
    def __init__(self, keys: CursorKeys) -> None:
        self._keys = keys

    def seal(self, state: object, request: tuple[object, ...]) -> str:
        """`request` is whatever must stay the same from page to page."""
        return _text(self._keys.secrets[0], msgpack.encode(state), request)

    def open(self, cursor: str, request: tuple[object, ...], kind: type[T]) -> T:
        check_size("cursor", cursor, CURSOR_BYTES)
        try:
            state = base64.urlsafe_b64decode(cursor + "===")[_SIGNATURE_BYTES:]
        except ValueError:
            state = b""
        for key in self._keys.secrets:
            if hmac.compare_digest(_text(key, state, request).encode(), cursor.encode()):
                return msgpack.decode(state, type=kind)
        raise Invalid("cursor: not one that was given to this account for this request and these filters")


def _text(key: bytes, state: bytes, request: tuple[object, ...]) -> str:
    signature = blake2b(msgpack.encode((request, state)), key=key, digest_size=_SIGNATURE_BYTES).digest()
    return base64.urlsafe_b64encode(signature + state).rstrip(b"=").decode()
