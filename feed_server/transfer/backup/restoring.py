"""Checks a backup, and loads it into an empty store."""

import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from feed_server.transfer.backup.file import BLOBS, read
from feed_server.transfer.backup.taking import STORE_ID, Progress
from feed_storage.blobs import Blobs
from feed_storage.errors import NotAllowed
from feed_storage.records.clock import Clock
from feed_storage.truth.archive import TABLES
from feed_storage.truth.contract import Store


def check(path: Path, progress: Progress = lambda *_: None) -> Mapping[str, int]:
    """Reads all of it. Returns how many records of each table it holds."""
    counts = Counter(dict.fromkeys([*TABLES, BLOBS], 0))
    for table, records in read(path):
        counts[table] += len(records)
        progress(f"checking {table}", counts[table])
    return counts


async def restore(
    store: Store, blobs: Blobs, path: Path, clock: Clock, progress: Progress = lambda *_: None
) -> Mapping[str, int]:
    await _check_empty(store)
    counts = check(path, progress)
    done: Counter[str] = Counter()
    highest = 0
    async with store.archive.restoring():
        await store.documents.swap(STORE_ID, await store.documents.get(STORE_ID), secrets.token_hex(3).encode())
        for table, records in read(path):
            if table == BLOBS:
                for blob in records:
                    await blobs.put(blob.key, blob.content)
            else:
                await store.archive.load(table, records)
            if table == "posts":
                highest = max([highest, *(post.id for post in records)])
            done[table] += len(records)
            progress(table, done[table])
        # No ID is issued again, even where the clock is behind that of the machine that took the backup.
        generator, settled = await store.leases.acquire("restore", clock(), until=0)
        await store.leases.renew(generator, "restore", 0, max(settled, highest))
    return counts


async def _check_empty(store: Store) -> None:
    async with store.archive.reading() as read_table:
        # Accounts first, as nearly everything needs one.
        for table in reversed(TABLES):
            async for records in read_table(table):
                if table != "documents" or any(document.name != STORE_ID for document in records):
                    raise NotAllowed(
                        f"the store isn't empty (it has {table}): restore into a new data directory or keyspace,"
                        " before any server is started on it"
                    )
