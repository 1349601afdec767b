"""Impressions recorded and folded for each CPU second, against the last release, on SQLite.

Each side is one `homefeed serve` with its Redis, on the same 100,000 posts by 10,000 authors. 2,000 viewers are
offered 20,000 impressions a second between them. Both processes are charged, with nothing taken off for idling, until
every impression is in the posts' stored rows. Ours are charged until trends and the archive have them too. Ours get
400,000, a little less than they gather between two writes of the rows. The release writes rows at once, and gets
60,000. On both sides the caches begin as serving those pages would have left them.

Inferred impressions are handed to the server without their pages. Then as many reported ones, each with an event ID,
come by `RecordEvents`, 25 pages to a call.
"""

import asyncio
import shutil
import signal
import struct
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import apsw
import grpc
import numpy as np

from benchmarks import released
from benchmarks.audience import PAGE, Audience
from benchmarks.costs import cpu_seconds, family
from benchmarks.lab import Lab, core_on
from benchmarks.parts import Server, archive_all, archiver_of, psutil
from benchmarks.results import Line, Result, require
from benchmarks.stock import inferring
from feature_store.online.rows import STAMP_BYTES
from feed_server.app.workers import catch_up
from feed_storage.activity.sqlite import SqliteLog
from feed_storage.records.clock import system_clock
from feed_storage.records.ids import Ints
from feed_storage.store.sqlite import FILE_NAME, SqliteStore
from homefeed.v1 import feed_pb2 as pb

_PAGES_A_SECOND, _PAGES_IN_A_CALL = 1000, 25
_TARGET = 10
_PATIENCE_SECONDS = 300
_RECORD_EVENTS = "/homefeed.v1.FeedService/RecordEvents"
_POST_ROWS = (
    "SELECT row FROM feature_rows WHERE key > CAST('post_stats:' AS BLOB) AND key < CAST('post_stats;' AS BLOB)"
)


def measure(lab: Lab) -> Result:
    lines, figures = [], {}
    sides = [side(lab, is_release) for is_release in (False, True)]
    for kind, ours, theirs in zip(("inferred from paging", "sent by RecordEvents"), *sides, strict=True):
        figures[kind] = [ours, theirs]
        what, ratio = f"Impressions {kind}, recorded and folded", ours / theirs
        measured, target = f"{ratio:.2f}× as many", f"{_TARGET}×"
        lines.append(
            Line(what, released.COMMIT, ours, theirs, "a CPU second", ratio, measured, target, ratio >= _TARGET)
        )
    return Result(lines, figures=figures)


def side(lab: Lab, is_release: bool) -> list[float]:
    """Impressions for each CPU second: inferred, and then reported."""
    audience = lab.scale.pick(Audience(10_000, 100_000, 2000), Audience(20, 200, 5))
    post_ids, viewer_numbers = lab.once("audience", lambda folder: _build(lab, audience, folder))
    viewers, posts = audience.pages(lab.scale.pick(_PAGES_A_SECOND * (3 if is_release else 20), 50))
    built, folder = lab.kept / "audience" / ("released" if is_release else "ours"), lab.folder()
    data_dir = Path(shutil.copytree(built, folder / "data", ignore=shutil.ignore_patterns("*.sock")))
    # Room for every post, so that neither side reads one twice. Warming goes by the hour, not by impressions.
    server, file = Server(data_dir, mirror_mb=512, warm_feeds_per_hour=0), folder / "pages.npy"
    np.save(file, np.column_stack([viewer_numbers[viewers], post_ids[posts]]))
    server.program = _program(lab, is_release, INFERRED_PAGES=f"{file}:{_PAGES_A_SECOND}")

    async def infer() -> None:
        server.process.send_signal(signal.SIGUSR1)
        await asyncio.sleep(len(viewers) / _PAGES_A_SECOND)

    async def run() -> list[float]:
        await _until(file.with_suffix(".ready").exists)
        calls = _calls(audience, viewers, post_ids[posts])
        await _introduce(server.address, audience.viewer_names())
        # Not the child that registers the views with Feast, once.
        pid, *children = family(server.process.pid)
        charged = (pid, *(child for child in children if "redis" in psutil.Process(child).name()))
        rates: list[float] = []
        for offer in (infer, partial(_report, server.address, calls)):
            before = cpu_seconds(charged)
            await offer()
            await _caught_up(data_dir, posts.size * (len(rates) + 1), is_release)
            rates.append(posts.size / (cpu_seconds(charged) - before))
        return rates

    with server:
        return lab.run(run())


