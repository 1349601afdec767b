"""The packed form in which candidates travel."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from feed_storage.records.entries import FILLER, FLAGS, MOST_SOURCES, RECORD_BYTES, SOURCE_SHIFT, Entries, last_id
from feed_storage.records.ids import MAX_ID
from feed_storage.records.posts import Post
from feed_storage.redis.sessions import Snapshot

ids, accounts = st.integers(1, MAX_ID), st.integers(1, 2**49 - 1)
posts = st.lists(
    st.builds(Post, ids, accounts, st.just("author"), ancestors=st.just(()) | st.tuples(ids))
    | st.builds(Post, ids, accounts, st.just("author"), original=ids, target_author=accounts)
)


def rows(entries):
    return entries.columns.T.tolist()


@given(posts, posts)
def test_packed_entries_can_be_joined_and_come_back_the_same(first, second):
    parts = [Entries.of(first), Entries.of(second)]
    packed = b"".join(part.pack() for part in parts)
    entries = Entries.unpack(packed)
    assert rows(entries) == rows(Entries.join(parts))
    assert entries.post.tolist() == [post.original or post.id for post in first + second]
    assert len(packed) == RECORD_BYTES * sum(2 if post.original else 1 for post in first + second)
    assert not packed or last_id(packed) == (first + second)[-1].id


@given(posts)
def test_newest_first_keeps_each_entry_once(posts):
    assert Entries.of(posts + posts[::2]).newest_first().id.tolist() == sorted({post.id for post in posts})[::-1]


@given(posts, st.lists(st.floats(allow_nan=False)), st.integers(0, 1000), st.integers(0, MOST_SOURCES - 1))
def test_a_snapshot_comes_back_the_same(posts, scores, first_seen, source):
    entries = Entries.of(posts)
    entries.columns[FLAGS, ::2] |= FILLER | source << SOURCE_SHIFT
    snapshot = Snapshot.unpack(Snapshot(entries, np.array(scores), first_seen, len(entries)).pack())
    assert rows(snapshot.entries) == rows(entries)
    assert (snapshot.scores.tolist(), snapshot.first_seen) == (scores, first_seen)
