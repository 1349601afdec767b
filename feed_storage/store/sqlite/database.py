"""One SQLite file for an event loop: reads on a few threads, writes committed in groups on one."""

import asyncio
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from queue import SimpleQueue
from time import monotonic
from typing import Any, TypeVar

import apsw
import msgspec
import numpy as np

from feed_storage.errors import Unavailable
from feed_storage.records.ids import NO_INTS, Ints
from feed_storage.store.sqlite.schema import prepare

_READERS = 4
# A read of at most this many rows runs on the event loop.
_FEW_ROWS = 200
# If one takes longer than this, as on a slow disk, threads take them over for so many times as long as it took.
_SLOW_SECONDS, _BACKING_OFF = 0.003, 30
_GROUP = 256
_BUSY_MS = 30_000
_EMPTYING_MS = 200
_OUTAGES = (apsw.BusyError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError)

T = TypeVar("T")
Connection = apsw.Connection
_Write = tuple[Callable[[Connection], Any], asyncio.Future[Any]]

# Binds a whole list to one parameter: `WHERE id IN {LIST}`, given `as_list(ids)`.
LIST = "(SELECT value FROM json_each(?))"


def as_list(values: Collection[int] | Collection[str]) -> str:
    return msgspec.json.encode(list(values)).decode()


@contextmanager
def _outages_as_unavailable() -> Iterator[None]:
    try:
        yield
    except _OUTAGES as error:
        raise Unavailable(f"the store is unavailable: {error}") from error


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: list[Connection] = []
        self._local = threading.local()
        self._polling_lock = threading.Lock()
        self._on_threads_until = 0.0
        try:
            prepare(path, self._connect)
            writer = self._connect()
            _tune_writer(writer)
            self._polling = self._connect()
            self._polling.set_busy_timeout(0)
        except (apsw.Error, OSError) as error:
            raise Unavailable(f"can't open the store at {path}: {error}") from error
        self._readers = ThreadPoolExecutor(_READERS, "store-read")
        self._writes: SimpleQueue[_Write | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_groups, args=[writer], name="store-write", daemon=True)
        self._writer.start()

    async def read(self, query: Callable[[Connection], T], touches: float = inf) -> T:
        """`touches` is about how many rows the query reads, if that is known. A small one may run as a `poll` does."""
        if touches <= _FEW_ROWS and monotonic() >= self._on_threads_until:
            return await self._read_on_loop(query)
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, query)

    async def rows(self, sql: str, *values: Any, touches: float = inf) -> list[Any]:
        return await self.read(lambda db: db.execute(sql, values).fetchall(), touches)

    async def poll(self, sql: str, *values: Any) -> list[Any]:
        """`rows`, for a query that touches only a few pages, which are usually in memory.

        It runs on the event loop, since handing it to a thread costs several times as much as the query. Writers don't
        hold up a reader. Recovery after a crash does, and a thread waits for that.
        """
        return await self._read_on_loop(lambda db: db.execute(sql, values).fetchall())

    async def ints(self, columns: str, sql: str, *values: Any, touches: float = inf) -> Ints:
        """The named integer columns of a query, one row of the result for each.

        SQLite joins them into one value, because each row that it hands over must win the GIL again.
        """
        joined = f"SELECT group_concat(concat_ws(',', {columns})) FROM ({sql})"
        [(text,)] = await self.rows(joined, *values, touches=touches)
        numbers = np.fromstring(text, np.int64, sep=",") if text else NO_INTS
        return np.ascontiguousarray(numbers.reshape(-1, columns.count(",") + 1).T)

    async def column(self, name: str, sql: str, *values: Any, touches: float = inf) -> Ints:
        return (await self.ints(name, sql, *values, touches=touches))[0, :]

    async def write(self, transaction: Callable[[Connection], T]) -> T:
        """Runs it atomically. If it raises, it alone is rolled back."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._writes.put((transaction, done))
        return await done

    async def empty_log(self) -> None:
        """The write-ahead log holds older copies of pages. `Unavailable` while a long read, such as a backup, lasts."""

        def empty(db: Connection) -> None:
            # Writers wait for as long as this waits for readers.
            db.set_busy_timeout(_EMPTYING_MS)
            try:
                db.pragma("user_version")  # A connection opens the log with its first read.
                db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            finally:
                db.set_busy_timeout(_BUSY_MS)

        await self.read(empty)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees the store as it is now, and holds up no writer."""
        with _outages_as_unavailable():
            db = self._connect()
            try:
                db.execute("BEGIN; SELECT count(*) FROM counters").fetchall()
                yield db
            finally:
                db.close(force=True)

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._readers.shutdown()
        for connection in self._connections:
            connection.close()

    def _connect(self) -> Connection:
        connection = Connection(str(self.path))
        connection.set_busy_timeout(_BUSY_MS)
        # On macOS, a plain fsync leaves the data in the drive's cache. This covers checkpoints, which readers run too.
        connection.pragma("fullfsync", "on")
        connection.pragma("synchronous", "full")
        # Otherwise the text of a deleted post stays in the file until its space is used again.
        connection.pragma("secure_delete", "on")
        self._connections.append(connection)
        return connection

    async def _read_on_loop(self, query: Callable[[Connection], T]) -> T:
        # Other tasks get a turn, as with any read, so that a loop of polls can't starve the one that it waits for.
        await asyncio.sleep(0)
        began = monotonic()
        try:
            with self._polling_lock:
                result = query(self._polling)
        except _OUTAGES:
            # A thread waits if the store is busy, and reports any other outage.
            return await self.read(query)
        if (took := monotonic() - began) > _SLOW_SECONDS:
            self._on_threads_until = monotonic() + took * _BACKING_OFF
        return result

    def _read(self, query: Callable[[Connection], T]) -> T:
        with _outages_as_unavailable():
            if not hasattr(self._local, "connection"):
                self._local.connection = self._connect()
            return query(self._local.connection)

    def _write_groups(self, db: Connection) -> None:
        closing = False
        while not closing:
            taken = [self._writes.get()]
            while len(taken) < _GROUP and not self._writes.empty():
                taken.append(self._writes.get())
            closing = None in taken
            group = [write for write in taken if write and not write[1].cancelled()]
            for (_, done), outcome in zip(group, _commit(db, [transaction for transaction, _ in group]), strict=True):
                # A loop that has closed has nobody waiting.
                with suppress(RuntimeError):
                    done.get_loop().call_soon_threadsafe(_resolve, done, outcome)


