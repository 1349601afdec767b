"""Viewer tokens: JWTs that are signed with HS256, and name one account."""

import jwt

from feed_server.access.caller import Caller, Unauthenticated
from feed_server.limits import check_id
from feed_storage.errors import Invalid
from feed_storage.records.clock import MINUTE, SECOND, Clock

DEFAULT_SECONDS = 15 * 60
LONGEST_SECONDS = 60 * 60
_AUDIENCE = "homefeed"
_ALGORITHM = "HS256"
# How far ahead the clock of a backend that mints its own tokens may run.
_SKEW = MINUTE


class Tokens:
    def __init__(self, secret: bytes, clock: Clock) -> None:
        self._secret, self._clock = secret, clock

    def mint(self, viewer_id: str, seconds: int, key_id: str) -> tuple[str, int]:
        """Returns the token, and the Unix second at which it ends."""
        if not 0 <= seconds <= LONGEST_SECONDS:
            raise Invalid(f"lifetime_seconds: must be from 0 to {LONGEST_SECONDS:,}")
        ends = -(-self._clock() // SECOND) + (seconds or DEFAULT_SECONDS)
        claims = {"sub": viewer_id, "aud": _AUDIENCE, "exp": ends} | ({"homefeed_key": key_id} if key_id else {})
        return jwt.encode(claims, self._secret, _ALGORITHM), ends

    def verify(self, token: str) -> Caller:
        try:
            # The times are checked below, against our own clock.
            claims = jwt.decode(
                token,
                self._secret,
                [_ALGORITHM],
                {"require": ["sub", "exp"], "verify_exp": False, "verify_nbf": False, "verify_iat": False},
                audience=_AUDIENCE,
            )
            viewer_id = check_id("sub", claims["sub"])
            begins, expires = (int(float(claims.get(name, 0)) * SECOND) for name in ("nbf", "exp"))
        except (jwt.InvalidTokenError, Invalid, TypeError, ValueError, OverflowError):
            raise Unauthenticated("authorization: not a key or viewer token of this server") from None
        now = self._clock()
        if expires <= now:
            raise Unauthenticated("authorization: the token has expired; get a new one")
        if begins > now + _SKEW or expires > now + LONGEST_SECONDS * SECOND + _SKEW:
            raise Unauthenticated(f"authorization: a token must have begun, and end within {LONGEST_SECONDS:,} s")
        return Caller(key_id=str(claims.get("homefeed_key", "")), viewer_id=viewer_id, expires=expires)
