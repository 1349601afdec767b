"""Reads a user's view from another Feast online store, with that store's own blocking read."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import structlog
from feast import RepoConfig
from feast.infra.online_stores.helpers import get_online_store_from_config
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.utils import make_tzaware

from feature_store.online.feast_values import number_of, value_of
from feature_store.online.user_rows import Ids
from feature_store.online.user_views import Table
from feature_store.user_repo import Readable, as_key
from feed_storage.errors import Unavailable

THREADS = 4
MOST_READS = 32

log = structlog.get_logger()


class OtherStores:
    """A cancelled caller returns at once, but its read holds a slot until it ends, so a hung store fills them all."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "feast-read")
        self._slots = threading.Semaphore(MOST_READS)
        self._local = threading.local()
        self._failing: set[str] = set()

    async def read(self, config: RepoConfig, view: Readable, rows: Sequence[Ids]) -> Table:
        if not self._slots.acquire(blocking=False):
            raise Unavailable("too many reads are waiting for the online store")
        reading = self._threads.submit(self._read, config, view, rows)
        reading.add_done_callback(lambda _: self._slots.release())
        name = view.view.name
        try:
            table = await asyncio.wrap_future(reading)
        except Exception as error:
            if name not in self._failing:
                log.warning("can't read a feature view from its online store", view=name, cause=str(error))
            self._failing.add(name)
            raise Unavailable(f"can't read the feature view {name}") from error
        self._failing.discard(name)
        return table

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _read(self, config: RepoConfig, view: Readable, rows: Sequence[Ids]) -> Table:
        # One for each thread, since some keep a single connection. Going to it directly leaves the registry
        # out of the request: `get_online_features` would reload that, under a lock, whenever it has changed.
        if getattr(self._local, "config", None) is not config:
            self._local.store, self._local.config = get_online_store_from_config(config.online_store), config
        keys = {index: key for index, ids in enumerate(rows) if (key := _entity_key(view, ids))}
        names = [field.name for field in view.fields.values()]
        found = self._local.store.online_read(config, view.view, list(keys.values()), names) if keys else []
        values, times = np.full((len(rows), len(names)), np.nan), np.full(len(rows), np.nan)
        for index, (time, row) in zip(keys, found, strict=True):
            if row:
                values[index] = [number_of(row.get(name)) for name in names]
                times[index] = make_tzaware(time).timestamp() * 1000 if time else np.nan
        return values, times


def _entity_key(view: Readable, ids: Ids) -> EntityKey | None:
    entity = EntityKey(join_keys=[key.name for key in view.keys])
    for key, identifier in zip(view.keys, ids, strict=True):
        if (held := as_key(key, identifier)) is None:
            return None
        entity.entity_values.append(value_of(key, held))
    return entity
