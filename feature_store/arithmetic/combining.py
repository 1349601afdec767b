"""How one change combines with what a row holds, compiled. A record is an array of floats, some of which hold IDs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic.schema import Field, Records
from feature_store.arithmetic.views import RECENT_ENGAGERS, VIEWS
from feed_storage.compiled import compiled, find, inner
from feed_storage.records.ids import Ints

Floats = NDArray[np.float64]

# How a field combines. Any positive rule is the span of a decayed count.
_SUM, _LATEST, _ENGAGER = 0, -1, -2
# Where every pair's record has the other member and the time of the latest event.
_OTHER, _TOUCHED = 0, 1


def _rule_of(field: Field) -> int:
    return field.span or {"count": _SUM, "engaged": _ENGAGER}.get(field.kind, _LATEST)


# By view and field. It is passed as an argument, since numba's cache would not notice a change to a constant.
RULES = np.zeros((len(VIEWS), max(len(view.fields) for view in VIEWS)), np.int64)
for _index, _view in enumerate(VIEWS):
    RULES[_index, : len(_view.fields)] = [_rule_of(field) for field in _view.fields]


@compiled
def apply_changes(records: Floats, indexes: Ints, changes: Records, rules: Ints) -> None:
    """Applies each change to the record with its index."""
    for at in range(len(changes)):
        apply_change(records[indexes[at]], changes[at], rules)


@compiled
def apply_pair_changes(row: Floats, length: int, changes: Records, rules: Ints, pairs: int, recent: int) -> int:
    for at in range(len(changes)):
        length = apply_pair_change(row, length, changes[at], rules, pairs, recent)
    return length


@inner
def apply_change(record: Floats, change: Any, rules: Ints) -> None:
    rule = rules[change["view"], change["field"]]
    if rule == _ENGAGER:
        _note_engager(record, change["field"], change["other"], change["value"])
    else:
        record[change["field"]] = _combined(record[change["field"]], change["value"], rule)


@inner
def apply_pair_change(row: Floats, length: int, change: Any, rules: Ints, pairs: int, recent: int) -> int:
    """Changes a row of `length` records, laid out as `View` says, and returns its new length.

    `pairs` and `recent` are the view's. The array needs room for two more records, or for `View.most_records`.
    """
    others, other, time, own_rules = (
        row.view(np.int64)[:, _OTHER],
        change["other"],
        change["time"],
        rules[change["view"]],
    )
    events = _first_above(others, length, 0)

    at = events
    while at and (row[at - 1, _TOUCHED], -others[at - 1]) > (time, other):
        at -= 1
    if at and (row[at - 1, _TOUCHED], -others[at - 1]) == (time, other):
        at -= 1
    else:
        length, events = _insert(row, length, at, -other, time), events + 1
    apply_change(row[at], change, rules)

    at = _first_above(others, length, other - 1)
    is_new = at == length or others[at] != other
    if is_new:
        length = _insert(row, length, at, other, time)
    row[at, _TOUCHED] = max(row[at, _TOUCHED], time)
    apply_change(row[at], change, rules)

    if is_new and length - pairs > events:
        # The pair that has just stopped being one of the highest.
        length = _recount(row, length, events, others[length - pairs - 1], pairs, own_rules)
    if events > recent:
        oldest = -others[0]
        length = _recount(row, _remove(row, length, 0), events - 1, oldest, pairs, own_rules)
    return length


@inner
def _recount(row: Floats, length: int, events: int, other: int, pairs: int, rules: Ints) -> int:
    """Unless the pair is one of the highest, its totals become those of its recent events. Without any, it goes."""
    others = row.view(np.int64)[:, _OTHER]
    at = events + find(others[events:length], other)
    if at < events or at >= length - pairs:
        return length
    row[at, _TOUCHED:] = 0
    for event in range(events):
        if others[event] == -other:
            for field in range(_TOUCHED, row.shape[1]):
                row[at, field] = _combined(row[at, field], row[event, field], rules[field])
    return length if row[at, _TOUCHED] else _remove(row, length, at)


@inner
def _combined(held: float, value: float, rule: int) -> float:
    if rule == _SUM:
        return held + value
    if rule == _LATEST or held == 0 or value == 0:
        return max(held, value)
    return float(max(held, value) + rule * np.log1p(np.exp(-abs(held - value) / rule)))


@inner
def _note_engager(record: Floats, first: int, account: int, time: float) -> None:
    """Keeps the latest distinct accounts, latest first. Their times begin at `first`, straight after their numbers."""
    accounts, times = record.view(np.int64)[first - RECENT_ENGAGERS :], record[first:]
    at = 0
    while at < RECENT_ENGAGERS - 1 and accounts[at] != account:
        at += 1
    if (time, account) > (times[at], accounts[at]):
        while at and (time, account) > (times[at - 1], accounts[at - 1]):
            times[at], accounts[at], at = times[at - 1], accounts[at - 1], at - 1
        times[at], accounts[at] = time, account


@inner
def _first_above(others: Ints, length: int, other: int) -> int:
    low, high = 0, length
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if others[middle] > other else (middle + 1, high)
    return low


@inner
def _insert(row: Floats, length: int, at: int, other: int, time: int) -> int:
    words, width = row.view(np.int64).reshape(-1), row.shape[1]
    moved, to = words[at * width : length * width], words[(at + 1) * width :]
    for word in range(len(moved) - 1, -1, -1):
        to[word] = moved[word]
    row[at] = 0
    words[at * width + _OTHER], row[at, _TOUCHED] = other, time
    return length + 1


@inner
def _remove(row: Floats, length: int, at: int) -> int:
    words, width = row.view(np.int64).reshape(-1), row.shape[1]
    moved, to = words[(at + 1) * width : length * width], words[at * width :]
    for word in range(len(moved)):
        to[word] = moved[word]
    return length - 1
