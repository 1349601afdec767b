"""The columns of each kind of import file, and the checks that one row can pass by itself."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec

from feed_server import limits
from feed_server.transfer.media_cells import parse_media
from feed_server.transfer.times import parse_time
from feed_storage.errors import Invalid
from feed_storage.records.activity import CLICK, DWELL, HIDE, IMPRESSION, LIKE, REPLY, REPOST, UNLIKE
from feed_storage.records.clock import DAY
from feed_storage.records.posts import Audience
from feed_storage.records.profiles import Kind as AccountKind

Cells = dict[str, str]
# In the order of the columns of the kind's table in stage.sql, after `line`.
Values = tuple[str | int | None, ...]

_ACTIONS = (IMPRESSION, CLICK, DWELL, LIKE, UNLIKE, REPLY, REPOST, HIDE)
_AUDIENCES = {audience.name.lower(): audience for audience in Audience}
_ACCOUNT_KINDS = {kind.name.lower(): kind.value for kind in AccountKind}
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
# How database dumps spell an empty cell.
_NULLS = frozenset({"NULL", "null", r"\N"})
# Not 1.500, which is 1500 in much of the world.
_DURATION = re.compile(r"(?!\d{1,3}\.\d{3}$)-?\d{1,15}(\.\d+)?([eE]\+?\d\d?)?")
_QUOTED = 40


@dataclass(frozen=True)
class Rules:
    now: int
    custom_actions: Collection[str]


@dataclass(frozen=True)
class Kind:
    required: tuple[str, ...]
    optional: tuple[str, ...]
    parse: Callable[[Cells, Rules], Values]


def parse_row(kind: Kind, cells: Cells, rules: Rules) -> Values:
    try:
        "".join(cells.values()).encode()
    except UnicodeEncodeError:
        raise Invalid("is not UTF-8; save the file in that encoding") from None
    return kind.parse(cells, rules)


def _account(cells: Cells, rules: Rules) -> Values:
    kind = _optional(cells, "kind").lower().removeprefix("account_kind_")
    if kind and kind not in _ACCOUNT_KINDS:
        raise Invalid(f"kind: {kind[:_QUOTED]!r} is none of {', '.join(_ACCOUNT_KINDS)}")
    name, avatar = (
        limits.check_optional_id("display_name", _optional(cells, "display_name")),
        _optional(cells, "avatar_url"),
    )
    profile = _ACCOUNT_KINDS.get(kind), name or None, limits.check_url("avatar_url", avatar) if avatar else None
    standing = _flag(cells, "protected"), _flag(cells, "suspended")
    return _id(cells, "account_id"), *profile, *standing, _optional_time(cells, "updated_at")


def _flag(cells: Cells, field: str) -> bool | None:
    if (word := _optional(cells, field).lower()) and word not in _FLAGS:
        raise Invalid(f"{field}: {word[:_QUOTED]!r} is neither true nor false")
    return _FLAGS.get(word)


def _follow(cells: Cells, rules: Rules) -> Values:
    times = _optional_time(cells, "created_at"), _optional_time(cells, "deleted_at")
    return _id(cells, "follower_id"), _id(cells, "followee_id"), *times, _optional(cells, "status") == "pending"


def _block_or_mute(cells: Cells, rules: Rules) -> Values:
    times = _optional_time(cells, "created_at"), _optional_time(cells, "deleted_at")
    return _id(cells, "account_id"), _id(cells, "target_id"), *times, False


def _post(cells: Cells, rules: Rules) -> Values:
    post, author, time = _id(cells, "post_id"), _id(cells, "author_id"), _time(cells, "created_at")
    parent, original = (
        limits.check_optional_id(field, _optional(cells, field)) for field in ("reply_to_post_id", "repost_of_post_id")
    )
    if parent and original:
        raise Invalid("repost_of_post_id: a post is a reply or a repost, not both")
    deleted = _optional_time(cells, "deleted_at")
    # Some databases write a far date for "never", and a delete can't be taken back.
    if deleted and deleted > max(time, rules.now) + DAY:
        raise Invalid("deleted_at: is in the future; leave it empty for a post that isn't deleted")
    text, attributes = limits.check_text(cells.get("text", "")), limits.check_attributes(_optional(cells, "attributes"))
    media = parse_media(cell) if (cell := _optional(cells, "media")) else ()
    # Dumps often copy the original's media onto its reposts, which feeds show as the original anyway.
    content = text, _audience(cells), attributes, msgspec.json.encode(media).decode() if media and not original else ""
    place = limits.check_optional_id("place_id", _optional(cells, "place_id"))
    place_and_update = (
        place if place and place != author and not original else None,
        _optional_time(cells, "updated_at"),
    )
    return post, author, time, *content, parent or original or None, bool(original), deleted, *place_and_update


def _event(cells: Cells, rules: Rules) -> Values:
    viewer, post = _id(cells, "viewer_id"), _id(cells, "post_id")
    action = cells.get("action", "").strip().lower()
    if action not in rules.custom_actions and (action := action.removeprefix("action_")) not in _ACTIONS:
        known = ", ".join(_ACTIONS)
        raise Invalid(f"action: {action[:_QUOTED]!r} is none of {known}; name your own with --custom-action")
    dwell = _optional(cells, "dwell_ms") or "0"
    if not _DURATION.fullmatch(dwell):
        raise Invalid(f"dwell_ms: {dwell[:_QUOTED]!r} is not plain milliseconds; write digits alone, such as 1500")
    return viewer, post, action, _time(cells, "created_at"), limits.check_dwell(round(float(dwell)))


def _audience(cells: Cells) -> int:
    name = _optional(cells, "audience").lower().removeprefix("audience_") or "public"
    if name not in _AUDIENCES:
        raise Invalid(f"audience: {name[:_QUOTED]!r} is neither {' nor '.join(_AUDIENCES)}")
    return _AUDIENCES[name].value


def _id(cells: Cells, field: str) -> str:
    return limits.check_id(field, cells.get(field, "").strip())


def _optional(cells: Cells, field: str) -> str:
    value = cells.get(field, "").strip()
    return "" if value in _NULLS else value


def _time(cells: Cells, field: str) -> int:
    if not (time := _optional_time(cells, field)):
        raise Invalid(f"{field}: must not be empty")
    return time


def _optional_time(cells: Cells, field: str) -> int | None:
    return parse_time(field, text) if (text := _optional(cells, field)) else None


KINDS = {
    "accounts": Kind(
        ("account_id",), ("kind", "display_name", "avatar_url", "protected", "suspended", "updated_at"), _account
    ),
    "blocks": Kind(("account_id", "target_id"), ("created_at", "deleted_at"), _block_or_mute),
    "mutes": Kind(("account_id", "target_id"), ("created_at", "deleted_at"), _block_or_mute),
    "follows": Kind(("follower_id", "followee_id"), ("created_at", "deleted_at", "status"), _follow),
    "posts": Kind(
        ("post_id", "author_id", "created_at"),
        (
            "text",
            "audience",
            "reply_to_post_id",
            "repost_of_post_id",
            "attributes",
            "media",
            "deleted_at",
            "place_id",
            "updated_at",
        ),
        _post,
    ),
    "events": Kind(("viewer_id", "post_id", "action", "created_at"), ("dwell_ms",), _event),
}
