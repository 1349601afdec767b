"""Runs a `homefeed` command of whichever release is on the path. Its server infers impressions without serving pages.

A page costs far more than its impressions do, and would drown them. So at SIGUSR1 the server is handed the pages of a
file, as if it had served them and been asked for the next. It takes the file, and the pages a second, from
`INFERRED_PAGES`. Each row of the file is a viewer's number, and then post IDs.
"""

import asyncio
import gc
import os
import signal
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any
from unittest.mock import patch

import numpy as np

_IS_RELEASE = bool(find_spec("feed_server.engagement"))
_TURNS_A_SECOND, _MOST_WAITING = 20, 4000
_HELD_MS = 5000
_running: list[asyncio.Task[None]] = []


async def _infer(impressions: Any, caches: Any, file: Path, rate: int) -> None:
    pages = np.load(file).tolist()
    ids = list({post for page in pages for post in page[1:]})
    # Serving a page leaves its viewer's seen list in Redis, and its posts and their authors in the process's mirror.
    await caches.seen.get(list({page[0] for page in pages}))
    for start in 2 * list(range(0, len(ids), 1000)):
        posts = await caches.posts.mirrored(ids[start : start + 1000])
        await caches.profiles.mirrored({post.author for post in posts.values()})
    served = [(page[0], page[1:]) for page in pages]
    gc.freeze()
    go = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, go.set)
    file.with_suffix(".ready").touch()
    await go.wait()
    began = monotonic()
    for number, (viewer, shown) in enumerate(served):
        if not number % max(rate // _TURNS_A_SECOND, 1):
            await asyncio.sleep(began + number / rate - monotonic())
            # A server drops pages once too many wait, as they may on a busy machine.
            while len(impressions._waiting) > _MOST_WAITING:  # noqa: ASYNC110
                await asyncio.sleep(1 / _TURNS_A_SECOND)
        if _IS_RELEASE:
            impressions.infer(viewer, shown, 0, ids[0] + number)
        else:
            impressions.infer(viewer, shown, number, len(shown))


def _main() -> None:
    if setting := os.environ.get("INFERRED_PAGES"):
        reading: Any = import_module("feed_server.app.reading")
        name, (file, _, rate) = "Impressions" if _IS_RELEASE else "InferredImpressions", setting.rpartition(":")
        make = getattr(reading, name)

        def made(caches: Any, *arguments: Any) -> Any:
            impressions = make(caches, *arguments)
            _running.append(asyncio.create_task(_infer(impressions, caches, Path(file), int(rate))))
            return impressions

        setattr(reading, name, made)
        if not _IS_RELEASE:
            # So that the last impressions are through sooner. It makes for more files than usual, not fewer.
            patch("feed_server.workers.archiver.HELD", _HELD_MS).start()
            patch("feed_server.workers.checkpointing.CHECKPOINT_PERIOD", _HELD_MS).start()
    import_module("feed_server.cli" if _IS_RELEASE else "feed_tools.cli").main()


if __name__ == "__main__":
    _main()
