"""Who is looking, as they stand at the start of a request."""

from bisect import bisect_left
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct

from feed_storage.caches import Caches
from feed_storage.caches.cache import read_together
from feed_storage.caches.reactions import RecentReactions
from feed_storage.records.graph import Graph
from feed_storage.records.ids import NO_INTS, Ints
from feed_storage.records.preferences import NO_PREFERENCES, Preferences
from feed_storage.records.profiles import NO_PROFILE, Profile


class Viewer(Struct, frozen=True):
    number: int
    id: str
    profile: Profile
    graph: Graph
    barred: frozenset[int]
    reactions: RecentReactions
    # Read only for feeds.
    seen: Ints
    preferences: Preferences = NO_PREFERENCES

    def follows(self, account: int) -> bool:
        return _has(self.graph.following, account)

    def is_blocked(self, account: int) -> bool:
        """In either direction."""
        return _has(self.graph.blocked, account)


def _has(ascending: Ints, account: int) -> bool:
    accounts = ascending.data
    at = bisect_left(accounts, account)
    return at < len(accounts) and accounts[at] == account


# Follows nobody, and has done nothing. No account has a negative number.
STRANGER = Viewer(-1, "", NO_PROFILE, Graph.of(NO_INTS, NO_INTS, NO_INTS), frozenset(), RecentReactions.of({}), NO_INTS)


async def load_viewer(caches: Caches, viewer_id: str) -> Viewer:
    return (await _load(caches, viewer_id, await caches.accounts.find(viewer_id), [], ()))[0]


async def load_viewers_without_reactions(caches: Caches, viewer_ids: Collection[str]) -> list[Viewer]:
    """Enough to decide visibility. Each like outdates the cached reactions, which makes them costly to read."""
    numbers = await caches.accounts.find_all(viewer_ids)
    wanted = list(numbers.values())
    [profiles, graphs], _ = await read_together(caches.redis, [(caches.profiles, wanted), (caches.graphs, wanted)])
    viewers = []
    for viewer_id, number in numbers.items():
        graph = graphs[number]
        barred = frozenset(graph.barred.tolist())
        viewers.append(Viewer(number, viewer_id, profiles[number], graph, barred, STRANGER.reactions, NO_INTS))
    return viewers


async def load_feed_viewer(
    caches: Caches, viewer_id: str, number: int, plain: Sequence[bytes]
) -> tuple[Viewer, list[bytes | None]]:
    """Also reads what the viewer has seen, and the `plain` keys, in the same round trip."""
    return await _load(caches, viewer_id, number, [number], plain)


async def _load(
    caches: Caches, viewer_id: str, number: int, seen_by: list[int], plain: Sequence[bytes]
) -> tuple[Viewer, list[bytes | None]]:
    one = [number]
    [profiles, graphs, reactions, seen], values = await read_together(
        caches.redis,
        [(caches.profiles, one), (caches.graphs, one), (caches.reactions, one), (caches.seen, seen_by)],
        plain,
    )
    graph, recent = graphs[number], reactions[number]
    posts = np.concatenate([seen[number], recent.posts]) if seen else NO_INTS
    barred, preferences = frozenset(graph.barred.tolist()), Preferences.unpack(graph.preferences)
    return Viewer(number, viewer_id, profiles[number], graph, barred, recent, posts, preferences), values
