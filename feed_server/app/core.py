"""What every command and role starts from: the store, the blobs, Redis, the caches and IDs."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from feed_server.app.settings import Settings
from feed_server.community.committer import Committer
from feed_server.limits import check_kind
from feed_server.meters import Meters
from feed_server.monitoring.logs import announce
from feed_server.workers.delivery.progress import REFRESH_SECONDS, Progress
from feed_server.workers.delivery.replay import OutboxReplay
from feed_server.workers.delivery.sharing import SharedReadings
from feed_storage.activity.contract import ActivityLog
from feed_storage.activity.opening import open_log
from feed_storage.blobs import Blobs, FileBlobs
from feed_storage.caches import Caches, accounts
from feed_storage.errors import Conflict, Invalid, NotFound, Unavailable
from feed_storage.records.activity import LIKE
from feed_storage.records.clock import SECOND, Clock, system_clock
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.private import PrivateRedis, private_url
from feed_storage.store.contract import Store, first_written
from feed_storage.store.id_generator import IdGenerator
from feed_storage.store.opening import open_at
from feed_storage.store.redis_claim import RENEW_SECONDS, RedisClaim
from feed_storage.store.sqlite import FILE_NAME
from feed_storage.tasks import Tasks

if TYPE_CHECKING:
    from candidates.ranking_rows import RankingRowCache
    from feed_storage.archive.history import HistoryReader
    from feed_storage.caches.text_vectors import TextVectorCache

_REDIS_CHECK_SECONDS = 0.25
_PRIVATE_CHECK_SECONDS, _TURNS_TO_A_PRIVATE_CHECK = 0.5, 2
_PRIVATE_START_SECONDS = 15


@dataclass(frozen=True)
class Core:
    settings: Settings
    clock: Clock
    store: Store
    activity: ActivityLog
    blobs: Blobs
    redis: Redis
    caches: Caches
    ids: IdGenerator
    committer: Committer
    progress: Progress
    tasks: Tasks
    # What is pushed here closes after the tasks have ended, and before the store and Redis do.
    closing: AsyncExitStack
    meters: Meters = field(default_factory=Meters)
    # Each says, for `homefeed status`, what is wrong with one part of this process.
    problem_sources: list[Callable[[], Iterable[str]]] = field(default_factory=list)

    @cached_property
    def history(self) -> "HistoryReader":
        # Arrow takes a while to import, and most commands read no history.
        from feed_storage.archive.history import open_history

        return open_history(self.store, self.activity, self.blobs)

    @cached_property
    def ranking_rows(self) -> "RankingRowCache":
        # It loads numba, which most commands do without.
        from candidates.ranking_rows import RankingRowCache

        return RankingRowCache(self.caches)

    @cached_property
    def text_vectors(self) -> "TextVectorCache":
        from feed_storage.caches.text_vectors import TextVectorCache

        return TextVectorCache(self.redis, self.store)


@asynccontextmanager
async def open_core(settings: Settings, clock: Clock = system_clock, *, may_begin: bool = True) -> AsyncIterator[Core]:
    private_kinds = {check_kind("setting private_reactions", kind) for kind in settings.private_reactions}
    if LIKE in private_kinds:
        raise Invalid("setting private_reactions: a like can't be private; give the private kind another name")
    async with AsyncExitStack() as stack:
        store = open_store(settings, clock, may_begin=may_begin)
        stack.callback(store.close)
        activity = open_log(store, clock, settings.kafka_url)
        stack.push_async_callback(activity.close)
        blobs = stack.enter_context(open_blobs(settings))
        private = None if settings.redis_url else PrivateRedis(settings.data_dir, settings.redis_memory_mb)
        if private:
            stack.callback(private.close)
        store_id = await first_written(store.documents, "store_id", secrets.token_hex(3).encode())
        url = settings.redis_url or private_url(settings.data_dir)
        redis = Redis(url, Keys(store_id.decode()), settings.redis_timeout_ms / SECOND, settings.mirror_mb << 20)
        stack.callback(redis.close)
        ids = IdGenerator(store.leases, clock)
        stack.push_async_callback(ids.close)
        closing = await stack.enter_async_context(AsyncExitStack())
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        guard = _OneRedis(RedisClaim(store.documents, url), redis)
        # The processes of a SQLite store share a data directory, and with it the private Redis.
        if settings.store_url:
            await guard.take()
            tasks.repeat(guard.renew, RENEW_SECONDS)
        caches = Caches(redis, store, clock, private_kinds)
        tasks.repeat(caches.accounts.refresh, accounts.REFRESH_SECONDS)
        committer = Committer(caches, ids, tasks)
        progress = Progress(store.outbox, ids, clock, SharedReadings(redis, clock) if settings.store_url else None)
        await progress.refresh()
        tasks.repeat(progress.refresh, REFRESH_SECONDS, wake=progress.finished, rest=REFRESH_SECONDS / 10)
        replay = OutboxReplay(store, progress, clock)

        # A Redis on our own socket has no failover, and can't restart without closing the connection.
        turns, is_ours_alone = count(), private and not settings.store_url

        async def watch_redis() -> None:
            if is_ours_alone and redis.is_trusted and next(turns) % _TURNS_TO_A_PRIVATE_CHECK:
                redis.mirror.trim()
                return
            if private:
                private.keep_running()
            await guard.check(replay)

        if private:
            await _until_connected(watch_redis, private)
        else:
            with suppress(RedisDown):
                await watch_redis()
        tasks.repeat(watch_redis, _PRIVATE_CHECK_SECONDS if is_ours_alone else _REDIS_CHECK_SECONDS)
        tasks.repeat(ids.renew, 1)
        yield Core(settings, clock, store, activity, blobs, redis, caches, ids, committer, progress, tasks, closing)


class _OneRedis:
    """Leaves Redis unused for as long as other processes of the store use another."""

    def __init__(self, claim: RedisClaim, redis: Redis) -> None:
        self._claim, self._redis = claim, redis
        self._is_lost = False
        # A check that is under way would connect again.
        self._checking = asyncio.Lock()

    async def take(self) -> None:
        await self._claim.take()
        self._redis.keys.set_moves(self._claim.moves)
        self._is_lost = False

    async def renew(self) -> None:
        if await self._claim.renew() and not self._is_lost:
            return
        async with self._checking:
            self._is_lost = True
            self._redis.close()
        try:
            await self.take()
        except Conflict as error:
            self._redis.fault = str(error)
            raise Unavailable(str(error)) from None

    async def check(self, replay: OutboxReplay) -> None:
        async with self._checking:
            if not self._is_lost:
                await self._redis.check(replay)


async def _until_connected(connect: Callable[[], Awaitable[None]], private: PrivateRedis) -> None:
    try:
        async with asyncio.timeout(_PRIVATE_START_SECONDS):
            while True:
                with suppress(RedisDown):
                    return await connect()
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise Unavailable(f"the private Redis did not start: see {private.log}") from None


def open_store(settings: Settings, clock: Clock = system_clock, *, may_begin: bool = False) -> Store:
    """Without `may_begin` it creates nothing: run in the wrong directory, a backup or a block must not seem to work."""
    folder = settings.data_dir.absolute()
    try:
        is_new = not (folder if settings.store_url else folder / FILE_NAME).exists()
        if may_begin:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"setting data_dir: can't use {folder}: {error.strerror}") from error
    if is_new and not may_begin:
        _refuse_missing_data(settings)
    store = open_at(settings.data_dir, settings.store_url, clock)
    if is_new and may_begin:
        announce("began a new data directory" if settings.store_url else "began a new store", path=str(folder))
    return store


def _refuse_missing_data(settings: Settings) -> None:
    folder = settings.data_dir.absolute()
    if not settings.store_url:
        raise NotFound(
            f"there is no store in {folder}: run this where the server runs, or set HOMEFEED_DATA_DIR or"
            " HOMEFEED_STORE_URL as it has them. To begin a store here, run `homefeed serve` or `homefeed import`"
        )
    # Beside a CQL store, the directory still holds whichever of Redis and the files has no URL of its own.
    if not (settings.redis_url and settings.blob_url):
        raise NotFound(
            f"there is no data directory {folder}: run this where the server runs, or set HOMEFEED_DATA_DIR, or both"
            " HOMEFEED_REDIS_URL and HOMEFEED_BLOB_URL, as it has them. To begin one here, run `homefeed store setup`"
        )


@contextmanager
def open_blobs(settings: Settings) -> Iterator[Blobs]:
    if not settings.blob_url:
        yield FileBlobs(settings.data_dir)
        return
    from feed_storage.blobs.bucket import BucketBlobs

    # boto3 reads only the first of these, and AWS's other tools the second.
    region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None
    with closing(BucketBlobs(settings.blob_url, settings.blob_endpoint, region)) as bucket:
        yield bucket
