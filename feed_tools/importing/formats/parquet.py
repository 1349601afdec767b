"""Parquet files, read a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feed_tools.importing.formats.table import Row, Source

_BATCH = 5000
_EXACT_IN_FLOAT32 = 2**24


class ParquetTable:
    unit, is_typed, marks_nulls, separator = "row", True, True, ""

    def __init__(self, source: Source) -> None:
        self._source = source
        with source.content() as content:
            self.header: Sequence[str] = pq.ParquetFile(content).schema_arrow.names

    def rows(self, wanted: Sequence[int]) -> Iterator[Row]:
        names = {self.header[index] for index in wanted}
        with self._source.content() as content:
            batches = pq.ParquetFile(content).iter_batches(_BATCH, columns=list(names), use_threads=False)
            columns = (
                [_values(batch[name]) if name in names else repeat(None, len(batch)) for name in self.header]
                for batch in batches
            )
            yield from enumerate(map(list, chain.from_iterable(zip(*batch, strict=True) for batch in columns)), 1)


def _values(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    if pa.types.is_float32(column.type):
        # As a Python float, a large value would seem to have digits that it has lost.
        return [f"{value:.6E}" if value and abs(value) >= _EXACT_IN_FLOAT32 else value for value in values]
    return values
