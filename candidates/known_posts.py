"""The posts that one request has read, with all that is needed to decide on them and to draw them."""

from collections.abc import Collection

from msgspec import Struct

from candidates.viewer import Viewer
from candidates.visibility import Facts, Obstacle, is_public, obstacle
from feed_storage.caches import Caches
from feed_storage.caches.cache import read_mirrored
from feed_storage.records.posts import Audience, Counts, Post, Reaction
from feed_storage.records.profiles import NO_PROFILE, Profile

_NO_REACTION = Reaction()


class Card(Struct, frozen=True):
    post: Post
    counts: Counts
    reaction: Reaction
    author: Profile = NO_PROFILE
    place: Profile = NO_PROFILE
    is_public: bool = False


class KnownPosts:
    """Nothing here is older than the viewer, who must therefore have been loaded for this request."""

    def __init__(self, caches: Caches, viewer: Viewer) -> None:
        self._facts = Facts(viewer, profiles={viewer.number: viewer.profile, 0: NO_PROFILE})
        self.viewer, self.posts, self.profiles = viewer, self._facts.posts, self._facts.profiles
        self._caches = caches
        self._counts: dict[int, Counts] = {}
        self._reactions: dict[int, Reaction] = {}

    async def load(self, ids: Collection[int], counted: Collection[int] = (), accounts: Collection[int] = ()) -> None:
        """Reads the posts, all that their visibility depends on, and the counts of the `counted`.

        Naming the `accounts` that are known to have written them saves a round trip.
        """
        unread = list({post for post in ids if post not in self.posts})
        uncounted = list({post for post in counted if post not in self._counts})
        strangers = list(set(accounts).difference(self.profiles))
        while unread or uncounted or strangers:
            posts = await self._read(unread, uncounted, strangers)
            linking = [post for post in posts if post.target_author or post.place]
            unread = list({link for post in linking for link in post.links}.difference(self.posts))
            # What a card's parent needs comes in the same round trip as the parent.
            uncounted = list({post.parent for post in linking if post.ancestors and post.id in self._counts})
            named = {post.author for post in posts}.union(*((post.target_author, post.place) for post in linking))
            strangers = list(named.difference(self.profiles))

    def obstacle(self, post_id: int) -> Obstacle | None:
        return obstacle(self._facts, post_id)

    def is_public(self, post: Post) -> bool:
        return is_public(self._facts, post)

    def shown_by(self, post_id: int) -> Post:
        """The post or, for a repost or pointer, its original."""
        post = self.posts[post_id]
        return self.posts[post.original] if post.original else post

    def reaction(self, post_id: int) -> Reaction:
        return self._reactions.get(post_id, _NO_REACTION)

    def card(self, post_id: int) -> Card:
        post, profiles = self.posts[post_id], self.profiles
        counts, reaction = self._counts[post_id], self._reactions.get(post_id, _NO_REACTION)
        return Card(post, counts, reaction, profiles[post.author], profiles[post.place], self.is_public(post))

    async def _read(self, ids: list[int], uncounted: list[int], accounts: list[int]) -> Collection[Post]:
        caches, viewer = self._caches, self.viewer
        found, counts, profiles = await read_mirrored(
            caches.redis, [(caches.posts, ids), (caches.counts, uncounted), (caches.profiles, accounts)]
        )
        self.posts.update(found)
        self.profiles.update(profiles)
        self._counts |= counts
        self._reactions |= viewer.reactions.to(ids)
        if (oldest := viewer.reactions.complete_from) and (older := [post for post in ids if post < oldest]):
            self._reactions |= await caches.store.history.reactions_to(viewer.number, older)
        posts: Collection[Post] = found.values()
        if authors := {post.author for post in posts if post.audience is Audience.FRIENDS}:
            graphs = await caches.graphs.get(list(filter(viewer.follows, authors)))
            self._facts.followers.update(author for author, graph in graphs.items() if viewer.number in graph.following)
        return posts
