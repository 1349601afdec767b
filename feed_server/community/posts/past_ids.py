"""IDs for posts and pointers that are stored at a time in the past, where no lease keeps writers apart."""

from hashlib import blake2b

from feed_storage.records.ids import PUT_GENERATORS, SEQUENCE_BITS, id_at, time_of
from feed_storage.records.posts import Post
from feed_storage.store.contract import Posts

_IN_A_MILLISECOND = len(PUT_GENERATORS) << SEQUENCE_BITS
# After so many taken IDs, the millisecond counts as full.
_TRIES = 64


async def past_id(posts: Posts, time: int, name: str, above: int = 0, like: Post | None = None) -> tuple[int, bool]:
    """Finds an ID at this time, and returns it with whether the wanted pointer is already stored under it.

    The ID is higher than `above`, even if that takes a later millisecond. The IDs to try are derived from `name`, so a
    repeated call tries the same ones, and finds the pointer `like` this one that its first run stored. If another
    writer takes the ID before the caller does, the store refuses the caller's post.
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
