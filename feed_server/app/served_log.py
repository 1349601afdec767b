"""The training log, wired to the blobs and kept flushed and tidy."""

import asyncio

from feed_server.app.core import Core
from feed_storage.records.clock import DAY
from ranker.served_log import ServedLog

_FLUSH_SECONDS = 2
_TIDY_SECONDS = 300


def open_served_log(core: Core) -> ServedLog:
    log = ServedLog(core.blobs, core.clock, core.settings.log_sample)
    under_way: list[asyncio.Task[None]] = []

    async def flush() -> None:
        # Closing cancels the tasks, and must not lose the rows that a flush has already taken.
        under_way[:] = [asyncio.create_task(log.flush())]
        await asyncio.shield(under_way[0])

    async def tidy() -> None:
        await log.tidy(int(core.settings.log_retention_days * DAY))

    async def close() -> None:
        await asyncio.gather(*under_way, log.flush(), return_exceptions=True)

    core.tasks.repeat(flush, _FLUSH_SECONDS)
    core.tasks.repeat(tidy, _TIDY_SECONDS)
    core.closing.push_async_callback(close)
    return log
