"""Starts the archiver."""

from feed_server.app.core import Core
from feed_server.workers.archiver import POLL_SECONDS, Archiver
from feed_storage.archive.writing import ArchiveWriter

_TIDY_SECONDS = 4


def open_archive_writer(core: Core) -> ArchiveWriter:
    return ArchiveWriter(core.store, core.history.catalogs, core.clock)


def start_archiving(core: Core) -> None:
    archiver = Archiver(core.activity, open_archive_writer(core), core.settings.history_retention_days)
    core.problem_sources.append(archiver.problems)
    core.tasks.repeat(archiver.step, POLL_SECONDS)
    core.tasks.repeat(archiver.tidy, _TIDY_SECONDS)
