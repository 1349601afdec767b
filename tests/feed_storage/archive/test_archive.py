"""Each event is in the history once, wherever it is kept and whatever happens to the archivers."""

import asyncio
import random
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count
from operator import attrgetter
from pathlib import Path

import duckdb
import numpy as np
import pytest

from feed_server.app.core import open_blobs
from feed_server.app.settings import Settings
from feed_server.workers.archiver import HELD
from feed_storage.activity.contract import ARCHIVE, GROUPS
from feed_storage.activity.opening import open_log
from feed_storage.archive import layout, parquet
from feed_storage.archive.catalog import Catalogs
from feed_storage.archive.events import as_activity, of_activity
from feed_storage.archive.history import HistoryReader
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.blobs import FileBlobs
from feed_storage.errors import Unavailable
from feed_storage.records.activity import IMPRESSION, Activity, dated_key
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import DAY, HOUR
from feed_storage.records.impressions import Impressions
from feed_storage.store.erasures import ErasureRecords
from tests.archives import archive_all, archiver_of, clicks
from tests.in_process import MovableClock, held, replaced

NOW = 20_000 * DAY + 12 * HOUR


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_ROWS", 16)
    monkeypatch.setattr(layout, "DAY_ROWS", 30)


@pytest.fixture
def clock():
    return MovableClock(frozen=NOW)


@pytest.fixture
async def history(store, tmp_path, clock):
    log = open_log(store, clock)
    yield HistoryReader(store, log, Catalogs(store.documents, FileBlobs(tmp_path)))
    await log.close()


@pytest.fixture
def writer(history, clock):
    return ArchiveWriter(history.store, history.catalogs, clock)


def by_time(events):
    return sorted(events, key=attrgetter("time"))


def scattered(size, seed):
    """Out of order, over five days, with many in one millisecond."""
    return clicks(NOW - np.random.default_rng(seed).integers(0, 20, size) * 6 * HOUR, seed)


async def trim(history):
    for consumer in map(history.log.consumer, set(GROUPS) - {ARCHIVE}):
        await consumer.read(1)
        await consumer.commit(await history.log.ends())
        await consumer.close()
    while await history.log.trim():
        pass


async def tidied(archiver):
    while await archiver.tidy():
        pass


async def files_of(history):
    return [file.key for file in (await history.catalogs.get(0)).files]


def in_duckdb(folder, select):
    with duckdb.connect(config={"autoload_known_extensions": False, "autoinstall_known_extensions": False}) as db:
        return db.execute(f"SELECT {select} FROM read_parquet(?)", [f"{folder}/archive/*/*/*.parquet"]).fetchall()


async def test_the_archive_and_the_log_are_read_as_one_history(history, clock, tmp_path, blob_settings):
    with open_blobs(Settings(data_dir=tmp_path, **blob_settings)) as blobs:
        history = replace(history, catalogs=Catalogs(history.store.documents, blobs))
        archiver, events = archiver_of(history, clock), []
        for seed in range(4):
            await archive_all(history, archiver)
            await trim(history)
            events += (more := scattered(90, seed))
            await history.log.append(more)
        assert await history.all() == by_time(events)

        since, until = NOW - 3 * DAY, NOW - DAY
        found = history.scan(since, until, actors=[2, 3], actions=["click"], columns=["root"])
        wanted = [row.root for row in by_time(events) if since <= row.time < until and row.actor in (2, 3)]
        assert [row["root"] async for batch in found for row in batch.to_pylist()] == wanted != []
        assert [batch async for batch in history.scan(actions=["like"])] == []


async def test_a_page_becomes_a_row_for_each_impression_which_duckdb_reads(history, clock, tmp_path):
    shown = np.array([[30, 3, 30, 0], [10, 1, 9, 4], [20, 2, 20, 0]], "<i8")
    await history.log.append([Impressions(b"page", 5, shown.tobytes(), np.full(3, NOW, "<i8").tobytes(), "request")])
    before = await history.all()
    assert [(row.post, row.author, row.root, row.parent_author) for row in before] == list(map(tuple, shown.tolist()))
    await archive_all(history, archiver_of(history, clock))
    await trim(history)
    assert await history.all() == before
    assert in_duckdb(tmp_path, "time::VARCHAR, actor, action, post, root, request_id, key") == [
        ("2024-10-04 12:00:00", 5, IMPRESSION, post, root, "request", None)
        for post, root in [(30, None), (10, 9), (20, None)]
    ]


async def test_events_are_archived_once_they_have_been_held_long_enough(history, clock):
    archiver = archiver_of(history, clock)
    await history.log.append(clicks([NOW]))
    for _ in range(3):
        await archiver.step()
    assert not await history.has_archived_events()
    clock.frozen += HELD
    await archiver.step()
    assert await history.has_archived_events()
    assert await history.log.committed(ARCHIVE) == await history.log.ends()


