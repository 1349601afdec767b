"""Packed rows opened for changing, as one dictionary for each record."""

from collections.abc import Mapping
from struct import Struct
from typing import Any

import numpy as np

from feature_store.arithmetic.schema import Rows, View
from feature_store.arithmetic.views import VIEWS

Record = dict[str, Any]

_PACKING = {view: Struct("<" + "".join("q" if f.kind == "id" else "d" for f in view.fields)) for view in VIEWS}
_COUNT = Struct("<d")


class OpenRows:
    """Unpacks each record once for a batch, and leaves the rows that it was given as they were."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._open: dict[View, dict[int, Record]] = {view: {} for view in VIEWS}
        self._packed: dict[str, dict[int, bytes]] = {view.name: {} for view in VIEWS}

    def record(self, view: View, number: int) -> Record:
        opened = self._open[view]
        if (record := opened.get(number)) is None:
            record = opened[number] = _unpack(view, self._stored(view, number))
        return record

    def add_to_first(self, view: View, counts: Mapping[int, int]) -> None:
        """Adds to the first field of these rows, without unpacking the others."""
        packed, zeros = self._packed[view.name], bytes(view.dtype.itemsize)
        opened, given = self._open[view], self._rows.get(view.name, {})
        for number, count in counts.items():
            if number in opened:
                opened[number][view.names[0]] += count
            else:
                row = packed.get(number) or given.get(number) or zeros
                packed[number] = _COUNT.pack(_COUNT.unpack_from(row)[0] + count) + row[_COUNT.size :]

    def add_to_pair(self, view: View, number: int, other: int, time: int, count: str, by: int, last: str = "") -> None:
        """Changes one record of a row that has many. Evicting at once keeps the result the same for any batch size."""
        row, size = self._stored(view, number), view.dtype.itemsize
        others = np.frombuffer(row, "<i8")[:: len(view.fields)]
        at = int(others.searchsorted(other))
        known = at < len(others) and others[at] == other
        start, end = at * size, (at + 1 if known else at) * size
        record = _unpack(view, row[start:end])
        record[view.names[0]] = other
        record[count] += by
        for name in ("last_touched", last) if last and by > 0 else ("last_touched",):
            record[name] = max(record[name], time)
        row = row[:start] + _PACKING[view].pack(*record.values()) + row[end:]
        if len(row) > view.most_records * size:
            oldest = int(np.frombuffer(row, view.dtype)["last_touched"].argmin()) * size
            row = row[:oldest] + row[oldest + size :]
        self._packed[view.name][number] = row

    def pack(self) -> dict[str, dict[int, bytes]]:
        for view, opened in self._open.items():
            pack = _PACKING[view].pack
            self._packed[view.name].update({number: pack(*record.values()) for number, record in opened.items()})
        return self._packed

    def _stored(self, view: View, number: int) -> bytes:
        return self._packed[view.name].get(number) or self._rows.get(view.name, {}).get(number) or b""


def _unpack(view: View, packed: bytes) -> Record:
    if not packed:
        return dict.fromkeys(view.names, 0)
    return dict(zip(view.names, _PACKING[view].unpack(packed), strict=True))
