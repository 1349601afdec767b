"""A ranked first page of each other kind of feed, against one of home, on one server.

The network is a copy of the large one. One of its posts in a hundred is given a rare language, and another a field's
rare value. Each side has served its viewers once before, nothing is written meanwhile, and the sides take turns. The
tag's million older entries are written straight into its post list, and no page reaches them.
"""

import asyncio
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from benchmarks.costs import Side, calling, compare
from benchmarks.lab import Lab, core_on
from benchmarks.networks import viewers
from benchmarks.pages import AT_ONCE, Pages, failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, within
from feed_server.app.ranking import open_feed_admin
from feed_server.limits import DEFAULT_PAGE
from feed_server.workers.list_keeper import ListKeeper
from feed_storage.records.changes import Change, Stale
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import PUBLIC_POSTS, list_number, tag_list
from feed_storage.store.imports import HistoryBatch
from feed_storage.store.sqlite import FILE_NAME
from feed_tools.simulation.topics import TOPICS

_MOST = 1.3
_RARE_LANGUAGE, _LARGE_TAG = "cy", TOPICS[1].tag
_FILE = 'name = "{}"\nsources = ["followed", "popular"]\nfields.kind = "category"\n{}'
_FILES = (
    _FILE.format("declared", 'where.language = ["en"]\n[[boost]]\nwhere.kind = ["rare"]\nfactor = 2'),
    _FILE.format("rare", 'where.kind = ["rare"]'),
)
_HOME, _MUTING = "home", "home with 200 muted words"
_REQUESTS: dict[str, dict[str, Any]] = {
    _HOME: {},
    "`for_you`": {"feed": "for_you"},
    "`tag`": {"feed": "tag", "tags": [TOPICS[0].tag]},
    "a declared feed": {"feed": "declared"},
    _MUTING: {},
    "a tag with a million posts": {"feed": "tag", "tags": [_LARGE_TAG]},
    "`for_you` in a language of 1 post in 100": {"feed": "for_you", "languages": [_RARE_LANGUAGE]},
    "a condition that 1 post in 100 meets": {"feed": "rare"},
}
_VIEWERS_OF_EACH = 50
_ROUNDS = 3


def measure(lab: Lab) -> Result:
    data_dir = lab.copy_of_large()
    lab.run(_prepare(data_dir, one_in=lab.scale.pick(100, 8)))
    _lengthen_list(data_dir, lab.scale.pick(1_000_000, 1000))
    with lab.server(data_dir) as server:
        return lab.run(_measure(lab, server))


async def _prepare(data_dir: Path, one_in: int) -> None:
    async with core_on(data_dir) as core:
        store = core.store
        entries = await store.post_lists.newest([PUBLIC_POSTS], MAX_ID, 10**6)
        batch = HistoryBatch()
        for start, edit in enumerate(({"language": _RARE_LANGUAGE}, {"attributes": json.dumps({"kind": "rare"})})):
            posts = await store.posts.get(entries.id[start::one_in].tolist())
            batch.edited += [(post, structs.replace(post, **edit)) for post in posts.values()]
        stale = Stale(posts=[post.id for post, _ in batch.edited])
        await core.committer.commit(stale, lambda change: store.imports.add_history(batch, Change(change, stale)))
        for text in _FILES:
            await open_feed_admin(core).apply(text)
        keeper = ListKeeper(store, core.clock)
        while await keeper.step():
            pass


def _lengthen_list(data_dir: Path, count: int) -> None:
    counting = "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT ?)"
    with closing(sqlite3.connect(data_dir / FILE_NAME)) as db, db:
        insert = f"INSERT INTO post_lists {counting} SELECT ?, id, 1, 0 FROM ids"
        db.execute(insert, (count, list_number(tag_list(_LARGE_TAG))))


async def _measure(lab: Lab, server: Server) -> Result:
    everyone, seconds = viewers(lab.scale.large), lab.scale.pick(1, 0.3)
    each = min(_VIEWERS_OF_EACH, len(everyone) // 2)
    muting, others = everyone[:each], everyone[each : 2 * each]
    async with pages_of(server) as pages:
        for viewer in muting:
            await asyncio.gather(*(pages.client.mute_word(viewer, f"word{number}") for number in range(200)))
        sides: dict[str, Side] = {}
        for name, asked in _REQUESTS.items():
            readers = muting if name == _MUTING else others
            for viewer in readers:
                await pages.client.feed_page(viewer, **asked)
            page = partial(_page, pages, readers, asked, lab.scale.pick(DEFAULT_PAGE, 1))
            sides[name] = replace(pages.first_pages(readers, seconds), run=calling(page, seconds, AT_ONCE))
        costs = await compare(sides, lab.scale.pick(_ROUNDS, 1))
    lines = [
        within(f"A first page of {name}", "One of home", costs[name], costs[_HOME], "ms CPU", _MOST)
        for name in sides
        if name != _HOME
    ]
    text = f"{pages.served:,} pages for {each} viewers of each feed, among {lab.scale.large.posts:,} posts."
    return Result(lines, text, {"rounds": costs.rounds}, failure(pages))


async def _page(pages: Pages, readers: Sequence[str], asked: dict[str, Any], fewest: int, number: int) -> None:
    if len((await pages.get(readers[number % len(readers)], **asked)).items) < fewest:
        pages.faults["not full"] += 1
