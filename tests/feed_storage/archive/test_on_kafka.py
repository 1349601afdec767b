"""Several archivers share the partitions of a real Kafka."""

from contextlib import closing

from feed_storage.activity.opening import open_log
from feed_storage.archive.history import open_history
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.blobs import FileBlobs
from feed_storage.errors import Unavailable
from feed_storage.records.clock import system_clock
from feed_storage.store.opening import open_at
from tests.archives import archive_all, archiver_of, clicks
from tests.cassandra import cql_keyspace, cql_server, cql_settings, store_url  # noqa: F401
from tests.waiting import eventually


async def test_archivers_that_join_and_leave_archive_and_erase_their_own_partitions(cql_settings, tmp_path):  # noqa: F811
    with closing(open_at(tmp_path, cql_settings["store_url"])) as store:
        log = open_log(store, kafka_url=cql_settings["kafka_url"])
        history, events = open_history(store, log, FileBlobs(tmp_path)), []
        first, second = archiver_of(history, system_clock), archiver_of(history, system_clock)

        async def add(seed):
            events.extend(more := clicks(range(system_clock() - 10**6 * seed, 0, -1)[:50], seed, range(1, 30)))
            await log.append(more)
            await log.settle()

        async def have_one_each():
            await first.step()
            await second.step()
            return len(first.partitions) == len(second.partitions) == 1

        async def holds_all():
            await first.step()
            return sum(held.rows for held in first._held.values()) > 0

        try:
            # The first has read events, and may not have written them, when it loses a partition.
            await add(1)
            await eventually(holds_all)
            # Kafka refuses a commit during a rebalance.
            await eventually(have_one_each, ignoring=Unavailable)
            await add(2)
            await archive_all(history, first, second, ignoring=Unavailable)

            writer = ArchiveWriter(store, history.catalogs, system_clock)
            for partition in await log.ends():
                await writer.begin_erasure(partition, 1, range(1, 20))
            while await first.tidy():
                pass
            catalogs = await history.catalogs.of_all(await log.ends())
            assert {each for each, catalog in catalogs.items() if catalog.leaving} == set(second.partitions)
            while await second.tidy():
                pass
            events[:] = [row for row in events if row.actor >= 20]

            await add(3)
            await first.step()
            await first.close()
            await archive_all(history, second, ignoring=Unavailable)
            assert await history.all() == sorted(events, key=lambda row: row.time)
        finally:
            await log.close()
