"""The disk that a page's 20 impressions keep, in the store and the archive together, without the training log.

200 viewers read 11 pages a second between them, among 100,000 posts of three days by 10,000 authors. A quarter of the
posts are replies. Half of the impressions go to posts drawn evenly, and half by a power law. Reported impressions each
have an event ID and a time of their own, seconds apart, and their page's request ID.

The records go to the log as a server's do, and the archiver takes them as a worker's does. The figure is the growth of
SQLite's used pages and the archive's files over 20,000 pages, two days later, when the store has forgotten their keys.
The store also lists each viewer's last 2,000 posts, so it is taken both while those lists grow and once they are full.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from benchmarks.lab import Lab
from benchmarks.results import Result, require, within
from feed_server.workers.archiver import HELD, Archiver
from feed_storage.activity.contract import ARCHIVE, GROUPS
from feed_storage.activity.sqlite import SqliteLog
from feed_storage.archive.catalog import PREFIX
from feed_storage.archive.history import HistoryReader, open_history
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.blobs import FileBlobs
from feed_storage.records.activity import SEEN_POSTS
from feed_storage.records.clock import DAY, SECOND, system_clock
from feed_storage.records.ids import EPOCH, SEQUENCE_BITS, TIME_SHIFT, Ints
from feed_storage.records.impressions import SHORT_KEY_BYTES, Impressions
from feed_storage.store.sqlite import SqliteStore

_PAGE, _TARGET = 20, 300
_POSTS, _AUTHORS, _SERVERS = 100_000, 10_000, 8
_PAGES_WHILE_HELD = 500
_USED = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


@dataclass
class _Clock:
    now: int

    def __call__(self) -> int:
        return self.now


def measure(lab: Lab) -> Result:
    lines, figures = [], {}
    for kind in ("inferred", "reported"):
        growing, _, full = figures[kind] = lab.run(_measure(lab, is_reported=kind == "reported"))
        for when, size in (("", full), (", in a viewer's first 100 pages", growing)):
            lines.append(
                within(f"Disk kept for a page of {kind} impressions{when}", "The target", size, _TARGET, "bytes", 1)
            )
    return Result(lines, figures=figures)


async def _measure(lab: Lab, is_reported: bool) -> list[float]:
    """The bytes for each page, in three spells. Each would fill the viewers' lists."""
    folder, clock, random = lab.folder(), _Clock(system_clock()), np.random.default_rng(1)
    viewers = random.integers(1, _AUTHORS, lab.scale.pick(200, 5))
    pages = len(viewers) * SEEN_POSTS // _PAGE
    with closing(SqliteStore(folder, clock)) as store:
        history = open_history(store, SqliteLog(store.database, clock), FileBlobs(folder))
        archiver = Archiver(history.log, ArchiveWriter(store, history.catalogs, clock))
        sizes = [await _settled_size(store, history, archiver, clock)]
        for _ in range(3):
            posts = _posts(random, clock.now)
            for _ in range(pages // _PAGES_WHILE_HELD):
                times = clock.now + np.sort(random.integers(0, HELD, _PAGES_WHILE_HELD))
                clock.now += HELD
                records = [_page(random, int(random.choice(viewers)), posts, time, is_reported) for time in times]
                await (store.actions.record(records, None) if is_reported else history.log.append(records))
                while await archiver.step(at_once=True) or await archiver.tidy():
                    pass
            sizes.append(await _settled_size(store, history, archiver, clock))
        kept = sum([len(events) async for events in history.scan(columns=["time"])])
        require(kept == 3 * pages * _PAGE, "the history lacks some impressions")
        await history.log.close()
    return [float(each) for each in np.diff(sizes) / pages]


def _posts(random: np.random.Generator, now: int) -> Ints:
    """A row of `SHOWN_POST` for each."""
    ids = (now - EPOCH - random.integers(0, 3 * DAY, _POSTS)) << TIME_SHIFT
    ids |= random.integers(0, _SERVERS, _POSTS) << SEQUENCE_BITS
    authors, parents = random.integers(1, _AUTHORS, _POSTS), random.integers(0, _POSTS, _POSTS)
    is_reply = random.random(_POSTS) < 0.25
    return np.column_stack([ids, authors, np.where(is_reply, ids[parents], ids), is_reply * authors[parents]])


def _page(random: np.random.Generator, viewer: int, posts: Ints, time: int, is_reported: bool) -> Impressions:
    popular = (_POSTS ** random.random(_PAGE)).astype(np.int64)
    shown = posts[np.where(random.random(_PAGE) < 0.5, popular, random.integers(0, _POSTS, _PAGE))].tobytes()
    if not is_reported:
        return Impressions(random.bytes(16), viewer, shown, np.full(_PAGE, time).tobytes())
    times = time - random.integers(0, 3 * SECOND, _PAGE).cumsum()[::-1]
    request_id, event_ids = random.bytes(12).hex(), random.bytes(_PAGE * SHORT_KEY_BYTES)
    return Impressions(random.bytes(16), viewer, shown, times.tobytes(), request_id, event_ids)


async def _settled_size(store: SqliteStore, history: HistoryReader, archiver: Archiver, clock: _Clock) -> int:
    clock.now += 2 * DAY
    for consumer in map(history.log.consumer, set(GROUPS) - {ARCHIVE}):
        await consumer.read(1)
        await consumer.commit(await history.log.ends())
        await consumer.close()
    while await history.log.trim() or await archiver.tidy():
        pass
    [(used,)] = await store.database.rows(_USED)
    return int(used) + await history.catalogs.blobs.total_size(PREFIX)
