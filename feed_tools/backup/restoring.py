"""Checks a backup, and loads it into an empty store."""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import msgpack

from feed_storage.archive.catalog import new_folder
from feed_storage.archive.history import HistoryReader
from feed_storage.blobs import Blobs
from feed_storage.errors import NotAllowed, Unavailable
from feed_storage.records.clock import Clock
from feed_storage.store.contract import Store
from feed_storage.store.tables import TABLES
from feed_tools.backup.erasures import erase_again
from feed_tools.backup.file import read
from feed_tools.backup.follow_ups import FollowUps
from feed_tools.backup.history import HistoryLoader
from feed_tools.backup.records import BLOB_PREFIXES, BLOBS, ERASURES, HISTORY, Batches, BlobChunk, Erasure, count_of
from feed_tools.backup.scratch import scratch
from feed_tools.backup.taking import RESTORE_CLAIM, STORE_ID, Progress, is_of_one_store

# While a restore runs, this blob lists the blobs and the archive's folder that it adds.
_JOURNAL = "unfinished-restore"
_TRY_AGAIN = "delete store.sqlite* or drop the keyspace and its topics, and restore again"


def check(
    path: Path, progress: Progress = lambda *_: None, note: Callable[[str, Sequence[Any]], None] = lambda *_: None
) -> Mapping[str, int]:
    """Reads all of it. Returns how many records of each table it holds."""
    counts = Counter(dict.fromkeys([*TABLES, BLOBS], 0))
    for table, records in read(path):
        note(table, records)
        counts[table] += count_of(table, records)
        progress(f"checking {table}", counts[table])
    return counts


async def restore(
    history: HistoryReader, path: Path, clock: Clock, progress: Progress = lambda *_: None
) -> Mapping[str, int]:
    store, blobs = history.store, history.catalogs.blobs
    await _check_empty(store)
    with scratch() as db:
        follow_ups, keys = FollowUps(db), set[str]()

        def note(table: str, records: Sequence[Any]) -> None:
            follow_ups.note(table, records)
            if table == BLOBS:
                keys.update(chunk.key for chunk in records)

        counts = check(path, progress, note)
        keys = {key for key in keys if not follow_ups.is_discarded(key)}
        await _claim(store)
        try:
            async with store.tables.restoring():
                folder = await history.catalogs.folder() or new_folder()
                await _begin_journal(blobs, keys, folder)
                if counts[HISTORY]:
                    await history.catalogs.begin(folder)
                loader = HistoryLoader(history, clock, counts[HISTORY])
                highest = await _load(store, blobs, loader, read(path), keys, progress)
                for change in follow_ups.changes():
                    await store.actions.record([], change)
                    highest = max(highest, change.id)
                # No ID is issued again, even where the clock is behind that of the machine that took the backup.
                generator, settled = await store.leases.acquire("restore", clock(), until=0)
                await store.leases.renew(generator, "restore", 0, max(settled, highest))
                await blobs.delete(_JOURNAL)
        except (Unavailable, OSError) as error:
            raise Unavailable(f"{error}. The restore has not finished: mend that, {_TRY_AGAIN}") from error
    return counts


async def _check_empty(store: Store) -> None:
    async with store.tables.reading() as read_table:
        # Accounts first, as nearly everything needs one.
        for table in reversed([table for table in TABLES if table != HISTORY]):
            async for records in read_table(table):
                if table != "documents" or not all(is_of_one_store(row.name) for row in records):
                    raise NotAllowed(
                        f"the store isn't empty (it has {table}): restore into a new data directory or keyspace,"
                        " before any server is started on it"
                    )


async def _claim(store: Store) -> None:
    """Claims the store, so that only one of two concurrent restores proceeds."""
    # A server may have been started while the backup was being checked.
    await _check_empty(store)
    if not await store.documents.swap(RESTORE_CLAIM, None, secrets.token_bytes(8)):
        raise NotAllowed(f"another restore into this store has begun. If it was cut short, {_TRY_AGAIN}")


async def _begin_journal(blobs: Blobs, keys: set[str], archive_folder: str) -> None:
    """Deletes the blobs of an interrupted restore, and lists those that this one adds.

    The interrupted one may have been of an older backup, with files of accounts that have since been erased.
    """
    if journal := await blobs.get(_JOURNAL):
        for key in msgpack.decode(journal, type=list[str]):
            await (blobs.clear(key) if key.endswith("/") else blobs.delete(key))
    added = set(keys)
    for prefix in BLOB_PREFIXES:
        await blobs.drop_drafts(prefix)
        # A store that moves from SQLite to CQL finds its own files here, and they must stay whatever happens.
        added.difference_update(await blobs.list(prefix))
    await blobs.put(_JOURNAL, msgpack.encode([*added, archive_folder]))


async def _load(
    store: Store, blobs: Blobs, history: HistoryLoader, batches: Batches, keys: set[str], progress: Progress
) -> int:
    """Returns the highest post ID."""
    done: Counter[str] = Counter()
    erasures: list[Erasure] = []
    highest = 0
    await store.documents.swap(STORE_ID, await store.documents.get(STORE_ID), secrets.token_hex(3).encode())
    for table, records in batches:
        if table == BLOBS:
            if records[0].key in keys:
                await blobs.put_stream(records[0].key, _content(records[0], batches))
        elif table == ERASURES:
            erasures += records
        elif table == HISTORY:
            for chunk in records:
                await history.add(chunk)
        elif table in TABLES:
            await store.tables.load(table, records)
        if table == "posts":
            highest = max([highest, *(post.id for post in records)])
        done[table] += len(records) if table == BLOBS else count_of(table, records)
        progress(table, done[table])
    await history.flush()
    await erase_again(store, erasures)
    return highest


async def _content(chunk: BlobChunk, batches: Batches) -> AsyncIterator[bytes]:
    yield chunk.content
    while chunk.more:
        _, [chunk] = next(batches)
        yield chunk.content
