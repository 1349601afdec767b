"""A generated history of any length, written straight into the archive and the training log.

Its viewers and posts grow with it: there is a viewer for every 200 impressions, and a post for every 100.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.lab import core_on
from feed_server.app.core import Core
from feed_storage.archive.events import SCHEMA
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.blobs.event_log import EventLog
from feed_storage.records.activity import CLICK, IMPRESSION, LIKE, POST
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import DAY, SECOND
from feed_storage.records.ids import EPOCH, TIME_SHIFT, Ints, id_at, time_of
from feed_storage.records.posts import Post
from feed_storage.store.imports import HistoryBatch
from ranker.served_log import PAGES, RANKED

PAGE = 20
_START = 1_700_000_000_000 // DAY * DAY
_DAYS = 100
_RATES = {CLICK: 0.05, LIKE: 0.005}
_WITH_FOLLOWS, _FOLLOWS = 50, 100


async def write_history(data_dir: Path, impressions: int) -> None:
    random = np.random.default_rng(1)
    async with core_on(data_dir) as core:
        accounts = await core.store.accounts.intern([f"viewer-{n}" for n in range(impressions // 200)])
        names, viewers = {number: name for name, number in accounts.items()}, np.array(sorted(accounts.values()))
        created = np.linspace(_START - DAY, _START + _DAYS * DAY, impressions // 100, dtype=np.int64)
        ids, authors = (created - EPOCH) << TIME_SHIFT, random.choice(viewers[::10], len(created))
        for start in range(0, len(ids), 10_000):
            some = zip(ids[start : start + 10_000].tolist(), authors[start : start + 10_000].tolist(), strict=True)
            posts = [Post(post, author, names[author], text="Generated") for post, author in some]
            await core.store.imports.add_history(HistoryBatch(added=posts), Change(posts[0].id, Stale()))
        for viewer in viewers[::_WITH_FOLLOWS].tolist():
            followed = set(random.choice(authors, _FOLLOWS).tolist()) - {viewer}
            await core.store.ties.follow(viewer, followed, Change(id_at(_START - 2 * DAY + viewer), Stale()))

        writer = ArchiveWriter(core.store, core.history.catalogs, core.clock)
        await writer.add_restored(0, _events(POST, time_of(ids), authors, ids, authors))
        appeal, pages = random.lognormal(-0.3, 0.8, len(ids)), impressions // PAGE // _DAYS
        for day in range(_START, _START + _DAYS * DAY, DAY):
            times = np.repeat(np.sort(day + random.choice(DAY, pages, replace=False)), PAGE)
            actors = np.repeat(random.choice(viewers, pages), PAGE)
            # Most are of the last day or two.
            back = random.geometric(_DAYS / len(ids), (pages, PAGE)).cumsum(axis=1).reshape(-1) // PAGE
            shown = np.maximum(created.searchsorted(times) - 1 - back, 0)
            seen = _events(IMPRESSION, times, actors, ids[shown], authors[shown])
            done = [
                _events(action, times + 10 * SECOND, actors, ids[shown], authors[shown]).filter(
                    random.random(len(shown)) < rate * appeal[shown]
                )
                for action, rate in _RATES.items()
            ]
            await writer.add_restored(0, pa.concat_tables([seen, *done]))
            await _log(core, seen.filter(times % 2 == 0), day + DAY)


def _events(action: str, times: Ints, actors: Ints, posts: Ints, authors: Ints) -> pa.Table:
    count = len(times)
    columns = dict.fromkeys(("partition", "parent_author", "dwell_ms"), np.zeros(count, np.int64))
    # Events that were never in the log have negative offsets.
    columns |= {"time": times, "offset": np.full(count, -1), "actor": actors, "post": posts, "author": authors}
    texts = {"action": pa.repeat(action, count), "request_id": pa.repeat("", count)}
    return pa.table({**columns, **texts, "root": posts, "key": pa.nulls(count, pa.binary())}, SCHEMA)


async def _log(core: Core, seen: pa.Table, now: int) -> None:
    """Logs each of these pages as a session of its own, ranked by a model that read one feature."""
    count, times = len(seen), seen["time"].to_numpy()
    both = {"session": times, "viewer": seen["actor"], "time": times, "post": seen["post"]}
    pages = {"request_id": seen["time"].cast(pa.string()), "position": np.arange(count) % PAGE}
    ranked = {
        "context": pa.repeat('{"device":"phone"}', count),
        "features_missing": np.zeros(count, np.bool_),
        "request__post_age_seconds": ((times - time_of(seen["post"].to_numpy())) / SECOND).astype(np.float32),
    }
    await EventLog(core.blobs, PAGES).append(pa.table(both | pages), now)
    await EventLog(core.blobs, RANKED).append(pa.table(both | ranked), now)
