"""Import files as people save them, read as rows of text that know their line."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from feed_storage.errors import Invalid
from feed_tools.importing import unread
from feed_tools.importing.columns import Layout, Schema, find_required, lay_out, unsettled
from feed_tools.importing.formats.delimited import DUMP_START, open_delimited, open_dump
from feed_tools.importing.formats.documents import JsonTable
from feed_tools.importing.formats.parquet import ParquetTable
from feed_tools.importing.formats.table import Row, Source, Table, column_key, open_source
from feed_tools.importing.ids import EXACT_FLOATS
from feed_tools.importing.nested import as_structure
from feed_tools.importing.options import FileOptions, Mapped, ReadingOptions

# The line number, and either the text of each column that is read, by index, or the parse error.
TextRow = tuple[int, Sequence[str] | Invalid]

_NOT_TEXT = {
    b"PGDMP": "is in pg_dump's custom format; turn it into text with pg_restore --data-only --file",
    b"-- MySQL dump": "is SQL from mysqldump; export the table with mysql --batch or SELECT INTO OUTFILE",
    b"-- MariaDB dump": "is SQL from mariadb-dump; export the table with mariadb --batch or SELECT INTO OUTFILE",
}


class ImportFile:
    def __init__(self, table: Table, schema: Schema, options: FileOptions) -> None:
        self.table, self.schema, self.options = table, schema, options
        # JSON without a single object has no header that could lack a column.
        is_empty = table.is_typed and not table.header
        self.layout = Layout() if is_empty else lay_out(table.header, schema, options)
        self.used_options = {each.as_typed for each in options.mapped} if is_empty else self.layout.used

    def rows(self) -> Iterator[TextRow]:
        layout, width = self.layout, len(self.table.header)
        read = sorted({*layout.fields.values(), *(column.index for column in layout.states)})
        # Hand-typed rows may leave out their last cells, but a row that was cut short must not turn public.
        needed = [index for name, index in layout.fields.items() if name in self.schema.required]
        needed += [column.index for column in layout.states if not column.name.endswith("_at")]
        fewest = 1 + max((index for index in needed if index < width), default=0)
        needs_text = self.table.is_typed or bool(layout.nested)
        rows = self._values([*read, *layout.watched], fewest)
        return self._watched_as_text(rows, read if needs_text else ()) if needs_text or layout.watched else rows

    def _watched_as_text(self, rows: Iterator[Row], to_text: Sequence[int]) -> Iterator[TextRow]:
        for line, values in rows:
            if not isinstance(values, Invalid):
                for index in self.layout.watched:
                    if values[index]:
                        self._watch(index, values[index], line)
                for index in to_text:
                    if not isinstance(values[index], str):
                        values[index] = as_text(values[index])
            yield line, values

    def column(self, *indexes: int) -> Iterator[str]:
        """Reads the file once more, for what only a whole column can tell. Leaves out empty cells."""
        for _, values in self._values(indexes):
            if not isinstance(values, Invalid):
                yield from filter(None, (as_text(values[index]).strip() for index in indexes))

    def _values(self, wanted: Sequence[int], fewest: int = 0) -> Iterator[tuple[int, list[Any] | Invalid]]:
        nested, width = self.layout.nested, len(self.table.header)
        for line, values in self.table.rows([*(index for index in wanted if index < width), *dict(nested)]):
            if isinstance(values, Invalid) or (len(values) == width and not nested):
                yield line, values
            elif len(values) < fewest:
                yield line, Invalid(f"has {len(values)} cells, and the header has {width}")
            else:
                row = [*values[:width], *[""] * (width - len(values))]
                yield line, row + [self._inside(row[index], each) for index, each in nested] if nested else row

    def _inside(self, value: Any, mapped: Mapped) -> Any:
        for key in map(column_key, mapped.theirs.split(".")[1:]):
            value = as_structure(value) if isinstance(value, str) and value else value
            items = {column_key(str(name)): item for name, item in value.items()} if isinstance(value, dict) else {}
            if key not in items:
                return None
            value = items[key]
        self.used_options.add(mapped.as_typed)
        return value

    def _watch(self, index: int, value: Any, line: int) -> None:
        layout = self.layout
        for path, word in unread.hiding_parts(
            layout.watched[index], value, layout.settled, self.schema.kind == "posts"
        ):
            raise Invalid(f"on {self.table.unit} {line}, {unsettled([path], self.schema, word)}")


@asynccontextmanager
async def open_file(path: Path, schema: Schema, options: FileOptions) -> AsyncIterator[ImportFile]:
    """Whatever is wrong with the file as a whole, now or while it is read, is raised with its path."""
    try:
        with ExitStack() as stack:
            # Both may read the whole file, and the event loop has a lease to renew meanwhile.
            source = await asyncio.to_thread(stack.enter_context, open_source(path))
            yield ImportFile(await asyncio.to_thread(_open_table, source, schema, options), schema, options)
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise Invalid(f"{path}: can't be read: {getattr(error, 'strerror', None) or error}") from error
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from error


def check_mapped(options: ReadingOptions, used: Collection[str]) -> None:
    """A mistyped `--column` would leave unread the very column that it was meant for."""
    for typed in options.column:
        if typed not in used:
            raise Invalid(
                f"--column {typed}: applies to no file; check both names. If the file already has a column of our"
                " name, say which file is meant, as in --column posts:THEIRS=OURS"
            )


def _open_table(source: Source, schema: Schema, options: FileOptions) -> Table:
    """The content tells the format, whatever the file's name."""
    with source.content() as content:
        start = content.read(4096)
    if start.startswith(b"PAR1"):
        return ParquetTable(source)
    for mark, cause in _NOT_TEXT.items():
        if start.startswith(mark):
            raise Invalid(cause)
    if b"\0" in start[:64] and not options.header:
        raise Invalid("is not UTF-8 text or Parquet; save it as CSV in UTF-8")
    text = start.decode("utf-8-sig", "replace").lstrip()
    if re.match(r"\[\s*[{\]]|\{\s*\n", text):
        return JsonTable(source, has_one_on_each_line=False)
    if text.startswith("{") and not options.header:
        return JsonTable(source, has_one_on_each_line=True)
    required = partial(find_required, schema=schema, options=options)
    if DUMP_START.match(text):
        return open_dump(source, options, required, schema.kind)
    return open_delimited(source, options, required)


def as_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bytes():
            return value.decode(errors="surrogateescape")
        # Data frames keep whole numbers as floats, and empty cells as NaN, in any column that has gaps.
        case float() if value != value:
            return ""
        case float() if value.is_integer() and abs(value) < EXACT_FLOATS:
            return str(int(value))
        case date():
            return value.isoformat()
        case dict() | list() | bool():
            try:
                return msgspec.json.encode(value, enc_hook=str).decode()
            except UnicodeEncodeError as error:
                # The text that isn't UTF-8, for which the row will be refused.
                return error.object
        case _:
            return str(value)
