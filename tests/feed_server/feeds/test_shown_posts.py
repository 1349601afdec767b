"""A trail gives the same answer wherever its notes lie, and whichever answer to a repeated cursor is followed."""

from hypothesis import given, settings
from hypothesis import strategies as st

from feed_server.feeds.shown_posts import CARRIED, NOTHING_SHOWN, Notes, ShownPosts

noted = st.sets(st.integers(1, 40), max_size=2 * CARRIED)


@settings(derandomize=True, deadline=None)
@given(st.sets(st.integers(1, 40)), st.lists(st.tuples(st.integers(0, 99), noted, st.integers(1, 2)), max_size=12))
def test_each_cursor_knows_what_was_noted_on_its_own_way(snapshot, pages):
    cursors, saved = [(Notes(), snapshot)], []
    for choice, posts, callers in pages:
        notes, shown = cursors[choice % len(cursors)]
        notes, rows = ShownPosts(notes, saved).extend(posts)
        saved += rows * callers
        cursors.append((notes, shown ^ posts))
    for notes, shown in cursors:
        trail = ShownPosts(notes, saved)
        assert (trail.is_whole, trail.shown(list(snapshot))) == (True, shown)


def test_only_notes_that_the_cursor_could_not_carry_can_be_lost():
    few, many = (NOTHING_SHOWN.extend(set(range(1, 1 + count)))[0] for count in (CARRIED, CARRIED + 1))
    assert (ShownPosts(few).is_whole, ShownPosts(many).is_whole) == (True, False)