def _program(lab: Lab, is_release: bool, **variables: str) -> tuple[str, ...]:
    variables |= released.environment(lab) if is_release else {"PYTHONSAFEPATH": "1"}
    return ("env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, inferring.__file__)


def _build(lab: Lab, audience: Audience, folder: Path) -> tuple[Ints, Ints]:
    """The release imports the posts, and ours upgrades a copy. Returns the posts' IDs and the viewers' numbers."""
    command = [*_program(lab, is_release=True), "import", "--posts", str(audience.write_posts(folder / "posts.csv"))]
    subprocess.run(command, env=Server(folder / "released").env, stdout=subprocess.DEVNULL, check=True)
    shutil.copytree(folder / "released", folder / "ours", ignore=shutil.ignore_patterns("*.sock"))

    async def upgrade() -> tuple[Ints, Ints]:
        async with core_on(folder / "ours") as core:
            await catch_up(core)
            # Otherwise the server would archive the posts while it is measured.
            await archive_all(core.history, archiver_of(core.history, core.clock))
            ids = await core.store.posts.by_external_id(posts := audience.post_names())
            numbers = await core.store.accounts.numbers(viewers := audience.viewer_names())
        return np.array([ids[name] for name in posts]), np.array([numbers[name] for name in viewers])

    return lab.run(upgrade())


def _calls(audience: Audience, viewers: Ints, posts: Ints) -> list[bytes]:
    names = audience.viewer_names()
    events = [
        pb.Event(
            event_id=f"{page}-{post}",
            viewer_id=names[viewer],
            post_id=post,
            action=pb.ACTION_IMPRESSION,
            request_id=f"request-{page}",
        )
        for page, (viewer, shown) in enumerate(zip(viewers.tolist(), posts.tolist(), strict=True))
        for post in shown
    ]
    size = _PAGES_IN_A_CALL * PAGE
    requests = (pb.RecordEventsRequest(events=events[start : start + size]) for start in range(0, len(events), size))
    return [request.SerializeToString() for request in requests]


async def _introduce(address: str, viewers: list[str]) -> None:
    """Has the server look the viewers up, as their pages would have. The events name no post, and are refused."""
    events = [pb.Event(viewer_id=viewer, post_id=1, action=pb.ACTION_IMPRESSION) for viewer in viewers]
    async with grpc.aio.insecure_channel(address) as channel:
        record: Any = channel.unary_unary(_RECORD_EVENTS)
        for start in range(0, len(events), _PAGES_IN_A_CALL):
            await record(pb.RecordEventsRequest(events=events[start : start + _PAGES_IN_A_CALL]).SerializeToString())


async def _report(address: str, calls: list[bytes]) -> None:
    async with grpc.aio.insecure_channel(address) as channel:
        record: Any = channel.unary_unary(_RECORD_EVENTS)
        began = monotonic()
        for number, call in enumerate(calls):
            await asyncio.sleep(began + number * _PAGES_IN_A_CALL / _PAGES_A_SECOND - monotonic())
            require(not pb.RecordEventsResponse.FromString(await record(call)).refused, "some events were refused")


async def _caught_up(data_dir: Path, impressions: int, is_release: bool) -> None:
    def folded() -> float:
        with closing(apsw.Connection(str(data_dir / FILE_NAME), apsw.SQLITE_OPEN_READONLY)) as db:
            return sum(struct.unpack_from("<d", row, STAMP_BYTES)[0] for (row,) in db.execute(_POST_ROWS))

    await _until(lambda: folded() >= impressions)
    require(folded() == impressions, "some impressions counted twice")
    if not is_release:
        with closing(SqliteStore(data_dir)) as store:
            log, end = SqliteLog(store.database, system_clock), monotonic() + _PATIENCE_SECONDS
            while any(lag.records for lag in (await log.lags()).values()):
                require(monotonic() < end, "the workers did not catch up")
                await asyncio.sleep(0.5)


async def _until(holds: Callable[[], bool]) -> None:
    end = monotonic() + _PATIENCE_SECONDS
    while not holds():
        require(monotonic() < end, "the server did not catch up")
        await asyncio.sleep(1)
