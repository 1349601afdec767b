"""The `tags` cell of a posts file: a list as a database or a data frame writes one, or tags with separators."""

import re

from feed_server.limits import check_tags
from feed_storage.errors import Invalid
from feed_tools.importing.nested import as_list

# A tag may have spaces in it, so a space separates only where a # follows.
_BETWEEN = re.compile(r"[,;|\t\r\n，、]|\s(?=[#＃])")


def parse_tags(cell: str) -> tuple[str, ...]:
    items = as_list(cell) if cell.startswith(("[", "{", "c(")) else _BETWEEN.split(cell)
    if items is None and cell.startswith("[") and cell.endswith("]"):
        # DuckDB and Spark write a list without quotes.
        items = _BETWEEN.split(cell[1:-1])
    if items is None or not all(item is None or type(item) in (str, int) for item in items):
        raise Invalid("tags: must be words with commas between them, or a JSON or PostgreSQL array of words")
    return check_tags("tags", [str(item) for item in items if item is not None and str(item).strip()])
