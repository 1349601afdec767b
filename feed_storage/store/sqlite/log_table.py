"""Writes to the activity log's table, in the store's own transactions. `feed_storage/activity/sqlite.py` reads it.

Rows cross to SQLite joined into one value, because each statement that it runs must win the GIL again.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import json

from feed_storage.records.clock import DAY
from feed_storage.records.impressions import Impressions, key_number
from feed_storage.records.log_records import LogRecord, encode_record
from feed_storage.store.sqlite.database import Connection

_APPEND = """
    INSERT INTO activity_log (actor, record)
    SELECT value ->> 0, substr(?1, value ->> 1, value ->> 2) FROM jsonb_each(?2)"""
# The second value of these is a JSON object, with a list of keys for each actor.
_EACH_KEY = "FROM jsonb_each(?2) AS actors CROSS JOIN jsonb_each(actors.value) AS keys"
_KNOWN = f"""
    SELECT json_group_array(json_array(actor, known.key)) {_EACH_KEY}
    CROSS JOIN recent_keys AS known ON day IN (?1 - 1, ?1) AND actor = actors.key AND known.key = keys.value"""
_REMEMBER = f"INSERT OR IGNORE INTO recent_keys SELECT ?1, actors.key, keys.value {_EACH_KEY}"


def append_records(db: Connection, records: Sequence[LogRecord]) -> None:
    encoded = list(map(encode_record, records))
    if len(records) == 1:
        db.execute("INSERT INTO activity_log (actor, record) VALUES (?, ?)", (records[0].actor, encoded[0]))
    elif records:
        starts = accumulate(map(len, encoded), initial=1)
        spans = [(each.actor, start, len(blob)) for each, start, blob in zip(records, starts, encoded, strict=False)]
        db.execute(_APPEND, (b"".join(encoded), json.encode(spans).decode()))


def without_recent_repeats(db: Connection, records: Sequence[LogRecord], now: int) -> list[LogRecord | None]:
    """What is new of each record. Its keys are remembered for the rest of this day and all of the next."""
    if not records:
        return []
    keys = [(record.actor, _key_numbers(record)) for record in records]
    by_actor: dict[int, list[int]] = {}
    for actor, numbers in keys:
        by_actor.setdefault(actor, []).extend(numbers)
    values = now // DAY, json.encode(by_actor).decode()
    taken = json.decode(db.execute(_KNOWN, values).get, type=set[tuple[int, int]])
    db.execute(_REMEMBER, values)
    if not taken and db.changes() == sum(len(numbers) for _, numbers in keys):
        return list(records)
    new: list[LogRecord | None] = []
    for record, (actor, numbers) in zip(records, keys, strict=True):
        kept = []
        for index, number in enumerate(numbers):
            if (actor, number) not in taken:
                taken.add((actor, number))
                kept.append(index)
        is_partly_new = 0 < len(kept) < len(numbers)
        new.append(record.only(kept) if is_partly_new and isinstance(record, Impressions) else record if kept else None)
    return new


def _key_numbers(record: LogRecord) -> list[int]:
    if isinstance(record, Impressions) and record.short_keys:
        return memoryview(record.short_keys).cast("q").tolist()
    return [key_number(record.key)]
