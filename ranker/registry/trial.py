"""Tries a new version in a child process, because LightGBM aborts the process on some damaged files."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress

import msgspec
from msgspec import Struct

from feed_storage.errors import Invalid, Unavailable
from ranker.version import Version

CANDIDATES = 100

_PATIENCE_SECONDS = 120


class Progress(Struct):
    """The child writes one to a line, so the last that arrives says how far it got."""

    trying: str = ""
    fault: str = ""
    scoring_ms: float | None = None


async def try_out(version: Version) -> float:
    """Returns the milliseconds of CPU that scoring one feed's candidates takes."""
    # -P: a `feature_store.py` in the working directory must not hide our package.
    command = sys.executable, "-P", "-m", "ranker.registry.trial_child"
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            output, complaints = await child.communicate(msgspec.json.encode(version))
    except TimeoutError:
        raise Invalid(f"heads: they could not be loaded and scored within {_PATIENCE_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    reports = [line for line in output.splitlines() if line.startswith(b"{")]
    progress = msgspec.json.decode(reports[-1], type=Progress) if reports else Progress()
    if progress.scoring_ms is not None:
        return progress.scoring_ms
    if not progress.trying:
        last_words = complaints.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise Unavailable(f"the trial could not be run: {last_words}")
    fault = progress.fault or "the file is damaged: LightGBM can't load it. Save it again, and copy it unchanged"
    raise Invalid(f"head {progress.trying}: {fault}")
