"""Who is looking, as they stand at the start of a request."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feed_storage.caches import Caches
from feed_storage.caches.cache import read_together
from feed_storage.caches.reactions import RecentReactions
from feed_storage.records.graph import Graph
from feed_storage.records.ids import NO_INTS, Ints


@dataclass(frozen=True, slots=True)
class Viewer:
    number: int
    id: str
    graph: Graph
    barred: frozenset[int]
    reactions: RecentReactions
    # Ascending; read only for feeds.
    seen: Ints

    def follows(self, account: int) -> bool:
        following = self.graph.following.data
        at = bisect_left(following, account)
        return at < len(following) and following[at] == account


async def load_viewer(caches: Caches, viewer_id: str) -> Viewer:
    number = await caches.accounts.find(viewer_id)
    [graphs, reactions], _ = await read_together(
        caches.redis, [(caches.graphs, [number]), (caches.reactions, [number])]
    )
    graph = graphs[number]
    return Viewer(number, viewer_id, graph, frozenset(graph.barred.tolist()), reactions[number], NO_INTS)


async def load_feed_viewer(
    caches: Caches, viewer_id: str, number: int, plain: Sequence[bytes]
) -> tuple[Viewer, list[bytes | None]]:
    """Also reads what the viewer has seen, and the `plain` keys, in the same round trip."""
    found, values = await read_together(
        caches.redis, [(caches.graphs, [number]), (caches.reactions, [number]), (caches.seen, [number])], plain
    )
    graph, reactions, seen = (each[number] for each in found)
    seen = np.concatenate([seen, reactions.posts])
    seen.sort()
    return Viewer(number, viewer_id, graph, frozenset(graph.barred.tolist()), reactions, seen), values