async def test_a_scan_is_unmoved_by_archiving_trimming_and_merging_under_it(history, clock):
    archiver, events = archiver_of(history, clock), []
    for seed in range(9):
        await archive_all(history, archiver)
        events += (more := scattered(60, seed))
        await history.log.append(more)
    before, found = await files_of(history), []
    async with history.snapshot() as snapshot:
        async for batch in snapshot.scan():
            found += as_activity(batch)
            await history.log.append(scattered(3, len(found) + 100))
            await archive_all(history, archiver)
            await trim(history)
            await archiver.tidy()
        assert found == by_time(events) == [row async for batch in snapshot.scan() for row in as_activity(batch)]
    assert not set(before) <= set(await files_of(history))
    assert sum([len(batch) async for batch in history.scan(before=snapshot.offsets)]) == len(events)


async def test_a_log_that_is_trimmed_as_a_scan_begins_is_read_from_the_archive(history, clock):
    await history.log.append(events := scattered(20, 0))
    with held(history.catalogs, "of_all") as has_read_catalogs:
        reading = asyncio.create_task(history.all())
        await has_read_catalogs.wait()
        await archive_all(history, archiver_of(history, clock))
        await trim(history)
    assert await reading == by_time(events)


async def test_an_archiver_may_die_before_or_after_any_write(history, clock, tmp_path):
    chance, events, deaths = random.Random(1), [], count()

    def deadly(method):
        async def call(*arguments):
            if chance.random() < 0.04:
                raise asyncio.CancelledError(next(deaths))
            result = await method(*arguments)
            if chance.random() < 0.04:
                raise asyncio.CancelledError(next(deaths))
            return result

        return call

    documents = history.store.documents
    for seed in range(40):
        events += (more := scattered(5, seed))
        await history.log.append(more)
        archiver = archiver_of(replace(history, catalogs=Catalogs(documents, FileBlobs(tmp_path))), clock)
        with (
            replaced(FileBlobs, "put", deadly(FileBlobs.put)),
            replaced(FileBlobs, "delete", deadly(FileBlobs.delete)),
            replaced(documents, "swap", deadly(documents.swap)),
            suppress(asyncio.CancelledError),
        ):
            await archive_all(history, archiver)
            await tidied(archiver)
        await archiver.close()
        await trim(history)
        assert await history.all() == by_time(events)
    await archive_all(history, last := archiver_of(history, clock))
    await tidied(last)
    assert next(deaths) > 10
    assert sorted(in_duckdb(tmp_path, "post")) == sorted((row.post,) for row in events)


async def test_a_writer_that_has_been_overtaken_adds_only_what_is_missing(history, writer, tmp_path):
    events = of_activity(rows := clicks([NOW] * 9))
    await history.catalogs.begin()
    with held(FileBlobs, "put") as has_written:
        slow = asyncio.create_task(writer.append(0, events, 9))
        await has_written.wait()
        fast = asyncio.create_task(writer.append(0, events.slice(0, 4), 4))
    await asyncio.gather(slow, fast, history.catalogs.sweep(0))
    await history.catalogs.sweep(0)
    assert sorted(in_duckdb(tmp_path, "post")) == sorted((row.post,) for row in rows)


async def test_busy_days_get_a_file_each_and_ten_sparse_years_share_one(history, clock):
    archiver = archiver_of(history, clock)
    events = clicks(NOW - DAY * np.arange(9, 3650, 3)) + clicks([NOW - 5 * DAY] * 320 + [NOW] * 8, seed=1)
    for part in range(8):
        await history.log.append(events[part::8])
        await archive_all(history, archiver)
    await tidied(archiver)
    names = sorted(key.split("/")[-1].split(".")[0] for key in await files_of(history))
    assert names == ["2014-10-09_2024-09-25", "2024-09-29", "2024-10-04"]
    assert sorted(row.post for row in await history.all()) == sorted(row.post for row in events)


async def test_only_a_retention_drops_events(history, clock):
    await history.log.append(events := clicks(NOW - DAY * np.arange(400)) + clicks([NOW - 200 * DAY] * 40, seed=1))
    await archive_all(history, keeping := archiver_of(history, clock))
    await tidied(keeping)
    await keeping.close()
    await trim(history)
    assert len(await history.all()) == len(events)
    await archive_all(history, expiring := archiver_of(history, clock, retention_days=30))
    await tidied(expiring)
    assert await history.all() == by_time(events[:31])


