"""What waits in the store and in Redis. It is the same whichever process asks."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from feed_server.monitoring.losses import read_losses
from feed_server.workers.delivery.progress import Progress
from feed_storage.activity.contract import FEATURES, ActivityLog
from feed_storage.errors import Unavailable
from feed_storage.records.clock import SECOND
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.queue import Queue, Size
from feed_storage.store.contract import Store

# Less than the 10 s that Prometheus gives a scrape.
_PATIENCE_SECONDS = 8


@dataclass
class Backlog:
    """Fields that come from the store or Redis stay at 0 while it is down."""

    # How long the oldest unfinished change has waited, or for how long that has been unknown.
    queue_lag_seconds: float = 0.0
    store_up: bool = False
    redis_up: bool = False
    unfinished_changes: int = 0
    queued_jobs: dict[str, int] = field(default_factory=dict)
    dead_letters: int = 0
    celebrities: int = 0
    events_awaiting_features: int = 0
    dropped: dict[str, int] = field(default_factory=dict)


async def read_backlog(store: Store, activity: ActivityLog, redis: Redis, progress: Progress) -> Backlog:
    backlog = Backlog(redis_up=redis.is_trusted, celebrities=len(progress.horizon.celebrities))
    with suppress(RedisDown):
        backlog.queued_jobs = {size.name.lower(): await Queue(redis).length(size) for size in Size}
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            backlog.unfinished_changes = await store.outbox.size()
            backlog.dead_letters = len(await store.outbox.dead_letters())
            backlog.events_awaiting_features = (await activity.lags())[FEATURES].records
            backlog.dropped = await read_losses(store.documents)
            backlog.store_up = True
    if backlog.unfinished_changes or not backlog.store_up:
        backlog.queue_lag_seconds = progress.lag / SECOND
    return backlog
