"""The ranking rows of candidates, and the choice of those that are worth the model's time.

A row says how far its post reached when the row was made. That may be out of date, since only a change to the post
itself replaces the row. No harm comes of it: a row that reaches too far costs the model a place, and a post whose row
doesn't reach the viewer is checked exactly. Every post that is served is checked exactly, whatever its row says.
"""

from collections.abc import Collection
from functools import partial

import numpy as np

from candidates.active_posts import entries_of
from candidates.hydration import PostHydrator
from candidates.trace import Note, Stage, Trace
from candidates.viewer import STRANGER
from candidates.visibility import Denial
from feed_storage.caches import Caches
from feed_storage.caches.cache import Cache
from feed_storage.records.clock import DAY, SECOND
from feed_storage.records.entries import REPLY, Entries
from feed_storage.records.ids import Ints
from feed_storage.records.posts import FOLLOWERS, Post
from feed_storage.records.ranking_rows import ROW, RankingRows, Reach, pack_row
from feed_storage.redis.row_table import RowTable, set_rows

# Read with each batch, in case some turn out to be hidden.
_SPARE = 4
_MISSING = pack_row(Post(0, 0, ""))


class RankingRowCache:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        key, table = caches.redis.keys.ranking_row, partial(RowTable, ROW.itemsize)
        self.cache = Cache(caches.redis, key, DAY // SECOND, self._load, bytes, bytes, table)

    async def shortlist(
        self, candidates: Entries, count: int, first: RankingRows | None, posts: PostHydrator, trace: Trace | None
    ) -> tuple[Entries, RankingRows]:
        """Reads rows from the top until `count` can be shown. Returns the candidates that are left, and those rows.

        `first` may have the rows that `conversations` gave for the same candidates.
        """
        chosen, hidden, read = np.empty(0, ROW), list[int](), 0
        while len(chosen) < count and read < len(candidates):
            batch = candidates[read : read + max(count - len(chosen) + _SPARE, read // 2)]
            rows = await self.read(batch.post) if read or first is None else first
            doubtful = (rows["reach"] != Reach.EVERYONE.value).nonzero()[0]
            if len(doubtful) and (denied := await _denied(batch[doubtful], rows["reach"][doubtful], posts, trace)):
                hidden += (doubtful[denied] + read).tolist()
                rows = np.delete(rows, doubtful[denied])
            chosen, read = np.concatenate([chosen, rows]) if len(chosen) else rows, read + len(batch)
        return candidates[np.delete(np.arange(len(candidates)), hidden)] if hidden else candidates, chosen[:count]

    async def public_entries(self, posts: Ints) -> Entries:
        """In their order, without those whose rows don't reach everyone."""
        rows = await self.read(posts)
        return entries_of(rows.compress(rows["reach"] == Reach.EVERYONE.value), "id")

    async def conversations(self, candidates: Entries, count: int) -> tuple[Ints, RankingRows]:
        """The first post of each one's conversation, and the rows that a `shortlist` of `count` begins with.

        Past those, only replies have their rows read, so a reposted reply stands for itself.
        """
        is_read, conversations = candidates.flags & REPLY != 0, candidates.post.copy()
        is_read[: count + _SPARE] = True
        rows = await self.read(conversations[is_read])
        conversations[is_read] = rows["root"]
        return conversations, rows[: count + _SPARE]

    def forget(self, post: int) -> None:
        """For a post that a page found hidden, so that its row, if that is what let it through, is made again."""
        key = self.cache.key % post
        self._caches.redis.tell(key, "UNLINK", key)

    async def read(self, ids: Ints) -> RankingRows:
        matrix, lacking = self._caches.redis.mirror.shelf(self.cache.kind).gather(ids)
        self.cache.lookups.hits += len(ids) - len(lacking)
        if lacking:
            set_rows(matrix, ids, dict.fromkeys(lacking, _MISSING) | await self.cache.mirrored(lacking))
        rows: RankingRows = matrix.ravel().view(ROW)
        return rows

    async def _load(self, ids: Collection[int]) -> dict[int, bytes]:
        # The row must be no older than its claim in the cache, and the mirror may be.
        posts = PostHydrator(self._caches, STRANGER)
        posts.posts.update(found := await self._caches.store.posts.get(ids))
        await posts.load_links(found.values())
        return {post.id: pack_row(post, _reach(post, posts.visibility_denial(post.id))) for post in found.values()}


def _reach(post: Post, denial_to_stranger: Denial | None) -> Reach:
    if not denial_to_stranger:
        return Reach.EVERYONE
    is_plain = post.audience <= FOLLOWERS and not (post.ancestors or post.place)
    return Reach.FOLLOWERS if is_plain and denial_to_stranger in (Denial.AUDIENCE, Denial.PROTECTED) else Reach.UNKNOWN


async def _denied(entries: Entries, reach: RankingRows, posts: PostHydrator, trace: Trace | None) -> list[int]:
    """The indexes of those that the viewer may not see, or that are recommended and not public."""
    is_recommended = entries.is_recommended
    is_from_followed_author = (entries.account == entries.author) & ~is_recommended
    unsure = (~(is_from_followed_author & (reach == Reach.FOLLOWERS.value))).nonzero()[0].tolist()
    ids, denied = entries.post.tolist(), []
    await posts.load([ids[at] for at in unsure])
    for at in unsure:
        if denial := posts.visibility_denial(ids[at]):
            note = Note(Stage.VISIBILITY, "visibility", denial)
        elif is_recommended[at] and not posts.is_public(ids[at]):
            note = Note(Stage.FILTERS, "not_public", "only public posts are recommended")
        else:
            continue
        denied.append(at)
        if trace and trace.post == ids[at]:
            trace.removals.append(note)
    return denied