def _commit(db: Connection, transactions: list[Callable[[Connection], Any]]) -> list[Any]:
    """Returns the result of each, or the exception that it failed with."""
    if not transactions:
        return []
    try:
        with _outages_as_unavailable():
            db.execute("BEGIN IMMEDIATE")
            try:
                # A savepoint copies each page that is changed under it, and a write that is alone needs none.
                outcomes = [each(db) if len(transactions) == 1 else _try(db, each) for each in transactions]
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")
    except Exception as error:
        return [error] * len(transactions)
    return outcomes


def _try(db: Connection, transaction: Callable[[Connection], Any]) -> Any:
    try:
        with db:
            return transaction(db)
    except _OUTAGES:
        raise
    except Exception as error:
        if not db.in_transaction:
            # After an I/O error SQLite drops the whole group, and what is raised is the failed rollback.
            raise Unavailable(f"the store is unavailable: {error.__context__ or error}") from error
        return error


def _resolve(done: asyncio.Future[Any], outcome: Any) -> None:
    if done.cancelled():
        return
    if isinstance(outcome, Exception):
        done.set_exception(outcome)
    else:
        done.set_result(outcome)


def _tune_writer(db: Connection) -> None:
    db.pragma("journal_mode", "wal")
    db.pragma("cache_size", -12_000)
    # A large write touches pages all over its indexes. These keep each from being written three times.
    db.pragma("temp_store", "memory")
    db.pragma("wal_autocheckpoint", 8000)
