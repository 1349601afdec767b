"""Each connection is an open file. A process that has none left can't even refuse a call, or read its store."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress

# The first is room for every connection that the two protocols take. macOS may allow only the second.
_WANTED = (131_072, 10_240)


def raise_limit() -> None:
    """Any process may raise its soft limit, which is often 1,024, as far as its hard one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= allowed:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _WANTED[0] if soft == resource.RLIM_INFINITY else soft


def most_for_streams() -> int:
    """The file limit for long-lived streams and gRPC connections. It reserves some files for short calls."""
    return limit() - min(limit() // 4, 4096)


def most_for_calls() -> int:
    """The file limit for short calls. It reserves some files for the store, Redis, media and the training log."""
    return limit() - min(limit() // 8, 512)


def near_limit() -> str:
    return f"the server is near its limit of {limit():,} open files"


def problems() -> Iterator[str]:
    # A new file gets the lowest number that is free, so its number says how many below it are in use.
    try:
        lowest_free = os.open(os.devnull, os.O_RDONLY)
        os.close(lowest_free)
    except OSError:
        lowest_free = limit()
    if lowest_free >= most_for_streams():
        yield f"Streams are refused, as {near_limit()}: raise the hard limit (`ulimit -Hn`), or add servers."
