"""The posts that one request has read, with all that is needed to decide on them and to draw them."""

from collections.abc import Collection
from typing import NamedTuple

from candidates.viewer import Viewer
from candidates.visibility import Obstacle, obstacle
from feed_storage.caches import Caches
from feed_storage.caches.cache import read_together
from feed_storage.records.posts import Counts, Post, Reaction

_NO_REACTION = Reaction()


class Card(NamedTuple):
    post: Post
    counts: Counts
    reaction: Reaction


class KnownPosts:
    def __init__(self, caches: Caches, viewer: Viewer) -> None:
        self.viewer = viewer
        self.posts: dict[int, Post] = {}
        self._caches = caches
        self._counts: dict[int, Counts] = {}
        self._reactions: dict[int, Reaction] = {}

    async def load(self, ids: Collection[int], counted: Collection[int] = ()) -> None:
        """Reads the posts, their originals and their ancestors, and the counts of the `counted`."""
        posts = await self._read([post for post in ids if post not in self.posts], counted)
        while linked := {link for post in posts for link in post.links if link not in self.posts}:
            posts = await self._read(list(linked), ())

    def obstacle(self, post_id: int) -> Obstacle | None:
        return obstacle(self.viewer, post_id, self.posts)

    def reaction(self, post_id: int) -> Reaction:
        return self._reactions.get(post_id, _NO_REACTION)

    def card(self, post_id: int) -> Card:
        return Card(self.posts[post_id], self._counts[post_id], self.reaction(post_id))

    async def _read(self, ids: list[int], counted: Collection[int]) -> Collection[Post]:
        caches, recent = self._caches, self.viewer.reactions
        uncounted = [post for post in counted if post not in self._counts]
        if not ids and not uncounted:
            return ()
        [found, counts], _ = await read_together(caches.redis, [(caches.posts, ids), (caches.counts, uncounted)])
        self.posts |= found
        self._counts |= counts
        self._reactions |= recent.to(ids)
        if (oldest := recent.complete_from) and (older := [post for post in ids if post < oldest]):
            self._reactions |= await caches.store.history.reactions_to(self.viewer.number, older)
        return found.values()
