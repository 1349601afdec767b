"""Features as they stood at a past instant, by running the history through the arithmetic that serving uses."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic import compute, fold
from feature_store.request import FeatureRequest
from feed_storage.records.activity import POST, Activity
from feed_storage.records.graph import Graph
from feed_storage.records.ids import NO_INTS, id_at
from feed_storage.records.posts import Post
from feed_storage.store.contract import Store

_BATCH = 10_000
_TIME = attrgetter("time")


@dataclass(frozen=True)
class Past:
    """All that features are made from."""

    # In order of time.
    activity: Sequence[Activity]
    posts: Mapping[int, Post]
    graphs: Mapping[int, Graph]
    account_ids: Mapping[int, str]


async def read_past(store: Store) -> Past:
    """Many short reads, so that a running server's writes never wait."""
    activity: list[Activity] = []
    position = 0
    while True:
        batch, position = await store.history.after(position, _BATCH)
        activity += batch
        if len(batch) < _BATCH:
            break
    activity.sort(key=_TIME)
    posts: dict[int, Post] = {}
    ids = iter({event.post for event in activity})
    while some := list(islice(ids, _BATCH)):
        posts |= await store.posts.get(some)
    viewers = sorted({event.actor for event in activity if event.action != POST})
    account_ids: dict[int, str] = {}
    for start in range(0, len(viewers), _BATCH):
        account_ids |= await store.accounts.names(viewers[start : start + _BATCH])
    graphs = {viewer: graph for viewer in viewers if len((graph := await store.ties.graph(viewer)).following)}
    return Past([event for event in activity if event.post in posts], posts, graphs, account_ids)


class Replay:
    """Replays the history forwards only.

    An event counts from the next millisecond, so a label never leaks into its own features.
    """

    def __init__(self, past: Past) -> None:
        self._past = past
        self._rows: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        self._folded = 0

    def features(self, viewer: int, now: int, posts: Sequence[int]) -> NDArray[np.float32]:
        self._advance(now)
        past = self._past
        graph = past.graphs.get(viewer)
        following = graph.following[graph.since < id_at(now)] if graph else NO_INTS
        candidates = [past.posts[post] for post in posts]
        return compute(FeatureRequest.of(viewer, past.account_ids[viewer], now, candidates, following, {}), self._rows)

    def _advance(self, now: int) -> None:
        activity = self._past.activity
        if self._folded and activity[self._folded - 1].time >= now:
            raise ValueError("a replay can't go back in time")
        end = bisect_left(activity, now, self._folded, key=_TIME)
        for start in range(self._folded, end, _BATCH):
            for view, rows in fold(self._rows, activity[start : min(start + _BATCH, end)]).items():
                self._rows[view].update(rows)
        self._folded = end
