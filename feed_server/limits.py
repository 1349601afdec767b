"""The limits on what callers and import files may bring, and the checks that name the field at fault."""

import re
from collections.abc import Mapping, Sized

import msgspec

from feed_storage.errors import Invalid
from feed_storage.records.activity import BUILT_IN

ID_BYTES = 256
URL_BYTES = 2048
TEXT_BYTES = 65_536
ATTRIBUTES_BYTES = 16_384
ATTRIBUTES_DEPTH = 32
THREAD_DEPTH = 500
# How many entries one page may look at to find visible ones.
SCAN_LIMIT = 5000
DEFAULT_PAGE = 20
LARGEST_PAGE = 200
BATCH = 1000
EXTRA_CANDIDATES = 200
CONTEXT_ENTRIES = 32
CURSOR_BYTES = 4096
DWELL_MS = 86_400_000
ACTION_NAME_LENGTH = 64
REQUEST_BYTES = 4 * 1024 * 1024

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ACTION_NAME = re.compile(r"[a-z][a-z0-9_]*")
_URL = re.compile(r'https?://[^\s"<>\\/?#@\x00-\x1f\x7f]+([/?#][^\s"<>\\\x00-\x1f\x7f]*)?', re.IGNORECASE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')


def check_size(field: str, text: str, limit: int) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Invalid(f"{field}: must be valid UTF-8") from None
    if size > limit:
        raise Invalid(f"{field}: {size:,} bytes is over the limit of {limit:,}")
    return text


def check_id(field: str, value: str) -> str:
    if not value or value.isspace():
        raise Invalid(f"{field}: must not be empty")
    return check_optional_id(field, value)


def check_optional_id(field: str, value: str) -> str:
    if _CONTROL.search(check_size(field, value, ID_BYTES)):
        raise Invalid(f"{field}: must not hold control characters")
    return value


def check_url(field: str, url: str) -> str:
    if not _URL.fullmatch(check_size(field, url, URL_BYTES)):
        raise Invalid(f"{field}: must be a whole http or https URL, with no password, space or quote in it")
    return url


def check_not_negative(field: str, value: int) -> int:
    if value < 0:
        raise Invalid(f"{field}: must not be negative")
    return value


def check_count(field: str, items: Sized, limit: int) -> None:
    if len(items) > limit:
        raise Invalid(f"{field}: {len(items):,} is over the limit of {limit:,}")


def check_text(text: str) -> str:
    return check_size("text", text, TEXT_BYTES)


def check_attributes(attributes: str) -> str:
    if not check_size("attributes", attributes, ATTRIBUTES_BYTES):
        return attributes
    depth = 0
    for bracket in re.findall(r"[][{}]", _JSON_STRING.sub("", attributes)):
        depth += 1 if bracket in "[{" else -1
        if depth > ATTRIBUTES_DEPTH:
            raise Invalid(f"attributes: nested deeper than the limit of {ATTRIBUTES_DEPTH}")
    try:
        msgspec.json.decode(attributes, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        raise Invalid(f"attributes: must be JSON ({error})") from error
    return attributes


def check_context(context: Mapping[str, str]) -> dict[str, str]:
    check_count("context", context, CONTEXT_ENTRIES)
    return {check_id("context", key): check_size("context", value, ID_BYTES) for key, value in context.items()}


def check_custom_action(field: str, name: str) -> str:
    if not _ACTION_NAME.fullmatch(check_size(field, name, ACTION_NAME_LENGTH)):
        raise Invalid(f"{field}: must be a lower-case letter, then such letters, digits or underscores")
    if name in BUILT_IN:
        raise Invalid(f"{field}: {name} is a built-in action")
    return name


def check_dwell(dwell_ms: int) -> int:
    if check_not_negative("dwell_ms", dwell_ms) > DWELL_MS:
        raise Invalid(f"dwell_ms: {dwell_ms:,} is over the limit of {DWELL_MS:,}")
    return dwell_ms


def page_size(limit: int) -> int:
    return min(check_not_negative("limit", limit) or DEFAULT_PAGE, LARGEST_PAGE)
