"""Prepared statements for an event loop: reads, batches of writes, and conditional writes."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

import cassandra
from cassandra.cluster import Session
from cassandra.query import BatchStatement, BatchType, BoundStatement, PreparedStatement

from feed_storage.errors import Unavailable
from feed_storage.store.cql.connection import our_errors
from feed_storage.tasks import Tasks

T = TypeVar("T")
R = TypeVar("R")
# A statement and its values. Applying it again, at any later time, must do no harm.
Write = tuple[str, Sequence[Any]]

# Write timestamps are logical: a write outranks what it read, whatever any clock says. Nothing outranks FINAL.
FIRST, FINAL = 1, 1 << 50

_SIDE_BY_SIDE = 24
_KEYS_IN_A_QUERY, _ROWS_IN_A_SHARED_QUERY = 20, 1000
_SPARE_ROWS = 16
# ScyllaDB takes no more clustering keys in a query.
_MOST_IN = 100
# Cassandra refuses a batch over 50 KiB that spans partitions, and warns from 5 KiB or 11 partitions.
_ATOMIC_BYTES, _MIXED_BYTES, _MIXED_PARTITIONS, _PARTITION_BYTES = 30_000, 5000, 10, 100_000
_CONTENDED_ATTEMPTS = 4


async def side_by_side(work: Callable[[T], Awaitable[R]], items: Iterable[T], most: int = _SIDE_BY_SIDE) -> list[R]:
    """A bounded number at a time, with results in order. After a failure no more are started."""
    waiting = list(enumerate(items))[::-1]
    if len(waiting) == 1:
        return [await work(waiting[0][1])]
    results: list[Any] = [None] * len(waiting)

    async def worker() -> None:
        try:
            while waiting:
                index, item = waiting.pop()
                results[index] = await work(item)
        finally:
            waiting.clear()

    workers = [worker() for _ in range(min(len(waiting), most))]
    for failure in await asyncio.gather(*workers, return_exceptions=True):
        if failure:
            raise failure
    return results


def pieces(items: Iterable[T], size: int) -> list[list[T]]:
    whole = list(items)
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def size_of(write: Write) -> int:
    """An upper bound on the bytes that the server counts towards a batch's size limit."""
    values = chain.from_iterable(value if isinstance(value, tuple | list) else [value] for value in write[1])
    encoded = (value.encode() if isinstance(value, str) else value for value in values)
    return 32 + sum(20 + len(value) if isinstance(value, bytes) else 20 for value in encoded)


def fits_a_batch(writes: Iterable[Write]) -> bool:
    return sum(map(size_of, writes)) <= _ATOMIC_BYTES


