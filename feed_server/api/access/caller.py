"""Who is making the present call."""

from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum

from feed_storage.errors import FeedError


class Unauthenticated(FeedError):
    """The call has no key or token, or one that is not in force."""


class Scope(StrEnum):
    """None implies another."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"
    # Any key may read `/metrics`. This is for one that may do nothing else.
    METRICS = "metrics"


class TokenScope(StrEnum):
    """What a viewer token may do, as its own account. None implies another."""

    READ = "read"
    EVENTS = "events"
    TIES = "ties"
    POSTS = "posts"


@dataclass(frozen=True, slots=True)
class Caller:
    # Of the key, or of the key that minted the token. Empty if there is none.
    key_id: str = ""
    key_name: str = ""
    # With a viewer token: the only account that it acts as, and when it ends.
    viewer_id: str = ""
    expires: int = 0
    # If False, the response to a write only echoes what the request sent.
    may_read: bool = True
    # With a viewer token: what it may do, and the earliest time at which it can have been signed.
    token_scopes: frozenset[TokenScope] = frozenset()
    issued: int = 0


# Whoever reaches a server that has never had a key.
ANYONE = Caller()
# Another process on the same store.
PEER = Caller(key_name="homefeed")

# Set for the length of a handler.
current_caller: ContextVar[Caller] = ContextVar("caller", default=ANYONE)
