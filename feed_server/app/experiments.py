"""Joins experiments to the core."""

from feed_server.app.core import Core
from feed_server.experiments.exposures import FLUSH_SECONDS, Exposures
from feed_server.experiments.live import REFRESH_SECONDS, LiveExperiments
from feed_server.experiments.state import Book
from feed_server.reading.request import Policy
from feed_storage.blobs import FileBlobs


async def open_live_experiments(core: Core, base: Policy) -> LiveExperiments:
    exposures = Exposures(FileBlobs(core.settings.data_dir), core.caches.accounts, core.clock)
    live = LiveExperiments(Book(core.store.documents), base, exposures)
    await live.refresh()
    core.tasks.repeat(live.refresh, REFRESH_SECONDS)
    core.tasks.repeat(exposures.flush, FLUSH_SECONDS)
    core.closing.push_async_callback(exposures.flush)
    return live