class Database:
    def __init__(self, session: Session, timeout: float) -> None:
        self._session, self._timeout = session, timeout
        self._prepared: dict[str, PreparedStatement] = {}
        # Queries that have yet to be sent, by statement and values, each with the keys that have joined it.
        self._forming: dict[tuple[Any, ...], tuple[set[Any], asyncio.Task[dict[Any, list[Any]]]]] = {}
        self._tasks = Tasks()

    async def rows(self, cql: str, *values: Any) -> list[Any]:
        rows, more = await self.page(cql, values)
        while more:
            page, more = await self.page(cql, values, more)
            rows += page
        return rows

    async def page(
        self, cql: str, values: Sequence[Any], start: bytes | None = None, size: int | None = 5000
    ) -> tuple[list[Any], bytes | None]:
        """Some rows, and where the next page starts."""
        statement = await self._bind(cql, values)
        statement.fetch_size = size
        return await self._send(statement, start)

    async def row(self, cql: str, *values: Any) -> Any:
        return next(iter(await self.rows(cql, *values)), None)

    async def decided_row(self, cql: str, *values: Any) -> Any:
        """A serial read, which also sees a lightweight transaction that is still in progress."""
        statement = await self._bind(cql, values)
        statement.consistency_level = cassandra.ConsistencyLevel.LOCAL_SERIAL
        return next(iter((await self._send(statement))[0]), None)

    async def rows_for(self, cql: str, keys: Collection[Any], *leading: Any) -> list[Any]:
        """`cql` ends in `IN ?`. Keys share queries, since a request costs both sides several times what a key does."""
        single = cql.removesuffix("IN ?") + "= ?"
        found = await side_by_side(
            lambda some: self._unpaged(cql, *leading, some) if len(some) > 1 else self.rows(single, *leading, some[0]),
            pieces(dict.fromkeys(keys), _KEYS_IN_A_QUERY),
        )
        return [row for rows in found for row in rows]

    async def rows_at(self, cql: str, indexes: Iterable[tuple[Any, Any]], *leading: Any) -> list[Any]:
        """By partition and row. `cql` selects these two first, and takes them last, each with `IN ?`."""
        wanted = set(indexes)
        queries: list[tuple[set[Any], set[Any]]] = []
        for partition, row in sorted(wanted):
            if not queries or len(queries[-1][0] | {partition}) > _KEYS_IN_A_QUERY or len(queries[-1][1]) == _MOST_IN:
                queries.append((set(), set()))
            queries[-1][0].add(partition)
            queries[-1][1].add(row)
        found = await side_by_side(lambda query: self._unpaged(cql, *leading, *map(list, query)), queries)
        # A query asks each of its partitions for each of its rows, which may find more than was wanted.
        return list({row[:2]: row for row in chain(*found) if row[:2] in wanted}.values())

    async def rows_of(self, cql: str, key: Any, *values: Any) -> list[Any]:
        """One key's first rows. Those who ask for different keys in the same turn of the event loop share a query.

        `cql` selects the key first, and takes it first, with `IN ?`. Its last value is for `LIMIT ?`. Never use
        `PER PARTITION LIMIT`: ScyllaDB reads past it to the end of each partition, and then drops the surplus.
        """
        query = (cql, *values)
        if query not in self._forming:
            self._forming[query] = set(), self._tasks.start(self._read_formed(query))
        keys, reading = self._forming[query]
        keys.add(key)
        return list((await asyncio.shield(reading))[key])

    async def write(self, cql: str, *values: Any) -> None:
        await self.page(cql, values)

    async def apply(self, writes: Iterable[Write]) -> None:
        """In any order, and not atomically."""
        partitions: dict[tuple[str, bytes], list[tuple[BoundStatement, int]]] = {}
        for count, write in enumerate(writes, 1):
            bound = await self._bind(*write)
            partitions.setdefault((bound.table, bound.routing_key), []).append((bound, size_of(write)))
            if not count % 256:
                await asyncio.sleep(0)
        await side_by_side(lambda some: self._send_batch(BatchType.UNLOGGED, some), _batches(partitions.values()))

    async def atomically(self, writes: Iterable[Write]) -> None:
        """For writes that `fits_a_batch`."""
        await self._send_batch(BatchType.LOGGED, [await self._bind(*write) for write in writes])

    async def decide(self, cql: str, *values: Any) -> bool:
        """Runs a lightweight transaction, and returns whether it applied. If it raises, it may still have applied."""
        statement = await self._bind(cql, values)
        statement.is_idempotent = False
        return bool((await self._send(statement))[0][0][0])

    async def contend(self, cql: str, *values: Any) -> bool:
        """`decide`, retried when contention makes it time out.

        After False, read back to see if an earlier try applied.
        """
        for _ in range(_CONTENDED_ATTEMPTS - 1):
            try:
                return await self.decide(cql, *values)
            except Unavailable as error:
                if not isinstance(error.__cause__, cassandra.WriteTimeout):
                    raise
        return await self.decide(cql, *values)

    async def _unpaged(self, cql: str, *values: Any) -> list[Any]:
        """To make pages, Cassandra would read the partitions one after another."""
        return (await self.page(cql, values, size=None))[0]

    async def _first(self, cql: str, values: Sequence[Any], limit: int) -> list[Any]:
        """When it filters, ScyllaDB reads a whole page whatever the limit is, so the first page is kept small."""
        rows, more = await self.page(cql, (*values, limit), size=min(limit * 5 // 4, limit + 500) + _SPARE_ROWS)
        while more and len(rows) < limit:
            page, more = await self.page(cql, (*values, limit), more)
            rows += page
        return rows

    async def _read_formed(self, query: tuple[Any, ...]) -> dict[Any, list[Any]]:
        """Small partitions come whole from a shared query. Those that its limit cuts off are read one by one."""
        (cql, *values, limit), (keys, _) = query, self._forming.pop(query)
        found: dict[Any, list[Any]] = {}

        async def read_together(some: list[Any]) -> None:
            most = min(limit * len(some), _ROWS_IN_A_SHARED_QUERY)
            rows = await self._first(cql, (some, *values), most)
            whole = {key: list(each) for key, each in groupby(rows, itemgetter(0))}
            if len(rows) < most:
                whole = {key: whole.get(key, []) for key in some}
            elif len(whole[last := rows[-1][0]]) < limit:
                del whole[last]
            found.update(whole)

        async def read_alone(key: Any) -> None:
            # Without `IN`, it goes straight to a replica.
            found[key] = await self._first(cql.replace("IN ?", "= ?", 1), (key, *values), limit)

        await side_by_side(read_together, [some for some in pieces(keys, _KEYS_IN_A_QUERY) if len(some) > 1])
        await side_by_side(read_alone, keys - found.keys())
        return {key: [row[1:] for row in rows[:limit]] for key, rows in found.items()}

    async def _bind(self, cql: str, values: Sequence[Any]) -> BoundStatement:
        if cql not in self._prepared:
            with our_errors():
                # The driver would wait 10 s for this, whatever its profile says.
                async with asyncio.timeout(self._timeout):
                    prepared = await asyncio.to_thread(self._session.prepare, cql)
            prepared.is_idempotent = True
            self._prepared[cql] = prepared
        return self._prepared[cql].bind(values)

    async def _send_batch(self, kind: BatchType, statements: list[BoundStatement]) -> None:
        batch = BatchStatement(kind)
        batch.is_idempotent = True
        for statement in statements:
            batch.add(statement)
        await self._send(batch)

    async def _send(self, statement: Any, start: bytes | None = None) -> tuple[list[Any], bytes | None]:
        loop = asyncio.get_running_loop()
        arrived = asyncio.Event()

        def wake(_: object) -> None:
            # This runs on the driver's thread, perhaps after the loop has closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(arrived.set)

        with our_errors():
            response = self._session.execute_async(statement, paging_state=start)
            response.add_callbacks(wake, wake)
            await arrived.wait()
            result = response.result()
        return result.current_rows, result.paging_state


def _batches(partitions: Iterable[list[tuple[BoundStatement, int]]]) -> Iterator[list[BoundStatement]]:
    mixed: list[BoundStatement] = []
    mixed_bytes = mixed_partitions = 0
    for partition in partitions:
        if (size := sum(size for _, size in partition)) > _MIXED_BYTES:
            step = max(len(partition) * _PARTITION_BYTES // size, 1)
            yield from pieces((statement for statement, _ in partition), step)
            continue
        if mixed_bytes + size > _MIXED_BYTES or mixed_partitions == _MIXED_PARTITIONS:
            yield mixed
            mixed, mixed_bytes, mixed_partitions = [], 0, 0
        mixed += (statement for statement, _ in partition)
        mixed_bytes, mixed_partitions = mixed_bytes + size, mixed_partitions + 1
    if mixed:
        yield mixed
