"""What the activity log holds, and how each record is written as bytes."""

from collections.abc import Callable, Iterable

from msgspec import DecodeError, msgpack

from feed_storage.records.activity import Activity
from feed_storage.records.impressions import Impressions

# Both have a `key`, an `actor` and a `time`. An impression is an `Activity` if it was imported, or has a dwell time.
LogRecord = Activity | Impressions

_ACTIVITY, _IMPRESSIONS = b"a", b"i"
_DECODERS: dict[bytes, Callable[[bytes], LogRecord]] = {
    _ACTIVITY: msgpack.Decoder(Activity).decode,
    _IMPRESSIONS: msgpack.Decoder(Impressions).decode,
}


def encode_record(record: LogRecord) -> bytes:
    return (_ACTIVITY if isinstance(record, Activity) else _IMPRESSIONS) + msgpack.encode(record)


def decode_record(encoded: bytes) -> LogRecord | None:
    """None if it can't be read."""
    try:
        return _DECODERS[encoded[:1]](encoded[1:])
    except (KeyError, DecodeError, UnicodeDecodeError):
        return None


def one_by_one(records: Iterable[LogRecord]) -> list[Activity]:
    """Slow: an object for each impression."""
    return [row for record in records for row in ([record] if isinstance(record, Activity) else record.one_by_one())]
