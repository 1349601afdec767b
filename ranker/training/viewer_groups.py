"""Divides the history among groups of viewers. A case has one viewer, so cases can be found a group at a time.

DuckDB sorts any number of rows within its memory limit, but a query with several large joins exceeds it.
"""

from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

from feature_store.arithmetic.views import DWELL_MS
from feature_store.offline.scratch import Scratch
from feed_storage.records.ids import MAX_ID

GROUP_ROWS = 300_000


def script(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sql").read_text()


def sort_by_viewer(scratch: Scratch) -> None:
    scratch.run(script("viewer_groups"), dwell_ms=DWELL_MS)


def viewer_groups(scratch: Scratch, *other_tables: str) -> Iterator[None]:
    """Points the views `group_events`, `group_actions` and `group_TABLE` at one group after another.

    The other tables are named `TABLE_by_actor`, and hold each group's rows together, by which DuckDB finds them.
    """
    tables = ("events", *other_tables)
    firsts = (f"SELECT actor FROM {table}_by_actor WHERE rowid % {GROUP_ROWS} = {GROUP_ROWS - 1}" for table in tables)
    bounds = {actor for (actor,) in scratch.rows(" UNION ALL ".join(firsts))}
    for low, high in pairwise(sorted({0, *bounds, MAX_ID})):
        for table in tables:
            rows = f"FROM {table}_by_actor WHERE actor >= {low} AND actor < {high}"
            scratch.run(f"CREATE OR REPLACE VIEW group_{table} AS {rows}")
        yield
