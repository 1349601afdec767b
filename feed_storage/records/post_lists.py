"""The keys of the post lists that the store keeps in step with every write, and which of them a post is in.

Reposts, pointers and deleted posts are in none. A list goes by the post alone, so a public post is listed as public
even if its author is protected or its thread is private. Whoever reads a list checks visibility as usual.
"""

from hashlib import blake2b

from feed_storage.records.clock import DAY
from feed_storage.records.posts import PUBLIC, Post

# Every post is in exactly one of these two, by its audience.
PUBLIC_POSTS, RESTRICTED_POSTS = EVERY_POST = "public", "restricted"
TAG_PREFIX = "tag:"
ANNOUNCEMENTS_KEPT = 7 * DAY


def tag_list(tag: str) -> str:
    """The posts of every audience that have this folded tag."""
    return TAG_PREFIX + tag


def language_list(language: str) -> str:
    """The public posts in any variety of this language. Those that have no language are under the empty one."""
    return "language:" + language.partition("-")[0]


def announcements_of(key: str) -> str:
    """The pointers to those posts of a list that came too late for polls to meet their own IDs. Workers keep it."""
    return key + "\nannouncements"


def lists_of(post: Post) -> set[str]:
    if post.deleted or post.original:
        return set()
    by_audience = (PUBLIC_POSTS, language_list(post.language)) if post.audience is PUBLIC else (RESTRICTED_POSTS,)
    return {*by_audience, *map(tag_list, post.tags)}


def list_number(key: str) -> int:
    """What stands for a key in the store and in Redis. It is short, and leaves nothing that a user wrote behind."""
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> 2


def tag_numbers(*posts: Post) -> list[int]:
    """The `list_number` of each tag of these posts, for `Stale.tags`."""
    return sorted(list_number(tag_list(tag)) for tag in {tag for post in posts for tag in post.tags})
