"""Applies changes to the rows in the store.

A row's version says below which offset it reflects every change, and changes below that are skipped. So a replay
changes nothing. Nor does a worker that has lost its partition without knowing: what it writes is either right or older
than what the store has.
"""

import asyncio
from collections.abc import AsyncIterator
from itertools import compress

import numpy as np

from feature_store.arithmetic import VIEWS, Changes, apply, by_view
from feature_store.online.editions import Edition
from feature_store.online.rows import LATEST_KEY, NO_ROW, STAMP_BYTES, keys_of, stamp
from feed_storage.records.ids import Ints
from feed_storage.store.contract import Store
from feed_storage.store.erasures import deleted_among

# That are gathered for one write, at 48 bytes each.
MOST_CHANGES = 1_000_000
# Rows in one read and one write of the store. A row of pairs counts as many, being far larger.
_ROWS_AT_ONCE = 4000
_WEIGHTS = np.array([8 if view.pairs else 1 for view in VIEWS])


def hash_of(numbers: Ints) -> Ints:
    """Spreads row numbers evenly over 24 bits. Changing it would move rows between partitions."""
    hashes: Ints = (numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int32)
    return hashes


def partition_of(numbers: Ints, partitions: int) -> Ints:
    # By the highest bits, which are the best mixed.
    return hash_of(numbers).astype(np.int64) * partitions >> 24


async def write_rows(store: Store, edition: Edition, changes: Changes, ends: Ints) -> AsyncIterator[dict[bytes, bytes]]:
    """Yields, a part at a time, all the rows that the changes name, as they are once stored.

    `ends` has an offset for each partition. A row that is named must be given all its changes below that offset, from
    the committed one on.
    """
    for indexes in await asyncio.to_thread(_parts, changes) if len(changes) else ():
        part = changes.take(indexes)
        rows, changed = await _applied(store, edition, part, ends)
        if changed:
            [partition] = partition_of(part["number"][:1], len(ends))
            await store.feature_rows.put(changed | {LATEST_KEY % partition: stamp(max(int(part["time"].max()), 0))})
        yield rows


def _parts(changes: Changes) -> list[Ints]:
    """Each has the indexes of all the changes of some rows."""
    numbers, views = changes["number"], changes["view"].astype(np.int8)
    order = np.lexsort((numbers, views))
    numbers, views = numbers[order], views[order]
    starts = np.flatnonzero(np.r_[True, (numbers[1:] != numbers[:-1]) | (views[1:] != views[:-1])])
    part_of = _WEIGHTS[views[starts]].cumsum() // _ROWS_AT_ONCE
    return np.split(order, starts[1:][np.diff(part_of) > 0])


async def _applied(
    store: Store, edition: Edition, changes: Changes, ends: Ints
) -> tuple[dict[bytes, bytes], dict[bytes, bytes]]:
    """All the rows, and those of them that have changed."""
    views = [(view, some, *np.unique(some["number"], return_inverse=True)) for view, some in by_view(changes)]
    keys = {view: keys_of({view.name: numbers.tolist()}) for view, _, numbers, _ in views}
    stored = await store.feature_rows.get([key for some in keys.values() for key in some])
    lowest, beyond = edition.stamps
    rows = {key: row for key, row in stored.items() if lowest <= row < beyond}
    changed: dict[bytes, bytes] = {}
    for view, some, numbers, indexes in views:
        held = [rows.get(key, NO_ROW) for key in keys[view]]
        versions = np.array(held, f"S{STAMP_BYTES}").view(">i8")
        is_new = edition.version(0) + some["offset"] >= versions[indexes]
        indexes, some = indexes[is_new], some.compress(is_new)
        after = apply(view, [row[STAMP_BYTES:] for row in held], indexes, some)
        stamps = (edition.version(0) + ends[partition_of(numbers, len(ends))]).astype(">i8").view("V8").tolist()
        has_changed = np.bincount(indexes, minlength=len(held)).tolist()
        changed.update(compress(zip(keys[view], map(bytes.__add__, stamps, after), strict=True), has_changed))
    rows |= changed

    # Last, so that an erasure has the least time to come between this and the write.
    of_accounts = [(view, numbers.tolist()) for view, _, numbers, _ in views if view.entity in ("author", "viewer")]
    if gone := await deleted_among(store, {number for _, numbers in of_accounts for number in numbers}):
        for key in keys_of({view.name: gone for view, _ in of_accounts}):
            rows.pop(key, None)
            changed.pop(key, None)
    return rows, changed
