"""The refusals that a caller can act on. Each transport maps them to its own status codes."""


class FeedError(Exception):
    """A message for the caller: the field at fault, then the cause."""


class Invalid(FeedError):
    """The request is wrong whatever the state of the system."""


class NotFound(FeedError):
    """It doesn't exist, or the caller may not know that it does."""


class Denied(FeedError):
    """It belongs to another account."""


class Conflict(FeedError):
    """A key or name is already taken by something else."""


class NotAllowed(FeedError):
    """The request is well formed, but the present state rules it out."""


class Exhausted(FeedError):
    """The server is overloaded, or the caller is over a quota."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(FeedError):
    """A part that the call needs is down. Trying again is safe."""
