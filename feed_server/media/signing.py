"""URLs that are good for one method, one path and a limited time."""

import hmac
from collections.abc import Mapping
from urllib.parse import urlencode

from msgspec import msgpack

from feed_server.cursors.keys import CursorKeys
from feed_storage.errors import Denied
from feed_storage.records.clock import SECOND, Clock

_SIGNATURE_BYTES = 16


class Signer:
    def __init__(self, keys: CursorKeys, clock: Clock) -> None:
        self._keys, self._clock = keys, clock

    def sign(self, method: str, path: str, until: int, **terms: int) -> str:
        """The path with its query."""
        query = {name: str(value) for name, value in terms.items()} | {"expires": str(until // SECOND)}
        return f"{path}?{urlencode(query)}&signature={_signature(self._keys.secrets[0], method, path, query)}"

    def check(self, method: str, path: str, query: Mapping[str, str], *names: str) -> dict[str, int]:
        """Returns the terms of these names, and `expires` in seconds. A CDN may add others."""
        terms = {name: query.get(name, "") for name in (*names, "expires")}
        given = query.get("signature", "").encode()
        if not any(
            hmac.compare_digest(_signature(key, method, path, terms).encode(), given) for key in self._keys.secrets
        ):
            raise Denied("signature: does not fit this URL; use it exactly as it was given")
        if int(terms["expires"]) * SECOND <= self._clock():
            raise Denied("expires: the URL has expired; ask for a new one")
        return {name: int(value) for name, value in terms.items()}


def _signature(key: bytes, method: str, path: str, terms: dict[str, str]) -> str:
    own_key = hmac.digest(key, b"media", "sha256")
    return hmac.digest(own_key, msgpack.encode((method, path, terms)), "sha256")[:_SIGNATURE_BYTES].hex()
