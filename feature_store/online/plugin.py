"""Our store as a Feast online store. It opens the data directory itself, so no server need be running."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from feast import Entity, FeatureView, RepoConfig
from feast.infra.online_stores.online_store import OnlineStore
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.repo_config import FeastConfigBaseModel
from feast.utils import make_tzaware
from pydantic import field_validator

from feature_store.arithmetic import FEATURE_NAMES
from feature_store.online.by_ids import read_by_ids
from feature_store.online.cache import RowCache
from feature_store.online.feast_values import fits_a_number, ids_of, named_ids, number_of, slot_of, value_of
from feature_store.online.rows import NO_ROW
from feature_store.online.user_rows import Layout, forget_rows, layout_of, rest_of
from feature_store.registration import PROJECT
from feed_storage.errors import Invalid, NotAllowed, Unavailable
from feed_storage.records.clock import SECOND, Clock, system_clock
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.private import private_url
from feed_storage.store.contract import Store
from feed_storage.store.opening import open_at
from feed_storage.store.redis_claim import redis_moves
from feed_storage.store.sqlite import FILE_NAME

T = TypeVar("T")
_Written = tuple[EntityKey, dict[str, Value], datetime, datetime | None]
_Read = tuple[datetime | None, dict[str, Value] | None]

# A server's own writes wait while one of these commits.
_ROWS_PER_COMMIT = 2000
_REDIS_PATIENCE = 10
_EPOCH = datetime.fromtimestamp(0, UTC)


class HomefeedOnlineStoreConfig(FeastConfigBaseModel):
    type: Literal["feature_store.online.plugin.HomefeedOnlineStore"] = "feature_store.online.plugin.HomefeedOnlineStore"
    # Relative to the repository.
    data_dir: Path
    # The server's own settings, if it has them.
    redis_url: str | None = None
    store_url: str | None = None

    @field_validator("redis_url", "store_url")
    @classmethod
    def _unless_unset(cls, url: str | None) -> str | None:
        """Feast leaves `${NAME}` as it is when there is no such variable."""
        return None if url and url.startswith("${") else url


def data_dir_of(config: RepoConfig) -> Path:
    return Path(config.repo_path or ".", config.online_store.data_dir).resolve()


class HomefeedOnlineStore(OnlineStore):
    def __init__(self) -> None:
        self.clock: Clock = system_clock

    def online_write_batch(
        self, config: RepoConfig, table: FeatureView, data: list[_Written], progress: Callable[[int], Any] | None
    ) -> None:
        if config.project == PROJECT:
            raise NotAllowed(f"{table.name} is computed from activity: record events, or write to a view of your own")

        async def write(store: Store) -> None:
            layout = await _layout(store, config, table)
            for start in range(0, len(data), _ROWS_PER_COMMIT):
                part = sorted(data[start : start + _ROWS_PER_COMMIT], key=lambda row: make_tzaware(row[2]))
                keys = layout.keys([ids_of(key) for key, *_ in part])
                rows = (_pack(layout, table, values, time) for _, values, time, _ in part)
                await store.feature_rows.put(dict(zip(keys, rows, strict=True)))
                # What the store kept, which may be newer than what it was given.
                await _cache(store, config, await store.feature_rows.get(set(keys)))
                if progress:
                    progress(len(part))

        _with_store(config, write)

    def online_read(
        self,
        config: RepoConfig,
        table: FeatureView,
        entity_keys: list[EntityKey],
        requested_features: list[str] | None = None,
    ) -> list[_Read]:
        read = _read_built_in if config.project == PROJECT else _read_user_view
        return _with_store(config, lambda store: read(store, config, table, entity_keys, self.clock()))

    def update(
        self,
        config: RepoConfig,
        tables_to_delete: Sequence[FeatureView],
        tables_to_keep: Sequence[FeatureView],
        entities_to_delete: Sequence[Entity],
        entities_to_keep: Sequence[Entity],
        partial: bool,
    ) -> None:
        # Feast imports each of a repository's files by its bare name, and would get our package for this one.
        if (hiding := Path(config.repo_path or ".", "feature_store.py")).exists():
            raise Invalid(f"{hiding} has the name of a package of homefeed, so Feast can't import both: rename it")
        self.teardown(config, tables_to_delete, entities_to_delete)

    def teardown(self, config: RepoConfig, tables: Sequence[FeatureView], entities: Sequence[Entity]) -> None:
        async def forget(store: Store) -> None:
            for table in tables:
                await forget_rows(store.documents, config.project, table.name)

        if tables:
            _with_store(config, forget)


def _with_store(config: RepoConfig, work: Callable[[Store], Awaitable[T]]) -> T:
    data_dir, url = data_dir_of(config), config.online_store.store_url
    if not url and not (data_dir / FILE_NAME).exists():
        raise Invalid(
            f"online_store.data_dir: {data_dir} has no store:"
            " correct it, set store_url, or run `homefeed serve` there first"
        )

    async def run() -> T:
        with closing(open_at(data_dir, url)) as store:
            return await work(store)

    # On a thread of its own, because the caller's may have an event loop already, as a notebook's has.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


async def _layout(store: Store, config: RepoConfig, table: FeatureView) -> Layout:
    return await layout_of(store.documents, config.project, table.name, [slot_of(field) for field in table.features])


def _pack(layout: Layout, table: FeatureView, values: dict[str, Value], time: datetime) -> bytes:
    ordered = [values.get(field.name, Value()) for field in table.features]
    rest = {
        index: value.SerializeToString()
        for index, value in zip(layout.indexes, ordered, strict=True)
        if not fits_a_number(value)
    }
    microseconds = (make_tzaware(time) - _EPOCH) // timedelta(microseconds=1)
    return layout.pack(microseconds, [number_of(value) for value in ordered], msgspec.msgpack.encode(rest))


async def _cache(store: Store, config: RepoConfig, rows: dict[bytes, bytes]) -> None:
    url, store_id = config.online_store.redis_url, await store.documents.get("store_id") or b""
    keys = Keys(store_id.decode(), await redis_moves(store.documents))
    with closing(Redis(url or private_url(data_dir_of(config)), keys, _REDIS_PATIENCE)) as redis:
        try:
            await redis.check()
            await RowCache(redis, store).put(list(rows), list(rows.values()))
        except RedisDown as error:
            # A private Redis that isn't running will start empty.
            if url or not isinstance(error.__cause__, FileNotFoundError | ConnectionRefusedError):
                raise Unavailable(
                    f"the rows are stored, but Redis may serve older ones ({error}): write again"
                ) from None


async def _read_user_view(
    store: Store, config: RepoConfig, table: FeatureView, entity_keys: list[EntityKey], now: int
) -> list[_Read]:
    layout = await _layout(store, config, table)
    keys = layout.keys([ids_of(key) for key in entity_keys])
    found = await store.feature_rows.get(keys)
    rows = [found.get(key, NO_ROW) for key in keys]
    numbers, times = layout.unpack(rows)
    oldest = now - table.ttl.total_seconds() * SECOND if table.ttl else 0
    read: list[_Read] = []
    for row, slots, time in zip(rows, numbers.tolist(), times.tolist(), strict=True):
        if row == NO_ROW or time < oldest:
            read.append((None, None))
            continue
        rest = msgspec.msgpack.decode(rest_of(row))
        values = {
            field.name: Value.FromString(rest[index]) if index in rest else value_of(field, number)
            for field, index, number in zip(table.features, layout.indexes, slots, strict=True)
        }
        read.append((_EPOCH + timedelta(milliseconds=time), values))
    return read


async def _read_built_in(
    store: Store, config: RepoConfig, table: FeatureView, entity_keys: list[EntityKey], now: int
) -> list[_Read]:
    values = await read_by_ids(store, [named_ids(key) for key in entity_keys], now)
    columns = [FEATURE_NAMES.index(f"{table.name}__{field.name}") for field in table.features]
    time = _EPOCH + timedelta(milliseconds=now)
    return [
        (time, {field.name: value_of(field, number) for field, number in zip(table.features, row, strict=True)})
        for row in values[:, columns].tolist()
    ]
