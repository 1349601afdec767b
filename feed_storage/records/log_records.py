"""What the activity log holds, and how each record is written as bytes."""

from collections.abc import Callable

from msgspec import DecodeError, msgpack

from feed_storage.records.activity import Activity
from feed_storage.records.exposures import Exposure
from feed_storage.records.impressions import Impressions
from feed_storage.records.tag_edits import TagEdit

# All have a `key`, an `actor` and a `time`. An impression is an `Activity` if it was imported, or has a dwell time.
# The last two are not events: only experiments read an exposure, and only trends a tag edit.
LogRecord = Activity | Impressions | Exposure | TagEdit

_TAGS: dict[type[LogRecord], bytes] = {Activity: b"a", Impressions: b"i", Exposure: b"e", TagEdit: b"t"}
_DECODERS: dict[bytes, Callable[[bytes], LogRecord]] = {
    tag: msgpack.Decoder(kind).decode for kind, tag in _TAGS.items()
}


def encode_record(record: LogRecord) -> bytes:
    return _TAGS[type(record)] + msgpack.encode(record)


def decode_record(encoded: bytes) -> LogRecord | None:
    """None if it can't be read."""
    try:
        return _DECODERS[encoded[:1]](encoded[1:])
    except (KeyError, DecodeError, UnicodeDecodeError):
        return None
