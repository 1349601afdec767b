"""Every built-in feature: its name, its meaning and its arithmetic."""

from typing import Any

import numpy as np

from feature_store.arithmetic import views
from feature_store.arithmetic.groups import (
    Feature,
    Group,
    counts,
    paces,
    rates,
    ratio,
    seconds_between,
    seconds_since,
    single,
)
from feature_store.arithmetic.reading import Reading, Records, places
from feed_storage.records.clock import SECOND
from feed_storage.records.ids import among, time_of
from feed_storage.records.media import MediaKind

_APPROVAL = ("likes", "reposts", "engagements")


def _engager_affinity(r: Reading) -> Any:
    return r.partners["engagements"].take(places(r.partners, r.engagers)).sum(axis=0)


def _followed_engagers(r: Reading) -> Any:
    return among(r.engagers.ravel(), r.request.following).reshape(r.engagers.shape).sum(axis=0)


def _media_count(r: Reading, kind: MediaKind) -> list[int]:
    return [sum(media.kind == kind for media in post.media) if post.media else 0 for post in r.request.posts]


def _interest(tally: Records, prior: Any, impressions: int) -> Any:
    """The mean of four signs of attention, for each impression, as if some at the prior had come first."""
    signs = (tally["clicks"] + tally["dwells"] + tally["long_dwells"] + tally["log_dwell"] / 4) / 4
    return (np.fmax(signs, 0) + prior * impressions) / (np.fmax(tally["impressions"], 0) + impressions)


def _blends(r: Reading) -> Any:
    """Sums and products, which trees could only build step by step, and from far more examples."""
    viewer, post = _interest(r.viewer, 0.4, 4), _interest(r.post, _interest(r.author, 0.4, 10), 10)
    viewer_shown, post_shown = np.fmax(r.viewer["impressions"], 0), np.fmax(r.post["impressions"], 0)
    viewer_likes = (np.fmax(r.viewer["likes"], 0) + 0.2) / (viewer_shown + 10)
    post_likes = (np.fmax(r.post["likes"], 0) + 2) / (post_shown + 100)
    liking = np.where(viewer_shown + post_shown, viewer_likes * post_likes, np.nan)
    return [viewer.repeat(len(post)), post, viewer + post, liking]


_BLENDS = (
    Feature("viewer_stats__interest", "A blend of the viewer's rates of clicks and dwell."),
    Feature("post_stats__interest", "The same for the post, starting from its author's.", 1),
    Feature("viewer_stats__post_interest", "The sum of the viewer's interest and the post's.", 1),
    Feature("viewer_stats__post_liking", "The viewer's like rate times the post's; unknown without impressions.", 1),
)

