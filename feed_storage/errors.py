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


class Unavailable(FeedError):
    """A part that the call needs is down. Trying again is safe."""
