import asyncio

import pyarrow as pa
import pytest

from feed_server.app.core import open_blobs
from feed_server.app.settings import Settings
from feed_storage.blobs.event_log import MERGE_PERIOD, EventLog
from feed_storage.records.clock import DAY

START = 2_833_333 * MERGE_PERIOD


@pytest.fixture
def blobs(tmp_path, blob_settings):
    with open_blobs(Settings(data_dir=tmp_path, **blob_settings)) as blobs:
        yield blobs


@pytest.fixture
async def log(blobs):
    log = EventLog(blobs, "things")
    for n in range(5):
        await log.append(pa.table({"n": [n], f"column_{n % 2}": [1.5]}), START + n)
    await log.append(pa.table({"n": [5]}), START + MERGE_PERIOD)
    return log


async def numbers(log, **options):
    return sorted([n async for rows in log.read(**options) for n in rows["n"].to_pylist()])


async def test_two_servers_merge_an_ended_period_into_one_file(blobs, log):
    await asyncio.gather(*(log.tidy(START + MERGE_PERIOD, DAY) for _ in range(2)))
    assert len(await blobs.list("log/")) == 2
    assert await numbers(log) == list(range(6))
    assert await numbers(log, since=START + 5) == [5]


async def test_a_reader_misses_nothing_that_is_merged_under_it(log):
    found = set()
    async for rows in log.read():
        found.update(rows["n"].to_pylist())
        await log.tidy(START + MERGE_PERIOD, DAY)
    assert found == set(range(6))


async def test_old_files_expire(log):
    await log.tidy(START + MERGE_PERIOD + DAY, DAY)
    assert await numbers(log) == [5]


async def test_a_damaged_file_costs_only_its_own_rows(blobs, log):
    await blobs.put((await blobs.list("log/"))[0], b"PAR1 cut short")
    await log.tidy(START + MERGE_PERIOD, DAY)
    assert await numbers(log) == [1, 2, 3, 4, 5]