# fmt: off
GROUPS = (
    single("request__post_age_seconds", "Seconds since the post was written; never negative.",
           lambda r: np.maximum(r.now - r.created, 0) / SECOND, -1),
    single("request__is_reply", "1 if the post is a reply.", lambda r: [bool(p.ancestors) for p in r.request.posts]),
    single("request__replies_to_viewer", "1 if the post is a reply to one of the viewer's.",
           lambda r: [p.target_author == r.request.viewer for p in r.request.posts], 1),
    single("request__text_length", "Characters in the post.", lambda r: [len(p.text) for p in r.request.posts]),
    single("request__images", "How many images the post has.", lambda r: _media_count(r, MediaKind.IMAGE)),
    single("request__videos", "How many videos the post has.", lambda r: _media_count(r, MediaKind.VIDEO)),
    single("request__follows_author", "1 if the viewer follows the author.",
           lambda r: among(r.authors, r.request.following), 1),
    single("request__followed_engagers", "How many of the post's last 4 engagers the viewer follows.",
           _followed_engagers, 1),
    counts(views.POST_STATS, "post", rising=_APPROVAL),
    counts(views.AUTHOR_STATS, "author", rising=_APPROVAL),
    counts(views.VIEWER_STATS, "viewer"),
    counts(views.CONVERSATION, "conversation", rising=_APPROVAL),
    counts(views.VIEWER_AUTHOR, "pair", rising=_APPROVAL),
    counts(views.VIEWER_CONVERSATION, "part"),
    rates(views.POST_STATS, "post"),
    rates(views.AUTHOR_STATS, "author"),
    rates(views.VIEWER_STATS, "viewer"),
    seconds_since(
        ("post_stats__quiet_seconds", "the post was last engaged with", lambda r: r.post["last_engaged"], -1),
        ("author_stats__idle_seconds", "the author last posted or engaged", lambda r: r.author["last_active"], -1),
        ("conversation__age_seconds", "the conversation began", lambda r: time_of(r.roots), -1),
        ("conversation__quiet_seconds", "anyone added to it", lambda r: r.conversation["last_active"], -1),
        ("conversation__last_post_seconds", "its latest post", lambda r: r.conversation["last_posted"], -1),
        ("viewer_author__quiet_seconds", "the viewer engaged with the author", lambda r: r.pair["last_engaged"], -1),
        ("viewer_author__quiet_back_seconds", "the author engaged with the viewer",
         lambda r: r.pair["last_engaged_back"], -1),
        ("viewer_conversation__quiet_seconds", "the viewer took part in the conversation",
         lambda r: r.part["last_touched"], 0),
    ),
    seconds_since(
        ("viewer_stats__idle_seconds", "the viewer last posted or engaged", lambda r: r.viewer["last_active"], 0),
        ("viewer_stats__unshown_seconds", "the viewer's last impression", lambda r: r.viewer["last_shown"], 0),
        ("viewer_stats__undwelt_seconds", "the viewer's last dwell of over 5 s", lambda r: r.viewer["last_dwelt"], 0),
    ),
    paces(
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
        direction=1,
    ),
    paces(
        ("viewer_stats__short_pace", "The viewer's engagements, fading over 15 minutes.",
         "viewer", "short_pace_at", views.SHORT, "engagements"),
        ("viewer_stats__long_pace", "The viewer's engagements, fading over 14 days.",
         "viewer", "long_pace_at", views.LONG, "engagements"),
        ("viewer_stats__impression_pace", "The viewer's impressions, fading over 15 minutes.",
         "viewer", "impression_pace_at", views.SHORT, "impressions"),
    ),
    ratio("author_stats__engagements_per_post", "Engagements received for each post.",
          "author", "engagements", "posts", direction=1),
    ratio("viewer_stats__like_share", "The share of the viewer's engagements that are likes.",
          "viewer", "likes", "engagements"),
    ratio("viewer_stats__share_with_replies", "The share of the viewer's engagements that are with replies.",
          "viewer", "engagements_with_replies", "engagements"),
    ratio("viewer_stats__share_in_first_hour", "The share of them that are with posts under an hour old.",
          "viewer", "engagements_in_first_hour", "engagements"),
    single("viewer_author__share", "The share of the viewer's engagements that went to the author.",
           lambda r: r.pair["engagements"] / (np.fmax(r.viewer["engagements"], 0) + 5), 1),
    single("viewer_author__engager_affinity", "The viewer's engagements with the post's last 4 engagers.",
           _engager_affinity, 1),
    single("viewer_author__engagements_per_post", "The viewer's engagements for each of the author's posts.",
           lambda r: r.pair["engagements"] / (np.fmax(r.author["posts"], 0) + 1), 1),
    single("post_stats__engagers", "How many others have engaged with the post, up to 4.",
           lambda r: np.count_nonzero(r.engagers, axis=0), 1),
    Group(_BLENDS, _blends),
    seconds_between(
        ("viewer_stats__post_lead_seconds", "the viewer's last activity to the post",
         lambda r: r.created - r.viewer["last_active"], 1),
        ("viewer_stats__post_advance_seconds", "the newest post that the viewer engaged with to this one",
         lambda r: r.created - r.viewer["newest_engaged"], 1),
        ("viewer_stats__post_news_seconds", "the viewer's last activity to the post's last engagement",
         lambda r: r.post["last_engaged"] - r.viewer["last_active"], 1),
        ("viewer_stats__conversation_news_seconds", "the viewer's last activity to the conversation's",
         lambda r: r.conversation["last_active"] - r.viewer["last_active"], 1),
        ("viewer_conversation__post_lead_seconds", "the viewer's last part in the conversation to the post",
         lambda r: r.created - r.part["last_touched"], 1),
        ("viewer_conversation__away_seconds", "the viewer's last part in the conversation to their last anywhere",
         lambda r: r.viewer["last_active"] - r.part["last_touched"], 0),
        ("conversation__moved_on_seconds", "the post to the conversation's latest",
         lambda r: r.conversation["last_posted"] - r.created, -1),
    ),
)
# fmt: on

FEATURES = tuple(feature for group in GROUPS for feature in group.features)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
