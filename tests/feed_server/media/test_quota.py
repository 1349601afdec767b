import asyncio
from contextlib import suppress

import pytest

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_server.media.quota import Quota
from feed_storage.errors import NotAllowed
from feed_storage.records.clock import DAY, HOUR, MINUTE
from tests.in_process import MovableClock
from tests.waiting import PATIENT


@pytest.fixture
async def quota(tmp_path):
    async with open_core(Settings(data_dir=tmp_path, **PATIENT)) as core:
        yield Quota(core.store.documents, core.blobs, MovableClock(), daily_bytes=100, total_bytes=250)


async def test_calls_that_race_share_one_daily_quota(quota):
    granted = []

    async def reserve():
        with suppress(NotAllowed):
            granted.append(await quota.reserve(1, 30))

    await asyncio.gather(*(reserve() for _ in range(8)))
    assert len(granted) == 3
    await quota.add(1, 10)
    quota.clock.ahead += DAY - MINUTE
    with pytest.raises(NotAllowed, match="in a day"):
        await quota.reserve(1, 1)
    await quota.reserve(2, 100)
    quota.clock.ahead += HOUR + MINUTE
    await quota.reserve(1, 100)


async def test_the_total_counts_files_from_before_there_was_a_quota_and_deleting_makes_room(quota):
    await quota.blobs.put("media/1/old/large.jpg", bytes(120))
    await quota.reserve(1, 100)
    await quota.blobs.put("media/1/new/large.jpg", bytes(100))
    quota.clock.ahead += 2 * DAY
    with pytest.raises(NotAllowed, match="delete some"):
        await quota.reserve(1, 31)
    await quota.blobs.delete("media/1/old/large.jpg")
    quota.clock.ahead += MINUTE
    await quota.reserve(1, 100)


async def test_an_upload_that_was_never_sent_stops_counting(quota):
    for _ in range(5):
        await quota.reserve(1, 100)
        quota.clock.ahead += 2 * DAY
    with pytest.raises(NotAllowed, match="in a day"):
        await quota.reserve(1, 101)
