"""A scratch SQLite file that holds an import's rows, so that joining and sorting them takes a few megabytes."""

import asyncio
import fcntl
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import apsw

from feed_storage.errors import Unavailable

T = TypeVar("T")

_TURN_SECONDS = 0.2
_ROWS_IN_A_STATEMENT = 100
_FILE_NAME = "stage.sqlite"


class Stage:
    """Queries run on a thread, as the event loop has a lease to renew and Redis to watch meanwhile."""

    def __init__(self, path: Path) -> None:
        self._db, self._thread = apsw.Connection(str(path)), ThreadPoolExecutor(1, "stage")
        # It is about to hold users' text. Without a name, the file goes when this process does, even if it is killed.
        path.unlink(missing_ok=True)

    async def run(self, script: str, **values: object) -> None:
        sql = files(__package__).joinpath(script).read_text()
        await self._on_thread(lambda: self._db.execute(sql, values).fetchall())

    async def rows(self, sql: str, *values: Any) -> list[Any]:
        return await self._on_thread(lambda: self._db.execute(sql, values).fetchall())

    async def batches(self, sql: str, size: int) -> AsyncIterator[list[Any]]:
        cursor = await self._on_thread(lambda: self._db.execute(sql))
        while batch := await self._on_thread(lambda: list(islice(cursor, size))):
            yield batch

    async def add(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        def insert() -> None:
            # Many rows to a statement, since starting one costs more than storing a short row does.
            for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
                some = rows[start : start + _ROWS_IN_A_STATEMENT]
                values = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
                self._db.execute(f"INSERT INTO {table} VALUES {values}", list(chain.from_iterable(some)))

        if rows:
            await self._on_thread(insert)

    def close(self) -> None:
        self._db.interrupt()
        self._thread.shutdown()
        self._db.close(force=True)

    async def _on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


@asynccontextmanager
async def open_stage(folder: Path, waiting: Callable[[], None]) -> AsyncIterator[Stage]:
    """Imports lock the folder one at a time, so anything already in it was left by a killed import."""
    with folder.with_suffix(".lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                waiting()
                await asyncio.sleep(_TURN_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)
        await asyncio.to_thread(folder.mkdir)
        try:
            with closing(Stage(folder / _FILE_NAME)) as stage:
                await stage.run("stage.sql")
                yield stage
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            where = f"{folder}, or in SQLite's temporary folder (SQLITE_TMPDIR)"
            raise Unavailable(f"the import ran out of room in {where}; free some and repeat it: {error}") from error
        finally:
            shutil.rmtree(folder)
