"""Fills a page from a session: first its frozen order, then the feed's tail. Visibility is decided here, exactly."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from candidates import show_less
from candidates.filters import Candidate, filter_entries, removed_by
from candidates.sources import Timeline
from candidates.trace import Note
from feed_server.feeds.context import FeedContext
from feed_server.feeds.request import Degradation
from feed_server.feeds.session import Session
from feed_server.feeds.shown_posts import Notes
from feed_server.limits import SCAN_LIMIT
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID, NO_INTS

# Counts are read with the posts for this many more than are needed, in case some turn out to be hidden.
_SPARE = 4


class Pick(Struct, frozen=True, gc=False):
    # As `Cursor.offset`. In the tail it is the entry's ID.
    offset: int
    candidate: Candidate


class Filled(Struct, frozen=True):
    picks: list[Pick]
    # 0 at the end.
    next_offset: int
    # What the next cursor carries of the posts that were shown, and the rows of that which Redis must keep.
    notes: Notes
    rows: list[tuple[int, int]]
    # The entries that were at hand, among which the picks' other reposts are.
    at_hand: list[Entries]
    # Posts of the frozen order that the viewer turned out not to be allowed to see.
    denied: list[int]


class PageFiller:
    def __init__(self, context: FeedContext, session: Session) -> None:
        self._context, self._session, self._cursor = context, session, session.cursor
        self._query = query = replace(context.query, began=session.cursor.began)
        self._post_filters = [each for each in context.feed.post_filters if each.applies(query)]
        self._frozen = session.snapshot.entries.post if session.snapshot and self._cursor.is_ranked else NO_INTS
        self._tail: Timeline | None = None
        self._has_reached_tail = False
        self._shown: set[int] = set()
        self._denied: list[int] = []

    async def fill(self) -> Filled:
        limit = self._context.request.limit
        # One pick more than the page holds tells whether there is another page.
        picks, offset = await self.scan(self._cursor.offset, limit + 1)
        if len(picks) > limit:
            del picks[limit:]
            offset = MAX_ID - self._end_of_post(MAX_ID - picks[-1].offset)
        elif offset > 0 and len(picks) < limit:
            self._context.degradations.add(Degradation.SCAN_LIMIT)
        notes, rows = self._session.shown.extend(self._exceptions(picks, offset))
        at_hand = [each.entries for each in (self._session.snapshot, self._tail) if each]
        return Filled(picks, offset, notes, rows, at_hand, self._denied)

    async def scan(self, offset: int, count: int, above: int = 0, only: int = 0) -> tuple[list[Pick], int]:
        """Up to `count` picks from this offset on, and the offset after the entries that were read, or 0 at the end.

        For a trace, `above` ends the tail at that ID, and `only` passes over the entries of all other posts.
        """
        picks: list[Pick] = []
        scanned = 0
        while len(picks) < count and offset > 0 and scanned < SCAN_LIMIT:
            entries, offsets = await self._read(offset, max(count + 2 - len(picks), scanned), above)
            offset, scanned = offsets[-1] - 1 if offsets else 0, scanned + len(offsets)
            picks += await self._pick(entries, offsets, count - len(picks), only)
        return picks, offset

    def _exceptions(self, picks: list[Pick], next_offset: int) -> set[int]:
        """Posts of the frozen order that were passed over, and posts that the tail showed by a repost or pointer."""
        passed = set(self._frozen[MAX_ID - self._cursor.offset : MAX_ID - next_offset].tolist())
        by_other_entries = set()
        for pick in picks:
            entry, post = pick.candidate.entry, pick.candidate.post.id
            if pick.offset != entry:
                passed.discard(post)
            elif post != entry:
                by_other_entries.add(post)
        return passed ^ by_other_entries

    def _end_of_post(self, index: int) -> int:
        """A post's entries lie side by side in the frozen order, and no read or page ends among them."""
        frozen, end = self._frozen.data, index + 1
        while end < len(frozen) and frozen[end] == frozen[index]:
            end += 1
        return end

    async def _read(self, offset: int, count: int, above: int) -> tuple[Entries, Sequence[int]]:
        start, cursor, snapshot = MAX_ID - offset, self._cursor, self._session.snapshot
        if snapshot and start < len(self._frozen):
            entries = snapshot.entries[start : self._end_of_post(start + count - 1)]
            return entries, range(offset, offset - len(entries), -1)
        if not self._has_reached_tail:
            self._tail, self._has_reached_tail = await self._context.tail(), True
            self._shown |= self._session.shown.shown(self._frozen[: MAX_ID - cursor.offset].tolist())
        top, above = min(offset, cursor.began), max(above, self._query.since_id)
        entries = await self._tail.read(top, above, count) if self._tail else NO_ENTRIES
        if snapshot and not cursor.is_ranked:
            entries = _merged(entries, snapshot.entries.where(snapshot.entries.id <= top), count)
        return entries, entries.id.tolist()

    async def _pick(self, entries: Entries, offsets: Sequence[int], most: int, only: int) -> list[Pick]:
        context, query, shown = self._context, self._query, self._shown
        posts, trace, is_frozen = context.posts, context.trace, bool(offsets) and offsets[0] > query.began
        # The offsets travel with the entries, as one more row, while filters remove some.
        entries = Entries(np.concatenate([entries.columns, np.array([offsets], np.int64)]))
        if only:
            entries = entries.where(entries.post == only)
        if is_frozen and len(query.viewer.graph.less):
            # A frozen order can't move an author down, so it passes over them, and the tail brings their posts.
            entries = entries.where(~show_less.asked_after(query.viewer.graph, entries, query.began))
        columns = filter_entries(context.feed.entry_filters, entries, query, trace).columns.tolist()
        ids, accounts, post_ids, authors, _, _ = columns
        await posts.load(ids + post_ids, counted=post_ids[: most + _SPARE], accounts=accounts + authors)
        picks = []
        for entry, account, post_id, _, flags, offset in zip(*columns, strict=True):
            if post_id in shown:
                continue
            if posts.visibility_denial(entry):
                # A trace is not told: its post is visible, and an explanation must not reveal a private repost.
                self._denied += [post_id] * is_frozen
                continue
            candidate = Candidate(entry, account, posts.posts[post_id], flags)
            for each in self._post_filters:
                if not each.keeps(candidate, posts, query):
                    self._note(post_id, removed_by(each))
                    break
            else:
                shown.add(post_id)
                picks.append(Pick(offset, candidate))
                if len(picks) == most:
                    break
        return picks

    def _note(self, post_id: int, removal: Note) -> None:
        if (trace := self._context.trace) and trace.post == post_id:
            trace.removals.append(removal)


def _merged(tail: Entries, recommended: Entries, count: int) -> Entries:
    """Newest first, no lower than the tail reaches. An entry that is in both stays twice, as either may fail."""
    entries = Entries.join([tail, recommended])
    entries = entries[np.argsort(-entries.id, kind="stable")]
    lowest = max([0, *tail.id[-1:], *entries.id[count - 1 : count]])
    return entries.where(entries.id >= lowest)
