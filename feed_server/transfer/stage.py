"""A scratch DuckDB file that holds an import's rows, so that joining and sorting them needs little memory."""

import asyncio
import fcntl
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from feed_storage.errors import Unavailable

_SETTINGS: dict[str, Any] = {"memory_limit": "512MB", "threads": 2, "autoinstall_known_extensions": False}
_TURN_SECONDS = 0.2


class Stage:
    """Queries run on a thread, as the event loop has a lease to renew and Redis to watch meanwhile."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db

    async def run(self, script: str) -> None:
        await self.rows(files(__package__).joinpath(script).read_text())

    async def rows(self, sql: str, *values: object) -> list[Any]:
        return await asyncio.to_thread(lambda: self._db.execute(sql, values).fetchall())

    async def batches(self, sql: str, size: int) -> AsyncIterator[list[Any]]:
        with closing(self._db.cursor()) as cursor:
            await asyncio.to_thread(cursor.execute, sql)
            while batch := await asyncio.to_thread(cursor.fetchmany, size):
                yield batch

    async def add(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        def add() -> None:
            columns = {str(place): pa.array(column) for place, column in enumerate(zip(*rows, strict=True))}
            self._db.from_arrow(pa.table(columns)).insert_into(table)

        if rows:
            await asyncio.to_thread(add)


@asynccontextmanager
async def open_stage(folder: Path, waiting: Callable[[], None]) -> AsyncIterator[Stage]:
    """Imports take turns at the folder, so whatever is in it was left by one that was killed."""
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
            with duckdb.connect(folder / "stage.duckdb", config=_SETTINGS) as db:
                stage = Stage(db)
                await stage.rows("SET enable_progress_bar = false")
                await stage.run("stage.sql")
                yield stage
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise Unavailable(f"the import ran out of room in {folder}; free some and repeat it: {error}") from error
        finally:
            shutil.rmtree(folder)
