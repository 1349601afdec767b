"""Reads every file to its end and finds every bad row, before anything is written to the store."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from feed_server.limits import THREAD_DEPTH
from feed_server.transfer.files import ImportFile, Row
from feed_server.transfer.report import BadRow, Outcome, Progress, Report
from feed_server.transfer.rows import KINDS, Rules, Values, parse_row
from feed_server.transfer.stage import Stage
from feed_storage.errors import Invalid
from feed_storage.truth.contract import Posts

BAD_ROWS_NAMED = 20
_BATCH = 2000
_MISSING = "no post '%s' is in the store or on a good row of the posts file"
_NAMED_POSTS = (
    "SELECT post FROM posts UNION SELECT target FROM posts WHERE target NOT NULL UNION SELECT post FROM events"
)


async def check(paths: Mapping[str, Path], rules: Rules, stage: Stage, posts: Posts, progress: Progress) -> Report:
    """Leaves the good rows on the stage."""
    report = Report()
    files = {
        name: ImportFile(paths[name], kind.required, kind.optional) for name, kind in KINDS.items() if name in paths
    }
    for name, file in files.items():
        report.rows[name] = await _read(name, file, rules, stage, progress)
        if file.ignored_columns:
            report.ignored_columns[name] = file.ignored_columns
    await _look_up_posts(stage, posts, progress)
    await stage.run("references.sql", thread_depth=THREAD_DEPTH, missing=_MISSING)
    for name, count in await stage.rows("SELECT kind, count(*) FROM faults GROUP BY kind"):
        report.outcomes[name][Outcome.BAD] = count
    first = "SELECT kind, line, cause FROM faults ORDER BY round, kind, line LIMIT ?"
    for name, line, cause in await stage.rows(first, BAD_ROWS_NAMED):
        report.first_bad_rows.append(BadRow(str(files[name].path), line, cause, files[name].unit))
    return report


async def _read(name: str, file: ImportFile, rules: Rules, stage: Stage, progress: Progress) -> int:
    count = 0
    rows = file.rows()
    while True:
        good, faults = await asyncio.to_thread(_parse, name, islice(rows, _BATCH), rules)
        if not good and not faults:
            return count
        await stage.add(name, good)
        await stage.add("faults", faults)
        count += len(good) + len(faults)
        progress(f"Checking {name}", count, None)


def _parse(name: str, rows: Iterator[Row], rules: Rules) -> tuple[list[Values], list[Values]]:
    good: list[Values] = []
    faults: list[Values] = []
    for line, cells in rows:
        try:
            if isinstance(cells, Invalid):
                raise cells
            good.append((line, *parse_row(KINDS[name], cells, rules)))
        except Invalid as fault:
            faults.append((0, name, line, str(fault)))
    return good, faults


async def _look_up_posts(stage: Stage, posts: Posts, progress: Progress) -> None:
    count = 0
    async for batch in stage.batches(_NAMED_POSTS, _BATCH):
        ids = await posts.by_external_id([external_id for (external_id,) in batch])
        found = (await posts.get(ids.values())).values()
        originals = await posts.get({post.original for post in found if post.original})
        rows = [(post.external_id, post.author_id, len(originals.get(post.original, post).ancestors)) for post in found]
        await stage.add("stored", rows)
        count += len(batch)
        progress("Checking references", count, None)
