"""Paged lists of followers and of followed accounts."""

from collections.abc import Awaitable, Callable
from functools import partial

from candidates.show_less import strength
from feed_server.cursors.sealing import Cursors
from feed_storage.caches import Caches
from feed_storage.records.clock import Clock
from feed_storage.records.graph import Tie
from feed_storage.records.ids import Ints


class TieReader:
    def __init__(self, caches: Caches, cursors: Cursors, clock: Clock) -> None:
        self._clock, self._profiles = clock, caches.profiles
        self._accounts, self._store, self._cursors = caches.accounts, caches.store, cursors

    async def followers(self, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        return await self._list(self._store.ties.followers, account_id, limit, cursor, ("followers", account_id))

    async def following(self, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        return await self._list(self._store.ties.following, account_id, limit, cursor, ("following", account_id))

    async def targets(self, tie: Tie, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        return await self._list(partial(self._store.ties.targets, tie), account_id, limit, cursor, (tie, account_id))

    async def shown_less(self, account_id: str, limit: int, cursor: str) -> tuple[list[str], str]:
        """Without those for whom it has faded away."""

        async def read(account: int, after: int, count: int) -> Ints:
            graph = await self._store.ties.graph(account)
            return graph.less[(graph.less > after) & (strength(graph, graph.less, self._clock()) > 0)][:count]

        return await self._list(read, account_id, limit, cursor, ("less", account_id))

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
        profiles = await self._profiles.get(page)
        listed = [names[number] for number in page if number in names and not profiles[number].deleted]
        return listed, self._cursors.seal(page[-1], binding) if numbers[limit:] else ""
