"""Waiting for a condition, in place of sleeping."""

import asyncio
import inspect
import time

PATIENCE = 60
# Settings under which a slow machine degrades nothing.
PATIENT = {
    "redis_timeout_ms": 10_000,
    "source_deadline_ms": 10_000,
    "rank_deadline_ms": 10_000,
    "longest_wait_ms": 60_000,
}


async def eventually(condition, ignoring=(), every=0.01, patience=PATIENCE):
    """Returns the condition's first true value. It may be a plain or an async function."""
    deadline = time.monotonic() + patience
    while True:
        try:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
        except ignoring:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(every)


def wait_until(condition, ignoring=()):
    """`eventually`, for tests without an event loop."""
    return asyncio.run(eventually(condition, ignoring))


def let_the_moment_pass():
    """A session or watch takes in the millisecond in which it began, and the first ID of the next."""
    passed = time.time() + 0.002
    while time.time() <= passed:
        pass
