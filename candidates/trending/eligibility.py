"""What counts towards trends and popularity: only what a stranger may see, by accounts in good standing.

The posts and accounts that these functions ask about must have been loaded into `known`.
"""

from functools import lru_cache
from hashlib import blake2b

from candidates.hydration import PostHydrator
from candidates.viewer import STRANGER, load_feed_viewer
from feed_storage.caches import Caches
from feed_storage.records.posts import Post
from feed_storage.records.profiles import Profile

_COUNTED_TAGS = 10


async def hydrator_for_stranger(caches: Caches) -> PostHydrator:
    """For work that has no viewer. Reading one all the same brings the mirror up to date."""
    viewer, _ = await load_feed_viewer(caches, STRANGER.id, STRANGER.number, ())
    return PostHydrator(caches, viewer)


def acts_in_public(account: Profile) -> bool:
    return not (account.protected or account.is_gone)


def counted_tags(post: Post) -> tuple[str, ...]:
    """Only the first few, so that a post can't push many tags at once."""
    return post.tags[:_COUNTED_TAGS]


@lru_cache(10_000)
def hashtag_digest(hashtag: str) -> str:
    """Hashtags are counted under this, so that no checkpoint holds text from a private or erased post."""
    return blake2b(hashtag.encode(), digest_size=8).hexdigest()


def hashtag_counts(hydrator: PostHydrator, digest: str, post_id: int) -> bool:
    return hydrator.is_public(post_id) and digest in map(hashtag_digest, counted_tags(hydrator.posts[post_id]))


def engagement_counts(hydrator: PostHydrator, account: int, through: int) -> bool:
    """For an engagement with a public post. `through` is the reply or repost, or 0 for a like."""
    return hydrator.is_public(through) if through else acts_in_public(hydrator.profiles[account])
