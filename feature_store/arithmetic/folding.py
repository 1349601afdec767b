"""How each event changes the stored rows: by sums, maxima and decayed counts, so that order doesn't matter."""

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
    social = [event for event in activity if event.action in _SOCIAL]
    actors = {event.actor for event in social}
    return {
        POST_STATS.name: {event.post for event in activity},
        AUTHOR_STATS.name: {event.author for event in activity} | actors,
        VIEWER_STATS.name: {event.actor for event in activity},
        CONVERSATION.name: {event.root for event in social},
        VIEWER_AUTHOR.name: {event.author for event in social} | actors,
        VIEWER_CONVERSATION.name: actors,
    }


def fold(rows: Rows, activity: Iterable[Activity]) -> dict[str, dict[int, bytes]]:
    """The rows that the activity changes, as they are after it. A row that isn't given starts from nothing."""
    opened, impressions = OpenRows(rows), []
    for event in activity:
        if event.action == did.IMPRESSION:
            impressions.append(event)
        elif event.action == did.POST:
            _fold_post(opened, event)
        elif event.action in _ENGAGEMENTS:
            _fold_engagement(opened, event, *_ENGAGEMENTS[event.action])
        else:
            _fold_other(opened, event)
    if impressions:
        _fold_impressions(opened, impressions)
    return opened.pack()


def _fold_impressions(rows: OpenRows, events: Sequence[Activity]) -> None:
    """Folds impressions in bulk, since they are most of all activity. They update the same rows as `_tallies` picks."""
    of_others = [event for event in events if event.actor != event.author]
    rows.add_to_first(POST_STATS, Counter([event.post for event in events]))
    rows.add_to_first(AUTHOR_STATS, Counter([event.author for event in of_others]))
    rows.add_to_first(VIEWER_STATS, Counter([event.actor for event in of_others]))
    for (actor, time), together in groupby(events, attrgetter("actor", "time")):
        viewer = rows.record(VIEWER_STATS, actor)
        _keep_latest(viewer, "last_shown", time)
        _add_to_decayed_count(viewer, "impression_pace_at", time, SHORT, len(list(together)))


def _fold_post(rows: OpenRows, event: Activity) -> None:
    rows.record(POST_STATS, event.post)
    author, conversation = rows.record(AUTHOR_STATS, event.author), rows.record(CONVERSATION, event.root)
    for record in (author, conversation, rows.record(VIEWER_STATS, event.author)):
        record["posts"] += 1
        _keep_latest(record, "last_active", event.time)
    _keep_latest(conversation, "last_posted", event.time)
    _add_to_decayed_count(author, "posting_pace_at", event.time, LONG)
    rows.add_to_pair(VIEWER_CONVERSATION, event.actor, event.root, event.time, "posts", 1)


def _fold_engagement(rows: OpenRows, event: Activity, count: str, by: int) -> None:
    time, own = event.time, event.actor == event.author
    post, conversation = rows.record(POST_STATS, event.post), rows.record(CONVERSATION, event.root)
    viewer = rows.record(VIEWER_STATS, event.actor)
    for record in _tallies(rows, event):
        record[count] += by
        record["engagements"] += by
    conversation["engagements"] += by
    rows.add_to_pair(VIEWER_CONVERSATION, event.actor, event.root, time, "engagements", by)
    if own:
        post["own_engagements"] += by
    else:
        viewer["engagements_with_replies"] += by * (event.post != event.root)
        rows.add_to_pair(VIEWER_AUTHOR, event.actor, event.author, time, "engagements", by, "last_engaged")
        rows.add_to_pair(VIEWER_AUTHOR, event.author, event.actor, time, "engagements_back", by, "last_engaged_back")
    if by < 0:
        return
    for record in (conversation, viewer, rows.record(AUTHOR_STATS, event.actor)):
        _keep_latest(record, "last_active", time)
    _keep_latest(post, "last_engaged", time)
    _add_to_decayed_count(post, "short_pace_at", time, SHORT)
    _add_to_decayed_count(post, "medium_pace_at", time, MEDIUM)
    _add_to_decayed_count(conversation, "short_pace_at", time, SHORT)
    if not own:
        _note_engager(post, event)
        _add_to_decayed_count(rows.record(AUTHOR_STATS, event.author), "long_pace_at", time, LONG)
        _add_to_decayed_count(viewer, "short_pace_at", time, SHORT)
        _add_to_decayed_count(viewer, "long_pace_at", time, LONG)
        _keep_latest(viewer, "newest_engaged", time_of(event.post))
        viewer["engagements_in_first_hour"] += time - time_of(event.post) < HOUR


def _fold_other(rows: OpenRows, event: Activity) -> None:
    for record in _tallies(rows, event):
        if event.action == did.DWELL:
            record["dwells"] += event.dwell_ms > DWELL_MS
            record["long_dwells"] += event.dwell_ms > LONG_DWELL_MS
            # By its logarithm, since a screen that was left on says little.
            record["log_dwell"] += log1p(event.dwell_ms / SECOND)
        else:
            record["hides" if event.action == did.HIDE else "custom_actions"] += 1
    viewer = rows.record(VIEWER_STATS, event.actor)
    if event.action == did.DWELL and event.dwell_ms > DWELL_MS:
        _keep_latest(viewer, "last_dwelt", event.time)
    elif event.action == did.HIDE and event.actor != event.author:
        rows.add_to_pair(VIEWER_AUTHOR, event.actor, event.author, event.time, "hides", 1)


def _tallies(rows: OpenRows, event: Activity) -> list[Record]:
    """The records that an event counts in.

    Acting on one's own post counts only for the post, not in one's author or viewer stats.
    """
    post = rows.record(POST_STATS, event.post)
    if event.actor == event.author:
        return [post]
    return [post, rows.record(AUTHOR_STATS, event.author), rows.record(VIEWER_STATS, event.actor)]


def _keep_latest(record: Record, field: str, time: int) -> None:
    record[field] = max(record[field], time)


def _add_to_decayed_count(record: Record, decayed: str, time: int, span: int, count: int = 1) -> None:
    at = record[decayed]
    # One at a time, so that rounding doesn't depend on where a batch ends.
    for _ in range(count):
        at = (at if at > time else time) + span * log1p(exp(-abs(at - time) / span))
    record[decayed] = at


def _note_engager(post: Record, event: Activity) -> None:
    times = {post[engager]: post[engaged] for engaged, engager in _ENGAGER_SLOTS if post[engager]}
    times[event.actor] = max(times.get(event.actor, 0), event.time)
    latest_first = sorted(((time, account) for account, time in times.items()), reverse=True)
    for (engaged, engager), (time, account) in zip(_ENGAGER_SLOTS, latest_first, strict=False):
        post[engaged], post[engager] = time, account
