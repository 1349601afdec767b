"""What every command and role starts from: the store, Redis, the caches and IDs."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from feed_server.app.blobs import open_blobs
from feed_server.app.settings import Settings
from feed_server.app.store import open_store
from feed_server.community.committer import Committer
from feed_server.meters import Meters
from feed_server.workers.delivery.progress import REFRESH_SECONDS, Progress
from feed_server.workers.delivery.replay import OutboxReplay
from feed_storage.blobs import Blobs
from feed_storage.caches import Caches, accounts
from feed_storage.errors import Unavailable
from feed_storage.records.clock import SECOND, Clock, system_clock
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.private import PrivateRedis, private_url
from feed_storage.store.contract import Store, first_written
from feed_storage.store.id_generator import IdGenerator
from feed_storage.tasks import Tasks

_REDIS_CHECK_SECONDS = 0.25
_PRIVATE_START_SECONDS = 15


@dataclass(frozen=True)
class Core:
    settings: Settings
    clock: Clock
    store: Store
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


@asynccontextmanager
async def open_core(settings: Settings, clock: Clock = system_clock, *, may_begin: bool = True) -> AsyncIterator[Core]:
    async with AsyncExitStack() as stack:
        store = open_store(settings, clock, may_begin=may_begin)
        stack.callback(store.close)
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
        caches = Caches(redis, store, clock)
        tasks.repeat(caches.accounts.refresh, accounts.REFRESH_SECONDS)
        committer = Committer(caches, ids, tasks)
        progress = Progress(store.outbox, ids, clock)
        await progress.refresh()
        tasks.repeat(progress.refresh, REFRESH_SECONDS, wake=progress.finished, rest=REFRESH_SECONDS / 10)
        replay = OutboxReplay(store, progress, clock)

        async def watch_redis() -> None:
            if private:
                private.keep_running()
            await redis.check(replay)

        if private:
            await _until_connected(watch_redis, private)
        else:
            with suppress(RedisDown):
                await watch_redis()
        tasks.repeat(watch_redis, _REDIS_CHECK_SECONDS)
        tasks.repeat(ids.renew, 1)
        yield Core(settings, clock, store, blobs, redis, caches, ids, committer, progress, tasks, closing)


async def _until_connected(connect: Callable[[], Awaitable[None]], private: PrivateRedis) -> None:
    try:
        async with asyncio.timeout(_PRIVATE_START_SECONDS):
            while True:
                with suppress(RedisDown):
                    return await connect()
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise Unavailable(f"the private Redis did not start: see {private.log}") from None
