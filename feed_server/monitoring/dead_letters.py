"""Posts whose delivery kept failing: what they are, and trying them again."""

from collections.abc import Collection
from typing import NamedTuple

from feed_storage.errors import NotFound
from feed_storage.store.contract import Store


class Undelivered(NamedTuple):
    post_id: int
    author_id: str
    cause: str


async def list_dead_letters(store: Store) -> list[Undelivered]:
    letters = await store.outbox.dead_letters()
    names = await store.accounts.names({letter.author for letter in letters})
    return [Undelivered(letter.id, names.get(letter.author, ""), letter.cause) for letter in letters]


async def retry_dead_letters(store: Store, posts: Collection[int]) -> int:
    """All of them, if no post is given. Returns how many."""
    dead = {letter.id for letter in await store.outbox.dead_letters()}
    if unknown := set(posts) - dead:
        raise NotFound(f"post_ids: {min(unknown)} is not a dead letter: see `homefeed dead-letters list`")
    chosen = set(posts) or dead
    await store.outbox.retry(chosen)
    return len(chosen)