async def test_an_erasure_rewrites_only_the_files_of_its_accounts_and_drops_their_late_events(
    history, writer, clock, tmp_path
):
    archiver, others = archiver_of(history, clock), clicks([NOW - 3 * DAY] * 40 + [NOW] * 5, actors=[1, 2])
    await history.log.append(others + clicks([NOW, NOW - 9 * DAY], seed=1, actors=[3, 4]))
    await archive_all(history, archiver)
    before = set(await files_of(history))
    # This one passes the check for deleted accounts, and reaches the catalog after the erasure has ended.
    await history.log.append(clicks([NOW], seed=2, actors=[3]))
    put, is_writing, may_go_on = FileBlobs.put, asyncio.Event(), asyncio.Event()

    async def slow_put(*arguments):
        if not is_writing.is_set():
            is_writing.set()
            await may_go_on.wait()
        await put(*arguments)

    with replaced(FileBlobs, "put", slow_put):
        late = asyncio.create_task(archive_all(history, archiver))
        await is_writing.wait()
        await ErasureRecords(history.store.documents).change_waiting(lambda _: {3: -3, 4: -4})
        await history.store.profiles.update({3: {"deleted": True}, 4: {"deleted": True}}, Change(1, Stale()))
        await writer.begin_erasure(0, 1, [3, 4])
        while await writer.erase_some(0):
            pass
        may_go_on.set()
        await late
    await history.log.append(clicks([NOW], seed=3, actors=[4]))
    assert await history.all() == others
    await archive_all(history, archiver)
    assert sorted(in_duckdb(tmp_path, "post")) == sorted((row.post,) for row in others)
    assert [key.split("/")[-1][:10] for key in before & set(await files_of(history))] == ["2024-10-01"]


async def test_an_import_finds_its_events_even_at_another_time(history, clock):
    def imported(time, placed):
        return Activity(dated_key(time, "import", time), placed, 1, IMPRESSION, 2, 3, 2)

    await history.log.append([imported(NOW - 900 * DAY, NOW - 900 * DAY), imported(NOW + DAY, NOW)])
    await archive_all(history, archiver_of(history, clock))
    await history.log.append([imported(NOW, NOW)])
    async with history.snapshot() as snapshot:
        again = [imported(NOW, NOW), imported(NOW + 1, NOW + 1), imported(NOW + DAY, NOW + DAY)]
        assert await snapshot.unrecorded(again) == again[1:2]
        assert await snapshot.unrecorded([imported(NOW - 900 * DAY, NOW)]) == []


async def test_a_process_with_another_directory_neither_archives_nor_reads_a_part(history, clock, tmp_path):
    elsewhere = replace(history, catalogs=Catalogs(history.store.documents, FileBlobs(tmp_path / "elsewhere")))
    await history.catalogs.begin()
    await history.log.append(events := clicks([NOW]))
    stranger = archiver_of(elsewhere, clock)
    for work in (stranger.step, elsewhere.all):
        with pytest.raises(Unavailable, match="the same HOMEFEED_BLOB_URL"):
            await work()
    assert "HOMEFEED_BLOB_URL" in stranger.problems()[0]
    await archive_all(history, archiver_of(history, clock))
    assert await history.all() == events and not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("fault", ["missing", "damaged"])
async def test_a_file_that_is_lost_is_named_and_holds_up_erasure_until_it_is_back(history, writer, tmp_path, fault):
    await history.log.append(clicks([NOW], actors=[3]))
    await archive_all(history, archiver := archiver_of(history, writer.clock))
    [key] = await files_of(history)
    content = (tmp_path / key).read_bytes()
    (tmp_path / key).unlink() if fault == "missing" else (tmp_path / key).write_bytes(b"PAR1")
    await writer.begin_erasure(0, 1, [3])
    for work in (history.all, archiver.tidy):
        with pytest.raises(Unavailable, match=f"{key} is {fault}"):
            await work()
    await archiver.step()
    [problem] = archiver.problems()
    assert problem.startswith("Erasure") and f"{key} is {fault}" in problem

    (tmp_path / key).write_bytes(content)
    assert await archiver.tidy() and not archiver.problems() and not await files_of(history)


async def test_the_manuals_query_counts_each_days_events(history, clock, tmp_path):
    [query] = re.findall(
        r"```sql(.*?)```",
        Path(__file__).parents[3].joinpath("docs/guides/archive.md").read_text(),
        re.DOTALL,
    )
    await history.log.append(clicks([NOW - DAY, NOW, NOW], actors=[1]))
    await archive_all(history, archiver_of(history, clock))
    with duckdb.connect() as db:
        found = db.execute(query.replace("homefeed-data", str(tmp_path))).fetchall()
    assert [(str(day), *rest) for day, *rest in found] == [("2024-10-03", "click", 1, 1), ("2024-10-04", "click", 2, 1)]
