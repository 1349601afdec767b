"""Users' text and feed items, for a terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from homefeed.v1.feed_pb2 import FeedItem

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_AGES = ((365 * 86_400, "y"), (86_400, "d"), (3600, "h"), (60, "min"))
_EXCERPT = 160


def plain(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return _CONTROL.sub(" ", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    made = Table(*headings, box=box.SIMPLE_HEAD if headings else None, show_header=bool(headings), show_edge=False)
    for row in rows:
        made.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return made


def words(enum_name: str, prefix: str) -> str:
    return enum_name.removeprefix(prefix).replace("_", " ").lower()


def card(item: "FeedItem", now: int) -> Text:
    from homefeed.v1.feed_pb2 import RecommendationReason

    post = item.post
    seconds = max(now // 1000 - post.create_time.seconds, 0)
    notes = [next((f"{seconds // unit} {name}" for unit, name in _AGES if seconds >= unit), "now")]
    counts = ((post.like_count, "like", "likes"), (post.reply_count, "reply", "replies"))
    notes += [f"{count} {one if count == 1 else many}" for count, one, many in counts if count]
    if item.HasField("parent"):
        notes.append(f"to {item.parent.author_id}")
    if item.reposted_by:
        notes.append(f"reposted by {', '.join(item.reposted_by)}")
    if item.recommendation_reason:
        notes.append(words(RecommendationReason.Name(item.recommendation_reason), "RECOMMENDATION_REASON_"))
    if item.seen:
        notes.append("seen")
    text = post.text or (f"Re: {item.parent.text}" if item.parent.text else "(no text)")
    excerpt = text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"
    return Text.assemble(
        (plain(post.author_id), "bold"), (plain(" · ".join(["", *notes])), "dim"), "\n", plain(excerpt)
    )
