"""Paged lists of followers and of followed accounts."""

from collections.abc import Awaitable, Callable

from feed_server.reading.cursor import Cursors
from feed_storage.caches import Caches
from feed_storage.records.ids import Ints


class TieReader:
    def __init__(self, caches: Caches, cursors: Cursors) -> None:
        self._accounts, self._store, self._cursors = caches.accounts, caches.store, cursors

    async def followers(self, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        return await self._list(self._store.ties.followers, account_id, limit, cursor, ("followers", account_id))

    async def following(self, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        return await self._list(self._store.ties.following, account_id, limit, cursor, ("following", account_id))

    async def _list(
        self,
        read: Callable[[int, int, int], Awaitable[Ints]],
        account_id: str,
        limit: int,
        cursor: str,
        binding: tuple[object, ...],
    ) -> tuple[list[str], str]:
        after = self._cursors.open(cursor, binding, int) if cursor else 0
        numbers = (await read(await self._accounts.find(account_id), after, limit + 1)).tolist()
        page = numbers[:limit]
        names = await self._store.accounts.names(page)
        return [names[number] for number in page], self._cursors.seal(page[-1], binding) if numbers[limit:] else ""
