"""The history of a store that a test has opened by itself, and generated events to fill it."""

import numpy as np

from feed_server.workers.archiver import Archiver
from feed_storage.activity.contract import ARCHIVE
from feed_storage.activity.opening import open_log
from feed_storage.archive.history import open_history
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.records.activity import CLICK, Activity, dated_key
from tests.waiting import eventually


def sqlite_history(store, blobs):
    return open_history(store, open_log(store), blobs)


def archiver_of(history, clock, **options):
    return Archiver(history.log, ArchiveWriter(history.store, history.catalogs, clock), **options)


async def archive_all(history, *archivers, ignoring=()):
    """Has them archive all of the log, without waiting for more."""
    ends = await history.log.ends()

    async def is_archived():
        for archiver in archivers:
            while await archiver.step(at_once=True):
                pass
        committed = await history.log.committed(ARCHIVE)
        return all(committed.get(partition, 0) >= end for partition, end in ends.items())

    await eventually(is_archived, ignoring)


def clicks(times, seed=0, actors=range(1, 9)):
    """Generated: one for each time, each with a post of its own."""
    random = np.random.default_rng(seed)
    drawn = zip(
        times, random.choice(actors, len(times)).tolist(), random.integers(1, 2**60, len(times)).tolist(), strict=True
    )
    return [
        Activity(dated_key(int(time), post), int(time), actor, CLICK, post, 7, post - post % 2, post % 2, 5, "é")
        for time, actor, post in drawn
    ]
