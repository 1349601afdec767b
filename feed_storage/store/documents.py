"""Changes a shared document safely while other processes may be changing it too."""

from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

from feed_storage.store.contract import Documents

T = TypeVar("T")


class Update(NamedTuple, Generic[T]):
    old: T
    new: T


async def update_document(
    documents: Documents,
    name: str,
    decode: Callable[[bytes | None], T],
    encode: Callable[[T], bytes],
    change: Callable[[T], T | Awaitable[T]],
) -> Update[T]:
    """Reads the document, applies `change`, and writes the result by compare-and-swap.

    If another process wrote first, all three steps are repeated, so `change` may run more than once. It returns a new
    value and leaves its argument alone, or raises to refuse. If it returns an equal value, nothing is written.
    `decode` is given None for a document that does not exist yet.
    """
    while True:
        stored = await documents.get(name)
        old = decode(stored)
        result = change(old)
        new = await result if isinstance(result, Awaitable) else result
        if new == old or await documents.swap(name, stored, encode(new)):
            return Update(old, new)
