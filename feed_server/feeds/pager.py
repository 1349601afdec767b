"""Fills one page from a session: the snapshot, then the chronological feed, checked, hydrated and topped up."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import Struct

from candidates import show_less
from candidates.filters import admitted, is_needless_announcement, objection, polled_already
from candidates.sets import contains, is_in
from candidates.sources.followed import Followed
from feed_server.feeds.context import FeedContext
from feed_server.feeds.position import Position
from feed_server.feeds.request import Degradation, Item
from feed_server.feeds.shown_posts import Notes, ShownPosts
from feed_storage.compiled import INTS, TABLE, compiled_for
from feed_storage.records.entries import REASON_SHIFT, REPOST, Entries
from feed_storage.records.ids import MAX_ID, Ints, Mask
from feed_storage.redis.sessions import Snapshot

SCAN_LIMIT = 5000
_REPOSTERS = 20


class _Pick(Struct, frozen=True, gc=False):
    # Below the frozen order, it is the entry's ID.
    place: int
    entry: int
    account: int
    post: int
    reason: int


class Filled(Struct, frozen=True):
    items: list[Item]
    # None at the end.
    next_place: int | None
    notes: Notes
    # Of the `ShownPosts`, to be saved.
    rows: list[tuple[int, int]]


class Pager:
    def __init__(self, visit: FeedContext, position: Position, snapshot: Snapshot | None, trail: ShownPosts) -> None:
        self._visit, self._position, self._snapshot, self._trail = visit, position, snapshot, trail
        self._followed: Followed | None = None
        # The posts of the frozen order, of which this page begins at `_start`. Those of a fallback have no order.
        self._frozen = snapshot.entries.post if snapshot and position.is_ranked else np.empty(0, np.int64)
        self._start = MAX_ID - position.place
        self._shown: set[int] = set()

    async def fill(self) -> Filled:
        picks, place = await self.scan()
        passed = set(self._frozen[self._start : MAX_ID - place].tolist())
        passed.difference_update([pick.post for pick in picks if pick.place != pick.entry])
        noted = passed.symmetric_difference(pick.post for pick in picks if pick.post != pick.entry == pick.place)
        return Filled(await self._hydrate(picks), place or None, *self._trail.extend(noted))

    async def scan(self) -> tuple[list[_Pick], int]:
        """What the page shows, and the place from which the next goes on, or 0."""
        limit, place = self._visit.request.limit, self._position.place
        picks: list[_Pick] = []
        scanned = 0
        # One pick more than the page holds tells whether there is another page.
        while len(picks) <= limit and place > 0 and scanned < SCAN_LIMIT:
            entries, places = await self._read(place, max(limit + 3 - len(picks), scanned))
            picks += await self._pick(entries, places, limit + 1 - len(picks))
            place = places[-1] - 1 if places else 0
            scanned += len(places)
        if len(picks) > limit:
            del picks[limit:]
            place = MAX_ID - self._end_of_post(MAX_ID - picks[-1].place)
        elif place > 0 and len(picks) < limit:
            self._visit.degradations.add(Degradation.SCAN_LIMIT)
        return picks, place

    def _end_of_post(self, index: int) -> int:
        """A post's entries lie side by side in the frozen order, and no read or page ends among them."""
        frozen, end = self._frozen.data, index + 1
        while end < len(frozen) and frozen[end] == frozen[index]:
            end += 1
        return end

    async def _read(self, place: int, count: int) -> tuple[Entries, Sequence[int]]:
        start, position, snapshot = MAX_ID - place, self._position, self._snapshot
        if snapshot and start < len(self._frozen):
            entries = snapshot.entries[start : self._end_of_post(start + count - 1)]
            return entries, range(place, place - len(entries), -1)
        if self._followed is None:
            self._followed = await self._visit.followed()
            self._shown |= self._trail.shown(self._frozen[: self._start].tolist())
        top = min(place, position.began)
        entries = await self._followed.read(top, self._visit.request.since_id, count)
        if snapshot and not position.is_ranked:
            entries = _merged(entries, snapshot.entries.where(snapshot.entries.id <= top), count)
        return entries, entries.id.tolist()

    async def _pick(self, entries: Entries, places: Sequence[int], most: int) -> list[_Pick]:
        known, filters, shown = self._visit.known, self._visit.request.filters, self._shown
        keep, graph, began = self._admitted(entries), known.viewer.graph, self._position.began
        if since_id := self._visit.request.since_id:
            keep &= ~polled_already(entries, known.viewer, since_id)
        if len(graph.less) and places and places[0] > began:
            # A frozen order can't move an author down, so it passes over them, and the tail brings their posts.
            keep &= ~show_less.asked_after(graph, entries.author, began)
            keep &= ~show_less.asked_after(graph, entries.account, began)
        ids, accounts, posts, authors, flags = entries.columns.compress(keep, axis=1).tolist()
        await known.load(ids + posts, counted=posts[: most + 4], accounts=accounts + authors)
        picks = []
        for place, entry, account, post, flag in zip(
            compress(places, keep.tolist()), ids, accounts, posts, flags, strict=True
        ):
            if post in shown or objection(known, filters, entry, post, flag >> REASON_SHIFT):
                continue
            if not (since_id and is_needless_announcement(known, filters, entry, since_id)):
                shown.add(post)
                picks.append(_Pick(place, entry, account, post, flag >> REASON_SHIFT))
                if len(picks) == most:
                    break
        return picks

    def _admitted(self, entries: Entries) -> Mask:
        request = self._visit.request
        return admitted(entries, self._visit.viewer, request.filters, self._position.began, request.since_id > 0)

    async def _hydrate(self, picks: list[_Pick]) -> list[Item]:
        known, viewer, snapshot = self._visit.known, self._visit.viewer, self._snapshot
        posts = [pick.post for pick in picks]
        reposts = self._reposts_of(posts)
        parents = [
            above[-1]
            for post in posts
            if (above := known.posts[post].ancestors) and not known.visibility_denial(above[-1])
        ]
        await known.load([repost for each in reposts.values() for repost in each], counted=posts + parents)
        was_seen = is_in(np.array(posts, np.int64), viewer.seen).tolist()
        items = []
        for pick, seen in zip(picks, was_seen, strict=True):
            card, score = known.card(pick.post), 0.0
            if snapshot and pick.place > self._position.began:
                index = MAX_ID - pick.place
                seen = index >= snapshot.first_seen
                score = snapshot.scores.item(index) if index < len(snapshot.scores) else 0.0
            above = card.post.ancestors
            parent = known.card(above[-1]) if above and above[-1] in parents else None
            by = reposts.get(pick.post, ())
            names = (
                [known.posts[repost].author_id for repost in by if not known.visibility_denial(repost)] if by else ()
            )
            is_own = viewer.number in (pick.account, card.post.author)
            items.append(Item(pick.entry, card, parent, is_own, pick.reason, names, score, seen))
        return items

    def _reposts_of(self, posts: list[int]) -> dict[int, list[int]]:
        """The latest reposts of each post, among the entries that this page has at hand."""
        found, wanted = set[tuple[int, int]](), np.array(posts, np.int64)
        for source in (self._snapshot, self._followed):
            if source and len(entries := Entries(_reposts_among(source.entries.columns, wanted))):
                ids, _, originals, _, _ = entries.columns.tolist()
                found.update(compress(zip(ids, originals, strict=True), self._admitted(entries).tolist()))
        reposts: dict[int, list[int]] = {}
        for repost, post in sorted(found, reverse=True):
            if repost <= self._position.began and len(latest := reposts.setdefault(post, [])) < _REPOSTERS:
                latest.append(repost)
        return reposts


@compiled_for(TABLE, INTS)
def _reposts_among(columns: Ints, posts: Ints) -> Ints:
    found, count = np.empty(columns.shape, np.int64), 0
    for at in range(columns.shape[1]):
        if columns[4, at] & REPOST and contains(posts, columns[2, at]):
            for row in range(len(columns)):
                found[row, count] = columns[row, at]
            count += 1
    return found[:, :count]


def _merged(followed: Entries, recommended: Entries, count: int) -> Entries:
    """Newest first, no lower than `followed` reaches. An entry that is in both stays twice, as either may fail."""
    entries = Entries.join([followed, recommended])
    entries = entries[np.argsort(-entries.id, kind="stable")]
    lowest = max([0, *followed.id[-1:], *entries.id[count - 1 : count]])
    return entries.where(entries.id >= lowest)
