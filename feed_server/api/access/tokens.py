"""Viewer tokens: JWTs that are signed with HS256, and name one account."""

from collections.abc import Collection, Mapping
from typing import Any

import jwt

from feed_server.api.access.caller import Caller, TokenScope, Unauthenticated
from feed_server.community.accounts.recently_erased import KEPT
from feed_server.limits import check_id
from feed_storage.errors import Invalid
from feed_storage.records.clock import MINUTE, SECOND, Clock

DEFAULT_SECONDS = 15 * 60
LONGEST_SECONDS = 60 * 60
_AUDIENCE = "homefeed"
_ALGORITHM = "HS256"
# How far ahead the clock of a backend that mints its own tokens may run.
_SKEW = MINUTE
_SCOPES = tuple(TokenScope)


class Tokens:
    def __init__(self, secret: bytes, clock: Clock) -> None:
        self._secret, self._clock = secret, clock

    def mint(self, viewer_id: str, seconds: int, key_id: str, scopes: Collection[str] = ()) -> tuple[str, int]:
        """Returns the token, and the Unix second at which it ends."""
        if not 0 <= seconds <= LONGEST_SECONDS:
            raise Invalid(f"lifetime_seconds: must be from 0 to {LONGEST_SECONDS:,}")
        now = self._clock()
        ends = -(-now // SECOND) + (seconds or DEFAULT_SECONDS)
        claims: dict[str, object] = {"sub": viewer_id, "aud": _AUDIENCE, "iat": now / SECOND, "exp": ends}
        claims |= {"scopes": sorted(_scopes(scopes))} | ({"homefeed_key": key_id} if key_id else {})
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
        issued = _issued(claims.get("iat"), now) or expires - LONGEST_SECONDS * SECOND
        if begins > now + _SKEW or expires > now + LONGEST_SECONDS * SECOND + _SKEW or issued < now - KEPT:
            raise Unauthenticated(f"authorization: a token must have begun, and end within {LONGEST_SECONDS:,} s")
        key_id, scopes = str(claims.get("homefeed_key", "")), _claimed_scopes(claims)
        return Caller(
            key_id,
            viewer_id=viewer_id,
            expires=expires,
            may_read=TokenScope.READ in scopes,
            token_scopes=scopes,
            issued=issued,
        )


def _issued(iat: object, now: int) -> int:
    """0 if the claim is missing or can't be true, as when it is in milliseconds."""
    return round(iat * SECOND) if isinstance(iat, int | float) and 0 < iat * SECOND <= now + _SKEW else 0


def _claimed_scopes(claims: Mapping[str, Any]) -> frozenset[TokenScope]:
    names = claims.get("scopes", [])
    # To ignore OAuth's `scope` would give a token every scope when its backend meant to limit it.
    if not isinstance(names, list) or ("scope" in claims and "scopes" not in claims):
        raise Unauthenticated('authorization: give the token\'s scopes as a list in `scopes`, such as ["read"]')
    try:
        return _scopes(names)
    except Invalid as error:
        raise Unauthenticated(f"authorization: the token's {error}") from None


def _scopes(names: Collection[Any]) -> frozenset[TokenScope]:
    for name in names:
        if name not in _SCOPES:
            raise Invalid(f"scopes: {name!r:.100} is none of {', '.join(_SCOPES)}")
    return frozenset(map(TokenScope, names or _SCOPES))
