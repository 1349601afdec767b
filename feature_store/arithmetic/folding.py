"""How each deed changes the stored rows. Sums, maxima and paces, so that the order of arrival doesn't matter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import exp, log1p
from operator import attrgetter

from feature_store.arithmetic.records import OpenRows, Record
from feature_store.arithmetic.schema import Rows
from feature_store.arithmetic.views import (
    AUTHOR_STATS,
    CONVERSATION,
    DWELL_MS,
    LONG,
    LONG_DWELL_MS,
    MEDIUM,
    POST_STATS,
    RECENT_ENGAGERS,
    SHORT,
    VIEWER_AUTHOR,
    VIEWER_CONVERSATION,
    VIEWER_STATS,
)
from feed_storage.records import activity as did
from feed_storage.records.activity import Activity
from feed_storage.records.clock import HOUR, SECOND
from feed_storage.records.ids import time_of

_ENGAGEMENTS = {
    did.CLICK: ("clicks", 1),
    did.LIKE: ("likes", 1),
    did.REPLY: ("replies", 1),
    did.REPOST: ("reposts", 1),
    did.UNLIKE: ("likes", -1),
    did.UNREPLY: ("replies", -1),
    did.UNREPOST: ("reposts", -1),
}
_SOCIAL = {*_ENGAGEMENTS, did.POST, did.HIDE}
_ENGAGER_SLOTS = [(f"engaged_{n}", f"engager_{n}") for n in range(RECENT_ENGAGERS)]


def touched(activity: Sequence[Activity]) -> dict[str, set[int]]:
    """For each view, the rows that `fold` may read or change."""
    social = [deed for deed in activity if deed.action in _SOCIAL]
    actors = {deed.actor for deed in social}
    return {
        POST_STATS.name: {deed.post for deed in activity},
        AUTHOR_STATS.name: {deed.author for deed in activity} | actors,
        VIEWER_STATS.name: {deed.actor for deed in activity},
        CONVERSATION.name: {deed.root for deed in social},
        VIEWER_AUTHOR.name: {deed.author for deed in social} | actors,
        VIEWER_CONVERSATION.name: actors,
    }


def fold(rows: Rows, activity: Iterable[Activity]) -> dict[str, dict[int, bytes]]:
    """The rows that the activity changes, as they are after it. A row that isn't given starts from nothing."""
    opened, impressions = OpenRows(rows), []
    for deed in activity:
        if deed.action == did.IMPRESSION:
            impressions.append(deed)
        elif deed.action == did.POST:
            _fold_post(opened, deed)
        elif deed.action in _ENGAGEMENTS:
            _fold_engagement(opened, deed, *_ENGAGEMENTS[deed.action])
        else:
            _fold_other(opened, deed)
    if impressions:
        _fold_impressions(opened, impressions)
    return opened.pack()


def _fold_impressions(rows: OpenRows, deeds: Sequence[Activity]) -> None:
    """Together, since they are most of all activity. They count where `_tallies` says."""
    of_others = [deed for deed in deeds if deed.actor != deed.author]
    rows.add_to_first(POST_STATS, Counter([deed.post for deed in deeds]))
    rows.add_to_first(AUTHOR_STATS, Counter([deed.author for deed in of_others]))
    rows.add_to_first(VIEWER_STATS, Counter([deed.actor for deed in of_others]))
    for (actor, time), together in groupby(deeds, attrgetter("actor", "time")):
        viewer = rows.record(VIEWER_STATS, actor)
        _keep_latest(viewer, "last_shown", time)
        for _ in together:
            _quicken(viewer, "impression_pace_at", time, SHORT)


def _fold_post(rows: OpenRows, deed: Activity) -> None:
    rows.record(POST_STATS, deed.post)
    author, conversation = rows.record(AUTHOR_STATS, deed.author), rows.record(CONVERSATION, deed.root)
    for record in (author, conversation, rows.record(VIEWER_STATS, deed.author)):
        record["posts"] += 1
        _keep_latest(record, "last_active", deed.time)
    _keep_latest(conversation, "last_posted", deed.time)
    _quicken(author, "posting_pace_at", deed.time, LONG)
    rows.add_to_pair(VIEWER_CONVERSATION, deed.actor, deed.root, deed.time, "posts", 1)


