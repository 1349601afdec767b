"""Cases from the training log: for each session, the served posts that the viewer saw, and what they did to them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from feature_store.arithmetic import CONTEXT_PREFIX
from feed_storage.blobs import Blobs
from feed_storage.blobs.event_log import EventLog
from feed_storage.records.activity import POST, Activity
from ranker.served_log import HEAD_PREFIX, PAGES, RANKED
from ranker.training.case import Case, Logged, note_outcome


class _Served(NamedTuple):
    time: int
    request_id: str
    session: int
    position: int


@dataclass(slots=True)
class _Session:
    case: Case
    positions: dict[int, int] = field(default_factory=dict)
    logged: dict[int, Logged] = field(default_factory=dict)


async def log_cases(blobs: Blobs, activity: Sequence[Activity], window: int) -> tuple[list[Case], list[Activity]]:
    """Returns the cases, and the activity that no served page accounts for."""
    served = await _served(blobs, activity)
    sessions: dict[int | str, _Session] = {}
    rest = []
    for event in activity:
        pages = [*served.get((event.actor, event.post), ()), *served.get((event.request_id, event.post), ())]
        if event.action == POST or not (page := _cause(event, pages, window)):
            rest.append(event)
            continue
        key = page.session or page.request_id
        if not (session := sessions.get(key)):
            session = sessions[key] = _Session(Case(page.time, event.actor, [], {}))
        if session.case.viewer != event.actor:
            continue
        session.case.time = min(session.case.time, page.time, event.time)
        session.positions.setdefault(event.post, page.position)
        note_outcome(session.case.outcomes, event)
    if sessions:
        async for rows in EventLog(blobs, RANKED).read():
            _add_logged(sessions, rows)
    for session in sessions.values():
        case = session.case
        case.posts, case.positions = list(session.positions), list(session.positions.values())
        case.logged = session.logged
    return sorted((session.case for session in sessions.values()), key=lambda case: case.time), rest


async def _served(blobs: Blobs, activity: Sequence[Activity]) -> dict[tuple[int | str, int], set[_Served]]:
    """The pages that held each post that was seen: by viewer, or by request where the viewer had no account yet."""
    seen = {(who, event.post) for event in activity if event.action != POST for who in (event.actor, event.request_id)}
    served = defaultdict(set)
    async for rows in EventLog(blobs, PAGES).read():
        columns = [rows[name].to_pylist() for name in ("viewer", "post", *_Served._fields)]
        for viewer, post, time, request_id, session, position in zip(*columns, strict=True):
            if (key := (viewer if viewer > 0 else request_id, post)) in seen:
                served[key].add(_Served(time, request_id, session, position))
    return served


def _cause(event: Activity, pages: Collection[_Served], window: int) -> _Served | None:
    """The page that the event names, or else the last one before it.

    A named page may be later, if the client's clock is slow.
    """
    named = [page for page in pages if page.request_id == event.request_id and abs(event.time - page.time) <= window]
    return max(named or [page for page in pages if 0 <= event.time - page.time <= window], default=None)


def _add_logged(sessions: dict[int | str, _Session], rows: pa.Table) -> None:
    keys = zip(rows["session"].to_pylist(), rows["post"].to_pylist(), strict=True)
    wanted = [
        (row, session, post)
        for row, (number, post) in enumerate(keys)
        if (session := sessions.get(number)) and post in session.positions
    ]
    if not wanted:
        return
    rows = rows.take([row for row, _, _ in wanted])
    names = np.array([n for n in rows.column_names if "__" in n and not n.startswith((HEAD_PREFIX, CONTEXT_PREFIX))])
    values = np.array([rows[name].to_numpy() for name in names], np.float32).reshape(len(names), len(rows)).T
    # NaN is a value that was read. Null is a column that only another model in the same file read.
    was_read = np.array([rows[name].is_valid().to_numpy() for name in names], bool).reshape(len(names), len(rows)).T
    was_read[rows["features_missing"].to_numpy()] = False
    names_read: dict[bytes, tuple[str, ...]] = {}
    facts = zip(wanted, rows["time"].to_pylist(), rows["context"].to_pylist(), values, was_read, strict=True)
    for (_, session, post), time, context, row, read in facts:
        if not session.logged:
            session.case.time = min(session.case.time, time)
            session.case.context = msgspec.json.decode(context)
        if (pattern := read.tobytes()) not in names_read:
            names_read[pattern] = tuple(names[read].tolist())
        session.logged[post] = Logged(names_read[pattern], row[read])
