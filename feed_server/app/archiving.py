"""Starts the archiver, or does its work once."""

from contextlib import suppress

from feed_server.app.core import Core
from feed_server.workers.archiver import POLL_SECONDS, Archiver
from feed_storage.activity.contract import Trimmed
from feed_storage.archive.events import SCHEMA, gathered, ints, of_batch
from feed_storage.archive.layout import WRITTEN_AT_ONCE
from feed_storage.archive.writing import ArchiveWriter

_TIDY_SECONDS = 4


def open_archive_writer(core: Core) -> ArchiveWriter:
    return ArchiveWriter(core.store, core.history.catalogs, core.clock)


def start_archiving(core: Core) -> None:
    archiver = Archiver(core.activity, open_archive_writer(core), core.settings.history_retention_days)
    core.problem_sources.append(archiver.problems)
    core.tasks.repeat(archiver.step, POLL_SECONDS)
    core.tasks.repeat(archiver.tidy, _TIDY_SECONDS)


async def archive_log(core: Core) -> None:
    """Archives all that the log has now, for a command that can't count on a worker. One may be running."""
    log, writer = core.activity, open_archive_writer(core)
    await log.settle()
    ends = await log.ends()
    for partition, start in (await core.history.unarchived_from(ends)).items():
        # If the log is trimmed meanwhile, a worker is archiving it.
        with suppress(Trimmed):
            batches = log.read_range({partition: start}, {partition: ends[partition]})
            async for events in gathered((of_batch(batch) async for batch in batches), WRITTEN_AT_ONCE):
                await writer.append(partition, events, int(ints(events, "offset").max()) + 1)
            # The last offsets hold no event, but once they have expired they would be taken for lost ones.
            if start < ends[partition]:
                await writer.append(partition, SCHEMA.empty_table(), ends[partition])
