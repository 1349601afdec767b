"""Reads every file to its end and finds every bad row, before anything is written to the store."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from feed_server.limits import THREAD_DEPTH
from feed_storage.errors import Invalid
from feed_storage.records.profiles import Kind
from feed_storage.store.contract import Posts, Store
from feed_tools.importing.cells import PLACEHOLDERS, Cells
from feed_tools.importing.files import TextRow, check_mapped, open_file
from feed_tools.importing.formats.table import column_name
from feed_tools.importing.options import FileOptions, ReadingOptions
from feed_tools.importing.report import BadRow, Outcome, Progress, Report
from feed_tools.importing.rows import KINDS, FileKind, Rules, Values
from feed_tools.importing.stage import Stage

BAD_ROWS_NAMED = 20
_IGNORED_COLUMNS_NAMED = 50
_BATCH = 2000
_MISSING = "no post '%s' is in the store or on a good row of the posts file"
_NAMED_POSTS = (
    "SELECT post FROM posts UNION SELECT target FROM posts WHERE target NOT NULL UNION SELECT post FROM events"
)


@dataclass
class _Batch:
    """Rows for the stage's tables."""

    good: list[Values] = field(default_factory=list)
    faults: list[Values] = field(default_factory=list)
    refused: list[Values] = field(default_factory=list)
    undone: int = 0

    def __len__(self) -> int:
        return len(self.good) + len(self.faults) + self.undone


@dataclass
class _Reading:
    rules: Rules
    stage: Stage
    progress: Progress
    report: Report = field(default_factory=Report)
    # By kind of file, what its rows are counted in.
    units: dict[str, str] = field(default_factory=dict)
    # The `--column` options that a file has had a use for.
    used: set[str] = field(default_factory=set)
    # By name, the kinds of file in which a column such as `status` was ignored.
    overruled: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    async def read(self, name: str, path: Path, options: FileOptions) -> None:
        report, count = self.report, 0
        async with open_file(path, KINDS[name].schema, options) as file:
            rows, cells = file.rows(), Cells(file)
            while batch := await asyncio.to_thread(_parse, KINDS[name], islice(rows, _BATCH), cells, self.rules):
                for table, values in ((name, batch.good), ("faults", batch.faults), ("refused", batch.refused)):
                    await self.stage.add(table, values)
                report.outcomes[name][Outcome.UNDONE] += batch.undone
                count += len(batch)
                self.progress(f"Checking {name}", count, None)
        report.rows[name], self.units[name] = count, file.table.unit
        self.used |= file.used_options
        for ignored in file.layout.overruled:
            self.overruled[ignored].append(name)
        if file.layout.ignored:
            report.ignored_columns[name] = list(dict.fromkeys(file.layout.ignored))[:_IGNORED_COLUMNS_NAMED]
        if hiding := {column.name: column.rows_affected for column in file.layout.states if column.rows_affected}:
            report.hiding_columns[name] = hiding


async def check(
    paths: Mapping[str, Path], options: ReadingOptions, rules: Rules, stage: Stage, store: Store, progress: Progress
) -> Report:
    """Leaves the good rows on the stage."""
    reading = _Reading(rules, stage, progress)
    files = {name: options.for_file(name, KINDS, is_only_file=len(paths) == 1) for name in KINDS if name in paths}
    for name, file_options in files.items():
        await reading.read(name, paths[name], file_options)
    check_mapped(options, reading.used)
    _check_ignored(options, reading.overruled)
    await _look_up_posts(stage, store.posts, progress)
    await stage.run("placeholders.sql", placeholders=json.dumps(PLACEHOLDERS), places=await _stored_places(store))
    await stage.run("references.sql", thread_depth=THREAD_DEPTH, missing=_MISSING)
    report = reading.report
    for name, count in await stage.rows("SELECT kind, count(*) FROM faults GROUP BY kind"):
        report.outcomes[name][Outcome.BAD] = count
    first = "SELECT kind, line, cause FROM faults ORDER BY round, kind, line LIMIT ?"
    for name, line, cause in await stage.rows(first, BAD_ROWS_NAMED):
        report.first_bad_rows.append(BadRow(str(paths[name]), line, cause, reading.units[name]))
    return report


def _check_ignored(options: ReadingOptions, overruled: Mapping[str, list[str]]) -> None:
    """Ignoring the `status` of posts must not also make every pending follow a live one."""
    for typed in options.ignore_column:
        if len(kinds := overruled.get(column_name(typed), [])) > 1:
            advice = f"say which are meant, as in --ignore-column {kinds[0]}:{typed}"
            raise Invalid(f"--ignore-column {typed}: could hide posts in the {' and '.join(kinds)} files; {advice}")


def _parse(kind: FileKind, rows: Iterator[TextRow], cells: Cells, rules: Rules) -> _Batch:
    batch = _Batch()
    for line, row in rows:
        try:
            cells.move_to(row)
            if values := kind.parse(cells, rules):
                batch.good.append((line, *values))
            else:
                batch.undone += 1
        except Invalid as fault:
            batch.faults.append((0, kind.schema.kind, line, str(fault)))
            if kind.schema.kind == "accounts" and isinstance(row, Invalid):
                raise Invalid(f"line {line}: {fault}. It can't be skipped, as its account may be private") from None
            if kind.key:
                with suppress(Invalid):
                    batch.refused.append((kind.schema.kind, cells.id(kind.key)))
    return batch


async def _stored_places(store: Store) -> str:
    """Those of the placeholders that are the ID of a page or group, as JSON."""
    numbers = await store.accounts.numbers(PLACEHOLDERS)
    profiles = await store.profiles.get(numbers.values())
    places = {number for number, profile in profiles.items() if profile.kind is not Kind.PERSON}
    return json.dumps([name for name, number in numbers.items() if number in places])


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
