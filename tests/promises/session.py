"""What the promises allow in, and owe to, one paging session."""

from dataclasses import dataclass, field

from homefeed import FEED_ORDER_CHRONOLOGICAL, Source
from homefeed.v1.feed_pb2 import DEGRADATION_REPOSTS_MAY_REPEAT, DEGRADATION_SNAPSHOT_NOT_SAVED
from tests.promises.model import DECLARED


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
        self.feed = options.get("feed", "home")
        self.definition = community.definition if self.feed == DECLARED else None
        has_pins = self.definition and not {"since_id", "max_id"} & options.keys()
        is_saved = DEGRADATION_SNAPSHOT_NOT_SAVED not in first_page.degradations
        self.pinned = self.definition.pinned if has_pins and is_saved else []
        # Each entry that must come, with a reason for that. It is owed for as long as one of its reasons holds.
        self.owed = {
            *((entry, self.is_followed) for entry in self.existing if self._is_delivered(entry)),
            *(
                (entry, why)
                for entry in filter(self._is_listed, self.existing)
                for why in (self._is_from_everyone, self._is_tagged)
            ),
            *((post, self._passes) for post in self.pinned),
        }
        self.owed = {(entry, why) for entry, why in self.owed if why(entry) and not self._was_polled(entry)}
        edits = [post.edited for post in self.existing if self.definition]
        self.all_delivered = self.watermark >= max([0, *community.entries, *edits])
        self.places = []
        self.redis_was_lost = False
        self.changes = 0

    def note_change(self):
        """What was out of sight for a moment may have been passed over, and is owed no more."""
        self.owed = {(entry, why) for entry, why in self.owed if why(entry)}
        self.changes += 1

    def note_reordering(self):
        """A pinned post whose author the viewer wants less of loses its pin."""
        self.owed = {(entry, why) for entry, why in self.owed if why != self._passes}
        for place in self.places:
            place.answer = None

    def is_followed(self, entry):
        return self.feed != "tag" and self._belongs(entry) and self._is_a_reason(entry)

    def _is_tagged(self, entry):
        followed = {tag for viewer, tag in self.community.followed_tags if viewer == self.viewer}
        return self._may_be_listed(entry) and not entry.shown.tags.isdisjoint(self.options.get("tags", followed))

    def _is_from_everyone(self, entry):
        is_refused = (
            self.options.get("exclude_recommendations") or self.viewer in self.community.without_recommendations
        )
        is_asked = self.feed in ("for_you", DECLARED) and not is_refused
        return is_asked and self._may_be_listed(entry) and self.community.is_public(entry.shown)

    def _may_be_listed(self, entry):
        """A post's own entry or, in a poll, its author's pointer to it."""
        is_announcement = entry.is_pointer and entry.author == entry.shown.author and "since_id" in self.options
        return (is_announcement or not entry.original) and self._belongs(entry) and self._passes(entry)

    def _is_listed(self, entry):
        """An edit is no news to polls, and it takes a worker to bring it to the declared feed's list."""
        is_edit_pending = self.definition and entry.edited > self.watermark
        return entry.id <= self.watermark and entry.edited == entry.shown.edited and not is_edit_pending

    def _belongs(self, entry):
        is_in_range = self.options.get("since_id", 0) < entry.id <= self.options.get("max_id", entry.id)
        if entry.is_for_polls and self.options.get("since_id", 0) < entry.original.id:
            return False
        return is_in_range and self._meets_conditions(entry)

    def _meets_conditions(self, entry):
        return not self.definition or self.definition.is_met_by(entry.shown)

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
        posts = [item.post.post_id for item in after.items]
        pins = [item.post.post_id for item in after.items if item.source == Source.SOURCE_PINNED]
        assert pins == posts[: len(pins)] == [post.id for post in self.pinned if post.id in pins]
        entries = [item.entry_id for item in after.items[len(pins) :]]
        assert after.may_repeat or len(set(posts)) == len(posts), f"a repeat among {posts}"
        if self.order == FEED_ORDER_CHRONOLOGICAL:
            assert entries == sorted(set(entries), reverse=True)
        if page.next_cursor:
            self.places.append(after)
        else:
            gaps = [entry for entry, _ in self.owed if entry.shown.id not in posts]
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

    def _sources_of(self, entry):
        """What the response may give as the entry's source. There is none for an entry that is not in the feed."""
        community, viewer = self.community, self.viewer
        if viewer in (entry.author, entry.shown.author):
            by_tie = Source.SOURCE_OWN
        else:
            by_tie = (viewer, entry.author) in community.follows and Source.SOURCE_FOLLOWED
        if self.is_followed(entry):
            yield by_tie
        if self._is_tagged(entry):
            yield by_tie or Source.SOURCE_TAG
        if self._is_from_everyone(entry):
            yield by_tie or Source.SOURCE_RECOMMENDED
        if entry in self.pinned and self._passes(entry):
            yield Source.SOURCE_PINNED
        recommends = not {"tags", "order", "since_id", "max_id", "exclude_recommendations"} & self.options.keys()
        if (
            recommends
            and self._passes(entry)
            and self._meets_conditions(entry)
            and community.may_recommend(viewer, entry)
        ):
            yield Source.SOURCE_RECOMMENDED

    def _check_item(self, item):
        community, viewer, options = self.community, self.viewer, self.options
        entry = community.entries[item.entry_id]
        assert item.post.post_id == entry.shown.id
        community.check_card(viewer, item.post)
        assert item.source in self._sources_of(entry), f"{entry} is not in the feed of {viewer} with {options}"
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
