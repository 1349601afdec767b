"""Fills one page from a session: the snapshot, then the chronological feed, checked, hydrated and topped up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from candidates import show_less
from candidates.filters import admitted, objection, polled_already
from candidates.sources.followed import Followed
from feed_server.reading.cursor import Position
from feed_server.reading.request import Degradation, Item
from feed_server.reading.trail import Trail
from feed_server.reading.visit import Visit
from feed_storage.records.entries import REPOST, Entries
from feed_storage.records.ids import MAX_ID, Ints, Mask, among
from feed_storage.sessions import Snapshot

SCAN_LIMIT = 5000
_REPOSTERS = 20


class _Pick(NamedTuple):
    place: int
    entry: int
    account: int
    post: int
    reason: int


@dataclass(frozen=True, slots=True)
class Filled:
    items: list[Item]
    # None at the end.
    next_place: int | None
    # The `Trail`'s mark and new rows, for what this page showed that could come again further down.
    mark: int
    remember: list[tuple[int, int]]


class Pager:
    def __init__(self, visit: Visit, position: Position, snapshot: Snapshot | None, trail: Trail) -> None:
        self._visit, self._position, self._snapshot = visit, position, snapshot
        self._followed: Followed | None = None
        self._trail, self._shown = trail, set(trail.posts)

    async def fill(self) -> Filled:
        picks, place = await self.scan()
        remember = [pick.post for pick in picks if pick.place > self._position.began or pick.entry != pick.post]
        return Filled(await self._hydrate(picks), place or None, *self._trail.extend(remember))

    async def scan(self) -> tuple[list[_Pick], int]:
        """What the page shows, and the place from which the next goes on, or 0."""
        limit, place = self._visit.request.limit, self._position.place
        picks: list[_Pick] = []
        scanned = 0
        # One pick more than the page holds tells whether there is another page.
        while len(picks) <= limit and place > 0 and scanned < SCAN_LIMIT:
            entries, places = await self._read(place, max(limit + 4 - len(picks), scanned))
            picks += await self._pick(entries, places, limit + 1 - len(picks))
            place = int(places[-1]) - 1 if len(places) else 0
            scanned += len(places)
        if len(picks) > limit:
            del picks[limit:]
            place = picks[-1].place - 1
        elif place > 0 and len(picks) < limit:
            self._visit.degradations.add(Degradation.SCAN_LIMIT)
        return picks, place

    async def _read(self, place: int, count: int) -> tuple[Entries, Ints]:
        start, position, snapshot = MAX_ID - place, self._position, self._snapshot
        if snapshot and position.is_ranked and start < len(snapshot.entries):
            entries = snapshot.entries[start : start + count]
            return entries, place - np.arange(len(entries))
        if self._followed is None:
            self._followed = await self._visit.followed()
        top = min(place, position.began)
        entries = await self._followed.read(top, self._visit.request.since_id, count)
        if snapshot and not position.is_ranked:
            entries = _merged(entries, snapshot.entries.where(snapshot.entries.id <= top), count)
        return entries, entries.id

    async def _pick(self, entries: Entries, places: Ints, most: int) -> list[_Pick]:
        known, filters, shown = self._visit.known, self._visit.request.filters, self._shown
        columns = np.array([places, entries.id, entries.account, entries.post, entries.reason])
        keep, graph, began = self._admitted(entries), known.viewer.graph, self._position.began
        if since_id := self._visit.request.since_id:
            keep &= ~polled_already(entries, known.viewer, since_id)
        if len(graph.less):
            # A frozen order can't move an author down, so it passes over them, and the tail brings their posts.
            is_new = show_less.asked_after(graph, entries.author, began) | show_less.asked_after(
                graph, entries.account, began
            )
            keep &= ~(is_new & (places > began))
        rows = columns.compress(keep, axis=1).T.tolist()
        candidates = [_Pick(*row) for row in rows if row[3] not in shown]
        posts = [candidate.post for candidate in candidates]
        await known.load(
            [candidate.entry for candidate in candidates] + posts, counted=posts[: most + 4], accounts=entries.accounts
        )
        picks = []
        for pick in candidates:
            if pick.post not in shown and not objection(known, filters, pick.entry, pick.post, pick.reason):
                shown.add(pick.post)
                picks.append(pick)
                if len(picks) == most:
                    break
        return picks

    def _admitted(self, entries: Entries) -> Mask:
        return admitted(entries, self._visit.viewer, self._visit.request.filters, self._position.began)

    async def _hydrate(self, picks: list[_Pick]) -> list[Item]:
        known, viewer, snapshot = self._visit.known, self._visit.viewer, self._snapshot
        posts = [pick.post for pick in picks]
        reposts = self._reposts_of(posts)
        parents = [above for post in posts if (above := known.posts[post].parent) and not known.obstacle(above)]
        await known.load([repost for each in reposts.values() for repost in each], counted=posts + parents)
        was_seen = among(np.array(posts, np.int64), viewer.seen).tolist()
        items = []
        for pick, seen in zip(picks, was_seen, strict=True):
            card, score = known.card(pick.post), 0.0
            if snapshot and pick.place > self._position.began:
                index = MAX_ID - pick.place
                seen = index >= snapshot.first_seen
                score = float(snapshot.scores[index]) if index < len(snapshot.scores) else 0.0
            parent = known.card(card.post.parent) if card.post.parent in parents else None
            by = [known.posts[repost].author_id for repost in reposts.get(pick.post, ()) if not known.obstacle(repost)]
            is_own = viewer.number in (pick.account, card.post.author)
            items.append(Item(pick.entry, card, parent, is_own, pick.reason, by, score, seen))
        return items

    def _reposts_of(self, posts: list[int]) -> dict[int, list[int]]:
        """The latest reposts of each post, among the entries that this page has at hand."""
        at_hand = Entries.join([source.entries for source in (self._snapshot, self._followed) if source])
        at_hand = at_hand.where(at_hand.flags & REPOST != 0)
        reposts: dict[int, list[int]] = {}
        if len(at_hand) and len(at_hand := at_hand.where(among(at_hand.post, np.sort(posts)))):
            at_hand = at_hand.where(self._admitted(at_hand) & (at_hand.id <= self._position.began)).newest_first()
            for repost, post in zip(at_hand.id.tolist(), at_hand.post.tolist(), strict=True):
                reposts.setdefault(post, []).append(repost)
        return {post: each[:_REPOSTERS] for post, each in reposts.items()}


def _merged(followed: Entries, recommended: Entries, count: int) -> Entries:
    """Newest first, no lower than `followed` reaches. An entry that is in both stays twice, as either may fail."""
    entries = Entries.join([followed, recommended])
    entries = entries[np.argsort(-entries.id, kind="stable")]
    lowest = max([0, *followed.id[-1:], *entries.id[count - 1 : count]])
    return entries.where(entries.id >= lowest)
