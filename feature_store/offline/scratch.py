"""Room to join and sort more than fits in memory: a DuckDB database that spills to a temporary folder."""

import errno
import shutil
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb
import pyarrow as pa
from numpy.typing import NDArray

from feed_storage.errors import Unavailable

MEMORY_LIMIT = "256MB"
BATCH_ROWS = 100_000

Columns = Mapping[str, NDArray[Any]]


class Scratch:
    """A query names its parameters, as in `$until`."""

    def __init__(self) -> None:
        self.folder = Path(mkdtemp(prefix="homefeed-training-"))
        # With one thread, rows that tie come out in the same order in every run.
        spilled = str(self.folder / "spilled")
        self._db = duckdb.connect(config={"memory_limit": MEMORY_LIMIT, "temp_directory": spilled, "threads": 1})
        self._db.execute("SET enable_progress_bar = false")
        self.close = weakref.finalize(self, _remove, self._db, self.folder)

    def run(self, script: str, **values: object) -> None:
        for statement in self._db.extract_statements(script):
            self._db.execute(statement, {name: values[name] for name in statement.named_parameters})

    def run_on(self, given: pa.Table | pa.RecordBatch | Columns, script: str, **values: object) -> None:
        """The script reads the rows as the table `given`."""
        self._db.register("given", pa.table(given))
        self.run(script, **values)
        self._db.unregister("given")

    def rows(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, values).fetchall()

    def columns(self, query: str, **values: object) -> Columns:
        return as_columns(self._db.sql(query, params=values).to_arrow_table())

    def batches(self, query: str, size: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        """Other statements may run between one batch and the next."""
        with self._db.cursor() as cursor:
            yield from cursor.sql(query).to_arrow_reader(size)


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    scratch = Scratch()
    try:
        yield scratch
    except (duckdb.IOException, duckdb.OutOfMemoryException, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause, where = str(error).partition("\n")[0], scratch.folder.parent
        raise Unavailable(f"training ran out of room in {where}; name another folder in TMPDIR: {cause}") from error
    finally:
        scratch.close()


def as_columns(rows: pa.Table | pa.RecordBatch) -> Columns:
    return {name: rows[name].to_numpy(zero_copy_only=False) for name in rows.column_names}


def _remove(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    db.close()
    shutil.rmtree(folder, ignore_errors=True)
