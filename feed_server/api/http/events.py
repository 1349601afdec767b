"""Parses the body of `RecordEvents` one event at a time, so that a bad event doesn't fail the batch."""

import json
import re
from contextlib import suppress
from typing import Any

from starlette.requests import Request

from feed_server.api.grpc.event_batches import EventBatch
from feed_server.api.http.requests import ACCOUNT_HEADER, fill, json_body, merge, merge_query, named_account
from feed_server.limits import BATCH, check_count
from feed_storage.errors import Invalid
from homefeed.v1.feed_pb2 import Event

_LONGEST_INTEGER = 30
_SURROGATE = re.compile(r"[\ud800-\udfff]")


async def batch_of(request: Request, limit: int) -> EventBatch:
    batch, account = EventBatch(), named_account(request)
    for fields in _listed(await json_body(request, limit)):
        try:
            batch.request.events.append(_event(fields, account))
        except Invalid as error:
            batch.add_unreadable(_event_id(fields), str(error))
    merge_query(request, batch.request)
    return batch


def _listed(body: bytes) -> list[Any]:
    """The standard library's parser is used since it passes bad strings and numbers on, instead of stopping at them."""
    try:
        fields = json.loads(body.decode(errors="surrogateescape") or "{}", parse_int=_integer, strict=False)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"body: must be a JSON object ({error})") from None
    events = fields.get("events") if isinstance(fields, dict) else None
    if not isinstance(fields, dict) or fields.keys() - {"events"} or not isinstance(events, list | None):
        raise Invalid("body: must be a JSON object with only `events`, a list")
    check_count("events", events or [], BATCH)
    return events or []


def _integer(digits: str) -> float:
    # `int` would raise for thousands of digits.
    return int(digits) if len(digits) <= _LONGEST_INTEGER else float(digits)


def _event(fields: Any, account: str) -> Event:
    if not isinstance(fields, dict):
        raise Invalid("event: must be a JSON object")
    for name, value in fields.items():
        # Protobuf fails with a SystemError when it looks up such a name of a field or an action.
        if _SURROGATE.search(name) or (isinstance(value, str) and _SURROGATE.search(value)):
            raise Invalid(f"event: {name} must be valid UTF-8")
    event = Event()
    merge("event", fields | {name: _rounded(fields[name]) for name in ("dwellMs", "dwell_ms") if name in fields}, event)
    if account:
        fill(event, "viewer_id", account, ACCOUNT_HEADER)
    return event


def _rounded(milliseconds: object) -> object:
    """Browsers measure time in fractions of a millisecond."""
    if isinstance(milliseconds, float | str):
        with suppress(ValueError, OverflowError):
            return round(float(milliseconds))
    return milliseconds


def _event_id(fields: Any) -> str:
    event_id = fields.get("eventId", fields.get("event_id")) if isinstance(fields, dict) else None
    return event_id if isinstance(event_id, str) else ""
