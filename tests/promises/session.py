"""What the promises allow in, and owe to, one paging session."""

from dataclasses import dataclass, field

from homefeed import FEED_ORDER_CHRONOLOGICAL, Source
from homefeed.v1.feed_pb2 import DEGRADATION_REPOSTS_MAY_REPEAT


@dataclass
class Place:
    """A cursor, and the way by which the client came to it."""

    cursor: str = ""
    items: tuple = ()
    may_repeat: bool = False
    # The entries of its first answer, and how many changes there had been by then.
    answer: tuple | None = field(default=None, repr=False)


class Session:
    def __init__(self, community, viewer, options, first_page):
        self.community, self.viewer, self.options = community, viewer, options
        self.order, self.model_version = first_page.served_order, first_page.model_version
        self.watermark = first_page.next_since_id
        self.follows = dict(community.follows)
        self.existing = list(community.entries.values())
        self.owed = {entry for entry in self.existing if self._is_delivered(entry) and self.is_followed(entry)}
        self.owed -= {entry for entry in self.owed if self._was_polled(entry)}
        self.all_delivered = self.watermark >= max(community.entries, default=0)
        self.places = []
        self.redis_was_lost = False
        self.changes = 0

    def note_change(self):
        """What was out of sight for a moment may have been passed over, and is owed no more."""
        self.owed = set(filter(self.is_followed, self.owed))
        self.changes += 1

    def note_reordering(self):
        for place in self.places:
            place.answer = None

    def is_followed(self, entry):
        is_in_range = self.options.get("since_id", 0) < entry.id <= self.options.get("max_id", entry.id)
        if entry.is_for_polls and self.options.get("since_id", 0) < entry.original.id:
            return False
        return is_in_range and self._is_a_reason(entry)

    def _is_a_reason(self, entry):
        pair = (self.viewer, entry.author)
        follows = pair in self.follows and self.follows[pair] is self.community.follows.get(pair)
        return (follows or entry.author == self.viewer) and self._passes(entry)

    def check(self, place, limit, page):
        """Checks the answer to the cursor of `place`, and notes where it leads."""
        assert (page.served_order, page.model_version) == (self.order, self.model_version)
        assert page.next_since_id == self.watermark
        assert len(page.items) == limit if page.next_cursor else len(page.items) <= limit
        may_repeat = DEGRADATION_REPOSTS_MAY_REPEAT in page.degradations
        assert self.redis_was_lost or not may_repeat
        for item in page.items:
            self._check_item(item)
        self._check_same_place(place, [item.entry_id for item in page.items])

        after = Place(page.next_cursor, (*place.items, *page.items), place.may_repeat or may_repeat)
        entries, posts = [item.entry_id for item in after.items], [item.post.post_id for item in after.items]
        assert after.may_repeat or len(set(posts)) == len(posts), f"a repeat among {posts}"
        if self.order == FEED_ORDER_CHRONOLOGICAL:
            assert entries == sorted(set(entries), reverse=True)
        if page.next_cursor:
            self.places.append(after)
        else:
            gaps = [entry for entry in self.owed if entry.shown.id not in posts]
            assert not gaps, f"{self.viewer} never got {gaps} with {self.options}"
        return after

    def _was_polled(self, entry):
        """A group doesn't bring what an earlier poll had from the author."""
        post = entry.shown
        by_author = post.author == self.viewer or (self.viewer, post.author) in self.follows
        return (
            entry.is_pointer and entry.author == post.place and by_author and post.id <= self.options.get("since_id", 0)
        )

    def _is_delivered(self, entry):
        follow = self.follows.get((self.viewer, entry.author))
        return entry.id <= max(self.watermark, follow.after if follow else 0) or entry.author == self.viewer

    def _passes(self, entry):
        community, options = self.community, self.options
        return (
            entry in self.existing
            and community.may_see(self.viewer, entry)
            and not entry.shown.is_pending
            and (self.viewer, entry.shown) not in community.hides
            and community.suits(self.viewer, entry.shown, options.get("languages"))
            and not (options.get("exclude_replies") and entry.shown.parent)
            and not (options.get("exclude_reposts") and entry.original and not entry.is_pointer)
        )

    def _check_item(self, item):
        community, viewer, options = self.community, self.viewer, self.options
        entry = community.entries[item.entry_id]
        assert item.post.post_id == entry.shown.id
        community.check_card(viewer, item.post)
        if item.source == Source.SOURCE_RECOMMENDED:
            assert not {"order", "since_id", "max_id", "exclude_recommendations"} & options.keys()
            assert self._passes(entry) and community.may_recommend(viewer, entry), f"{entry} was recommended"
        else:
            assert self.is_followed(entry), f"{entry} is not in the feed of {viewer} with {options}"
            assert (item.source == Source.SOURCE_OWN) == (viewer in (entry.author, entry.shown.author))
        reposters = {repost.author for repost in community.live(original=entry.shown) if self._is_a_reason(repost)}
        assert sorted(item.reposted_by) == sorted(reposters.intersection(item.reposted_by)), "a wrong reposter"
        assert not entry.original or entry.is_pointer or entry.author in item.reposted_by
        parent = entry.shown.parent
        assert item.parent.post_id == (parent.id if parent and community.may_see(viewer, parent) else 0)
        if item.HasField("parent"):
            community.check_card(viewer, item.parent)

    def _check_same_place(self, place, entries):
        place.answer = first, changes = place.answer or (entries, self.changes)
        assert [entry for entry in first if entry in entries] == [entry for entry in entries if entry in first]
        if changes == self.changes and self.all_delivered:
            assert first[: len(entries)] == entries[: len(first)]
