"""Writes to the activity log's table, in the store's own transactions. `feed_storage/activity/sqlite.py` reads it.

Rows cross to SQLite joined into one value, because each statement that it runs must win the GIL again.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import json

from feed_storage.records.activity import IMPRESSION, Activity
from feed_storage.records.clock import DAY
from feed_storage.records.impressions import Impressions, key_number
from feed_storage.records.log_records import LogRecord, encode_record
from feed_storage.store.sqlite.database import Connection

_APPEND = """
    INSERT INTO activity_log (actor, record)
    SELECT value ->> 0, substr(?1, value ->> 1, value ->> 2) FROM jsonb_each(?2)"""
# Takes a list of actors, each with a list of keys. Finds the indexes, in both, of the keys that are known.
_KNOWN = """
    SELECT json_group_array(json_array(record.key, wanted.key))
    FROM jsonb_each(?2) AS record, jsonb_each(record.value, '$[1]') AS wanted
    WHERE EXISTS (
        SELECT 1 FROM recent_keys WHERE day IN (?1 - 1, ?1) AND actor = record.value ->> 0 AND key = wanted.value
    )"""
_REMEMBER = """
    INSERT OR IGNORE INTO recent_keys
    SELECT ?1, record.value ->> 0, wanted.value
    FROM jsonb_each(?2) AS record, jsonb_each(record.value, '$[1]') AS wanted"""


def append_records(db: Connection, records: Sequence[LogRecord]) -> None:
    encoded = list(map(encode_record, records))
    if len(records) == 1:
        db.execute("INSERT INTO activity_log (actor, record) VALUES (?, ?)", (records[0].actor, encoded[0]))
    elif records:
        starts = accumulate(map(len, encoded), initial=1)
        spans = [(each.actor, start, len(blob)) for each, start, blob in zip(records, starts, encoded, strict=False)]
        db.execute(_APPEND, (b"".join(encoded), json.encode(spans).decode()))


def is_impression(record: LogRecord) -> bool:
    return isinstance(record, Impressions) or (isinstance(record, Activity) and record.action == IMPRESSION)


def without_recent_repeats(db: Connection, records: Sequence[LogRecord], now: int) -> list[LogRecord | None]:
    """What is new of each record. Its keys are remembered for the rest of this day and all of the next."""
    if not records:
        return []
    keys = [(record.actor, _key_numbers(record)) for record in records]
    values = now // DAY, json.encode(keys).decode()
    taken = {(keys[record][0], keys[record][1][index]) for record, index in json.decode(db.execute(_KNOWN, values).get)}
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