def _fold_engagement(rows: OpenRows, deed: Activity, count: str, by: int) -> None:
    time, own = deed.time, deed.actor == deed.author
    post, conversation = rows.record(POST_STATS, deed.post), rows.record(CONVERSATION, deed.root)
    viewer = rows.record(VIEWER_STATS, deed.actor)
    for record in _tallies(rows, deed):
        record[count] += by
        record["engagements"] += by
    conversation["engagements"] += by
    rows.add_to_pair(VIEWER_CONVERSATION, deed.actor, deed.root, time, "engagements", by)
    if own:
        post["own_engagements"] += by
    else:
        viewer["engagements_with_replies"] += by * (deed.post != deed.root)
        rows.add_to_pair(VIEWER_AUTHOR, deed.actor, deed.author, time, "engagements", by, "last_engaged")
        rows.add_to_pair(VIEWER_AUTHOR, deed.author, deed.actor, time, "engagements_back", by, "last_engaged_back")
    if by < 0:
        return
    for record in (conversation, viewer, rows.record(AUTHOR_STATS, deed.actor)):
        _keep_latest(record, "last_active", time)
    _keep_latest(post, "last_engaged", time)
    _quicken(post, "short_pace_at", time, SHORT)
    _quicken(post, "medium_pace_at", time, MEDIUM)
    _quicken(conversation, "short_pace_at", time, SHORT)
    if not own:
        _note_engager(post, deed)
        _quicken(rows.record(AUTHOR_STATS, deed.author), "long_pace_at", time, LONG)
        _quicken(viewer, "short_pace_at", time, SHORT)
        _quicken(viewer, "long_pace_at", time, LONG)
        _keep_latest(viewer, "newest_engaged", time_of(deed.post))
        viewer["engagements_in_first_hour"] += time - time_of(deed.post) < HOUR


def _fold_other(rows: OpenRows, deed: Activity) -> None:
    for record in _tallies(rows, deed):
        if deed.action == did.DWELL:
            record["dwells"] += deed.dwell_ms > DWELL_MS
            record["long_dwells"] += deed.dwell_ms > LONG_DWELL_MS
            # By its logarithm, since a screen that was left on says little.
            record["log_dwell"] += log1p(deed.dwell_ms / SECOND)
        else:
            record["hides" if deed.action == did.HIDE else "custom_actions"] += 1
    viewer = rows.record(VIEWER_STATS, deed.actor)
    if deed.action == did.DWELL and deed.dwell_ms > DWELL_MS:
        _keep_latest(viewer, "last_dwelt", deed.time)
    elif deed.action == did.HIDE and deed.actor != deed.author:
        rows.add_to_pair(VIEWER_AUTHOR, deed.actor, deed.author, deed.time, "hides", 1)


def _tallies(rows: OpenRows, deed: Activity) -> list[Record]:
    """What authors do to their own posts counts for the post, and flatters neither their standing nor their tastes."""
    post = rows.record(POST_STATS, deed.post)
    if deed.actor == deed.author:
        return [post]
    return [post, rows.record(AUTHOR_STATS, deed.author), rows.record(VIEWER_STATS, deed.actor)]


def _keep_latest(record: Record, field: str, time: int) -> None:
    record[field] = max(record[field], time)


def _quicken(record: Record, pace: str, time: int, span: int) -> None:
    at = record[pace]
    record[pace] = (at if at > time else time) + span * log1p(exp(-abs(at - time) / span))


def _note_engager(post: Record, deed: Activity) -> None:
    times = {post[engager]: post[engaged] for engaged, engager in _ENGAGER_SLOTS if post[engager]}
    times[deed.actor] = max(times.get(deed.actor, 0), deed.time)
    latest_first = sorted(((time, account) for account, time in times.items()), reverse=True)
    for (engaged, engager), (time, account) in zip(_ENGAGER_SLOTS, latest_first, strict=False):
        post[engaged], post[engager] = time, account
