"""What format 2 works out from the posts of format 1. `sqlite/migrations/2.sql` says the same in SQL."""

from feed_storage.records.ids import IMPORT_GENERATORS, generator_of
from feed_storage.records.posts import Audience

# The profile fields of the author and the place of a post that `is_imported_private`.
PRIVATE_POSTS = {"has_private_posts": True}


def is_imported_private(post: int, audience: int) -> bool:
    return generator_of(post) in IMPORT_GENERATORS and audience != Audience.PUBLIC


def was_widened(audience: int, updated: int, was_narrowed_by_import: bool) -> bool:
    """Format 1 did not keep what an edit changed. A public post was widened if an import had made it private."""
    return was_narrowed_by_import and updated > 0 and audience == Audience.PUBLIC
