"""Every feature: its name, its meaning and its arithmetic. Alike features share a group, and one numpy pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from feature_store.arithmetic import views
from feature_store.arithmetic.reading import Reading, as_table, places
from feature_store.arithmetic.schema import View
from feed_storage.records.clock import DAY, SECOND
from feed_storage.records.ids import among, time_of

# "Never" reads as this long ago and not as NaN, so that a constraint on the feature covers it too.
LONGEST_SECONDS = 365 * DAY / SECOND


@dataclass(frozen=True)
class Feature:
    name: str
    description: str
    # For a constrained model: 1 if more of it must never make a post worse, -1 if never better.
    direction: int = 0


@dataclass(frozen=True)
class Group:
    features: Sequence[Feature]
    # A row for each feature, with a column for each post or one for all.
    values: Callable[[Reading], Any]


def _one(name: str, description: str, values: Callable[[Reading], Any], direction: int = 0) -> Group:
    return Group([Feature(name, description, direction)], values)


def _counts(view: View, records: str, rising: Sequence[str] = ()) -> Group:
    counts = [field for field in view.fields if field.kind == "count"]
    first, read = view.fields.index(counts[0]), attrgetter(records)
    features = [Feature(f"{view.name}__{f.name}", f.description, int(f.name in rising)) for f in counts]
    return Group(features, lambda r: as_table(read(r)).T[first : first + len(counts)])


# What each count is taken to be, for each impression, until there are impressions to say otherwise.
_PRIORS = {"click": 0.2, "dwell": 0.3, "like": 0.02, "reply": 0.003, "repost": 0.003, "hide": 0.001}
_PRIOR_IMPRESSIONS = 5
_PRIOR_COUNTS = np.array([*_PRIORS.values(), 8])[:, None] * _PRIOR_IMPRESSIONS


def _rates(view: View, records: str) -> Group:
    read = attrgetter(records)

    def rates(r: Reading) -> Any:
        tally = as_table(read(r)).T
        return (tally[1:8] + _PRIOR_COUNTS) / (tally[0] + _PRIOR_IMPRESSIONS)

    features = [
        Feature(f"{view.name}__{action}_rate", f"Each impression's chance of a {action}.") for action in _PRIORS
    ]
    return Group([*features, Feature(f"{view.name}__mean_dwell", "Seconds of dwell for each impression.")], rates)


def _seconds_since(*moments: tuple[str, str, Callable[[Reading], Any], int]) -> Group:
    def seconds(r: Reading) -> Any:
        times = np.array([moment(r) for _, _, moment, _ in moments])
        return np.minimum(np.maximum((r.now - times) / SECOND, 0), LONGEST_SECONDS)

    return Group([Feature(name, f"Seconds since {what}.", way) for name, what, _, way in moments], seconds)


def _paces(*paces: tuple[str, str, str, str, int, str]) -> Group:
    spans = np.array([[span] for *_, span, _ in paces], np.float64)

    def faded(r: Reading) -> Any:
        at = np.array([getattr(r, records)[field] for _, _, records, field, _, _ in paces])
        # Undoing leaves a pace as it was, so the count caps it: liking over and over gains nothing.
        caps = np.array([getattr(r, records)[cap] for _, _, records, _, _, cap in paces])
        return np.minimum(np.exp(np.minimum(np.maximum((at - r.now) / spans, -20), 20)), caps)

    return Group([Feature(name, what, int(name == "author_stats__posting_pace")) for name, what, *_ in paces], faded)


def _ratio(name: str, description: str, records: str, count: str, of: str) -> Group:
    read = attrgetter(records)
    return _one(name, description, lambda r: (read(r)[count] + 0.5) / (np.maximum(read(r)[of], 0) + 1))


def _engager_affinity(r: Reading) -> Any:
    return r.partners["engagements"].take(places(r.partners, r.engagers)).sum(axis=0)


def _followed_engagers(r: Reading) -> Any:
    return among(r.engagers.ravel(), r.request.following).reshape(r.engagers.shape).sum(axis=0)


# fmt: off
GROUPS = (
    _one("request__post_age_seconds", "Seconds since the post was written; never negative.",
         lambda r: np.maximum(r.now - r.created, 0) / SECOND, -1),
    _one("request__is_reply", "1 if the post is a reply.", lambda r: [bool(p.ancestors) for p in r.request.posts]),
    _one("request__replies_to_viewer", "1 if the post is a reply to one of the viewer's.",
         lambda r: [p.target_author == r.request.viewer for p in r.request.posts], 1),
    _one("request__text_length", "Characters in the post.", lambda r: [len(p.text) for p in r.request.posts]),
    _one("request__follows_author", "1 if the viewer follows the author.",
         lambda r: among(r.authors, r.request.following), 1),
    _one("request__followed_engagers", "How many of the post's last 4 engagers the viewer follows.",
         _followed_engagers, 1),
    _counts(views.POST_STATS, "post"),
    _counts(views.AUTHOR_STATS, "author"),
    _counts(views.VIEWER_STATS, "viewer"),
    _counts(views.CONVERSATION, "conversation"),
    _counts(views.VIEWER_AUTHOR, "pair", rising=["engagements"]),
    _counts(views.VIEWER_CONVERSATION, "part"),
    _rates(views.POST_STATS, "post"),
    _rates(views.AUTHOR_STATS, "author"),
    _rates(views.VIEWER_STATS, "viewer"),
    _seconds_since(
        ("post_stats__quiet_seconds", "the post was last engaged with", lambda r: r.post["last_engaged"], -1),
        ("author_stats__idle_seconds", "the author last posted or engaged", lambda r: r.author["last_active"], -1),
        ("conversation__age_seconds", "the conversation began", lambda r: time_of(r.roots), -1),
        ("conversation__quiet_seconds", "anyone added to it", lambda r: r.conversation["last_active"], -1),
        ("viewer_author__quiet_seconds", "the viewer engaged with the author", lambda r: r.pair["last_engaged"], -1),
        ("viewer_author__quiet_back_seconds", "the author engaged with the viewer",
         lambda r: r.pair["last_engaged_back"], -1),
        ("viewer_conversation__quiet_seconds", "the viewer took part in the conversation",
         lambda r: r.part["last_touched"], 0),
    ),
    _seconds_since(
        ("viewer_stats__idle_seconds", "the viewer last posted or engaged", lambda r: r.viewer["last_active"], 0),
    ),
    _paces(
        ("post_stats__short_pace", "Engagements, fading over 15 minutes.",
         "post", "short_pace_at", views.SHORT, "engagements"),
        ("post_stats__medium_pace", "Engagements, fading over 6 hours.",
         "post", "medium_pace_at", views.MEDIUM, "engagements"),
        ("conversation__short_pace", "Engagements in the conversation, fading over 15 minutes.",
         "conversation", "short_pace_at", views.SHORT, "engagements"),
        ("author_stats__long_pace", "Engagements that the author received, fading over 14 days.",
         "author", "long_pace_at", views.LONG, "engagements"),
        ("author_stats__posting_pace", "The author's posts, fading over 14 days.",
         "author", "posting_pace_at", views.LONG, "posts"),
    ),
    _paces(
        ("viewer_stats__short_pace", "The viewer's engagements, fading over 15 minutes.",
         "viewer", "short_pace_at", views.SHORT, "engagements"),
        ("viewer_stats__long_pace", "The viewer's engagements, fading over 14 days.",
         "viewer", "long_pace_at", views.LONG, "engagements"),
        ("viewer_stats__impression_pace", "The viewer's impressions, fading over 15 minutes.",
         "viewer", "impression_pace_at", views.SHORT, "impressions"),
    ),
    _ratio("author_stats__engagements_per_post", "Engagements received for each post.",
           "author", "engagements", "posts"),
    _ratio("viewer_stats__like_share", "The share of the viewer's engagements that are likes.",
           "viewer", "likes", "engagements"),
    _ratio("viewer_stats__share_with_replies", "The share of the viewer's engagements that are with replies.",
           "viewer", "engagements_with_replies", "engagements"),
    _ratio("viewer_stats__share_in_first_hour", "The share of them that are with posts under an hour old.",
           "viewer", "engagements_in_first_hour", "engagements"),
    _one("viewer_author__share", "The share of the viewer's engagements that went to the author.",
         lambda r: r.pair["engagements"] / (np.fmax(r.viewer["engagements"], 0) + 5), 1),
    _one("viewer_author__engager_affinity", "The viewer's engagements with the post's last 4 engagers.",
         _engager_affinity),
    _one("viewer_stats__post_lead_seconds", "How long after the viewer was last active the post was written.",
         lambda r: (r.created - r.viewer["last_active"]) / SECOND, 1),
    _one("viewer_stats__post_advance_seconds", "How much newer the post is than any that the viewer engaged with.",
         lambda r: (r.created - r.viewer["newest_engaged"]) / SECOND, 1),
)
# fmt: on

FEATURES = tuple(feature for group in GROUPS for feature in group.features)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
