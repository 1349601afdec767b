"""A stand-in for CQL until its log is Kafka: one partition over the store's own history."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence

from feed_storage.activity.contract import GROUPS, Batch, Lag, Offsets
from feed_storage.records.log_records import LogRecord, one_by_one
from feed_storage.store.contract import Store
from feed_storage.tasks import Tasks


class LogOverHistory:
    def __init__(self, store: Store) -> None:
        self.store = store

    rows = None

    def start(self, tasks: Tasks) -> None:
        pass

    async def append(self, records: Sequence[LogRecord]) -> None:
        await self.store.history.record(one_by_one(records), None)

    async def settle(self) -> None:
        await self.ends()

    def consumer(self, group: str) -> "_Consumer":
        return _Consumer(self, group)

    async def ends(self) -> Offsets:
        return {0: await self.store.history.position()}

    async def committed(self, group: str) -> Offsets:
        return {0: int(await self.store.documents.get(f"committed {group}") or 0)}

    async def read_range(self, start: Mapping[int, int], end: Mapping[int, int]) -> AsyncIterator[Batch]:
        offset = start.get(0, 0)
        while offset < end.get(0, 0):
            yield (batch := await self.read(offset, min(1000, end[0] - offset)))
            offset = batch.end

    async def read(self, start: int, limit: int) -> Batch:
        rows, end = await self.store.history.after(start, limit)
        offsets = [offset for offset, row in enumerate(rows, start) if row.action]
        return Batch(0, start, end, [row for row in rows if row.action], offsets)

    async def trim(self) -> bool:
        return False

    async def lags(self) -> dict[str, Lag]:
        return {group: Lag((await self.ends())[0], (await self.committed(group))[0]) for group in GROUPS}

    async def expired(self) -> int:
        """None ever does."""
        return 0

    async def set_aside(self) -> int:
        return 0

    async def close(self) -> None:
        pass


class _Consumer:
    partitions: Collection[int] = (0,)

    def __init__(self, log: LogOverHistory, group: str) -> None:
        self._log, self._group = log, group
        self._offset: int | None = None

    async def read(self, limit: int) -> list[Batch]:
        if self._offset is None:
            self._offset = (await self._log.committed(self._group))[0]
        batch = await self._log.read(self._offset, limit)
        self._offset = batch.end
        return [batch] if batch.end > batch.start else []

    async def seek(self, offsets: Mapping[int, int]) -> None:
        self._offset = offsets.get(0, self._offset)

    async def commit(self, offsets: Mapping[int, int]) -> None:
        documents, name = self._log.store.documents, f"committed {self._group}"
        if 0 in offsets:
            await documents.swap(name, await documents.get(name), b"%d" % offsets[0])

    async def close(self) -> None:
        pass
