"""Filters for what the request or the viewer has asked to leave out."""

from candidates.filters import EntryFilter, PostFilter
from feed_storage.records.entries import REPLY, REPOST

_REPLIES = "the request excludes replies"

replies = EntryFilter(
    "excluded_replies", _REPLIES, lambda entries, _: entries.flags & REPLY == 0, lambda query: query.exclusions.replies
)
# The entry of a repost or pointer doesn't tell that its post is a reply.
replies_by_other_entries = PostFilter(
    "excluded_replies", _REPLIES, lambda each, *_: not each.post.ancestors, lambda query: query.exclusions.replies
)
reposts = EntryFilter(
    "excluded_reposts",
    "the request excludes reposts",
    lambda entries, _: entries.flags & REPOST == 0,
    applies=lambda query: query.exclusions.reposts,
)
recommendations = EntryFilter(
    "no_recommendations",
    "the viewer has turned recommendations off",
    lambda entries, _: ~entries.is_unasked_for,
    applies=lambda query: query.viewer.profile.no_recommendations,
)
hidden = PostFilter("hidden", "the viewer hid it", lambda each, posts, _: each.post.id not in posts.hidden)
# Its author may read such a post, but no feed has it.
pending = PostFilter(
    "pending", "its media is not ready", lambda each, *_: not (each.post.media and each.post.is_pending)
)
