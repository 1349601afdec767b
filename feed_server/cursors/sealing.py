"""Cursors: URL-safe, and good only for the request that they came from.

They are encrypted, since they hold the IDs of posts that were passed over as hidden from the viewer.
"""

import base64
import hmac
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import msgpack

from feed_server.cursors.keys import CursorKeys
from feed_server.limits import CURSOR_BYTES, check_size
from feed_storage.errors import Invalid

T = TypeVar("T")


class Cursors:
    def __init__(self, keys: CursorKeys) -> None:
        self._keys = keys

    def seal(self, state: object, request: tuple[object, ...]) -> str:
        """`request` is whatever must stay the same from page to page."""
        return _text(_cipher(self._keys.secrets[0]).encrypt(msgpack.encode(state), [msgpack.encode(request)]))

    def open(self, cursor: str, request: tuple[object, ...], kind: type[T]) -> T:
        check_size("cursor", cursor, CURSOR_BYTES)
        try:
            sealed = base64.urlsafe_b64decode(cursor + "===")
        except ValueError:
            sealed = b""
        # Base64 has several spellings of the same bytes, and only one was given out.
        for key in self._keys.secrets if _text(sealed) == cursor else ():
            with suppress(InvalidTag):
                return msgpack.decode(_cipher(key).decrypt(sealed, [msgpack.encode(request)]), type=kind)
        raise Invalid("cursor: not one that was given to this account for this request and these filters")


@lru_cache(maxsize=8)
def _cipher(key: bytes) -> AESSIV:
    """AES-SIV needs no nonce, so the same place always gives the same cursor."""
    return AESSIV(hmac.digest(key, b"cursor encryption", "sha256"))


def _text(sealed: bytes) -> str:
    return base64.urlsafe_b64encode(sealed).rstrip(b"=").decode()
