"""IDs for posts and pointers that are stored at a time in the past, where no lease keeps writers apart."""

from hashlib import blake2b

from feed_storage.records.ids import PUT_GENERATORS, SEQUENCE_BITS, id_at, time_of
from feed_storage.records.posts import Post
from feed_storage.store.contract import Posts

_IN_A_MILLISECOND = len(PUT_GENERATORS) << SEQUENCE_BITS
# After so many taken IDs, the millisecond counts as full.
_TRIES = 64


async def past_id(posts: Posts, time: int, name: str, above: int = 0, like: Post | None = None) -> tuple[int, bool]:
    """A free ID in this millisecond, or in the next where that is needed to be higher than `above`, and False.

    The IDs that are tried follow from `name`, so a repeat meets what its first run stored. If that is a pointer `like`
    this one, it returns its ID and True. The store refuses the post if another writer takes the ID meanwhile.
    """
    attempt = 0
    while True:
        offset = int.from_bytes(blake2b(f"{attempt} {name}".encode(), digest_size=8).digest()) % _IN_A_MILLISECOND
        candidate = id_at(max(time, time_of(above)) + attempt // _TRIES, PUT_GENERATORS.start) + offset
        if candidate <= above:
            candidate = id_at(time_of(candidate) + 1, PUT_GENERATORS.start) + offset
        taken = (await posts.get([candidate])).get(candidate)
        if not taken or (like and taken.is_pointer and (taken.author, taken.original) == (like.author, like.original)):
            return candidate, bool(taken)
        attempt += 1
