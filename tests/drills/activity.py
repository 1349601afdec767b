"""Holds the history against the events that were sent, and the features against a rebuild from it."""

import asyncio
from collections import Counter

import numpy as np

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.request import FeatureRequest
from feed_server.app.archiving import archive_log
from feed_server.app.features import open_features
from feed_server.app.workers import catch_up
from feed_storage.errors import Unavailable
from tests.drills.ledger import check_history
from tests.waiting import eventually

# The log has to stand still for this long, since servers send inferred impressions a while after the page.
_STILL_SECONDS = 1
_CATCHING_UP_SECONDS = 600
_POSTS_AT_ONCE = 500


async def audit_history(core, traffics, since, found):
    recorded = Counter()
    async for events in core.history.scan(since, columns=("request_id", "post", "action")):
        for request, post, action in zip(*(column.to_pylist() for column in events.columns), strict=True):
            recorded["" if action == "post" else request, post, action] += 1
    for traffic in traffics:
        check_history(traffic.ledger.events, recorded, found)


async def served_features(core, traffics, now):
    """Every built-in feature, as a server would read it, for each account of each traffic and each of its posts."""
    online, values = (await open_features(core)).online, {}
    for traffic in traffics:
        ids = [post.id for post in traffic.ledger.posts.values() if post.id and not post.original]
        posts = sorted((await core.store.posts.get(ids)).values(), key=lambda post: post.id)
        for name, account in (await core.store.accounts.numbers(traffic.viewers + traffic.authors)).items():
            following = (await core.store.ties.graph(account)).following
            for start in range(0, len(posts), _POSTS_AT_ONCE):
                request = FeatureRequest.of(account, name, now, posts[start : start + _POSTS_AT_ONCE], following, {})

                async def whole(request=request):
                    return not (read := await online.read(request, FEATURE_NAMES)).missing and read

                values[name, start] = (await eventually(whole)).values
    return values


async def until_caught_up(core):
    async def has_caught_up():
        await catch_up(core)
        return True

    async with asyncio.timeout(_CATCHING_UP_SECONDS):
        await eventually(has_caught_up, ignoring=Unavailable, every=0.5, patience=_CATCHING_UP_SECONDS)


async def until_folded(core):
    """Until the features reflect every event, and no more are on their way."""
    ends = None
    while True:
        await until_caught_up(core)
        if ends == (ends := await core.activity.ends()):
            return
        await asyncio.sleep(_STILL_SECONDS)


async def until_archived(core):
    """The workers would hold the last events for most of a minute, so this archives those beside them."""

    async def is_archived():
        ends = await core.activity.ends()
        await archive_log(core)
        return await core.history.unarchived_from(ends) == ends

    await eventually(is_archived, Unavailable, every=1, patience=_CATCHING_UP_SECONDS)


def compare_features(served, rebuilt, found):
    """Decayed counts are sums of floats, whose rounding depends on how the events were batched."""
    for (account, start), values in rebuilt.items():
        is_same = np.isclose(served[account, start], values, rtol=1e-5, atol=1e-6, equal_nan=True)
        for column in np.flatnonzero(~is_same.all(axis=0)):
            row = is_same[:, column].argmin()
            ours, theirs = served[account, start][row, column], values[row, column]
            found.unequal.append(f"{FEATURE_NAMES[column]} for {account} is {ours}, and {theirs} after a rebuild")
