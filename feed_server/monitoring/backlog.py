"""What waits in the store, the activity log and Redis. It is the same whichever process asks."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from feed_server.monitoring.losses import read_losses
from feed_server.workers.delivery.progress import Progress
from feed_storage.activity.contract import ARCHIVE, UPKEEP, ActivityLog
from feed_storage.errors import Unavailable
from feed_storage.records.clock import MINUTE, SECOND
from feed_storage.redis.client import Redis
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.queue import Queue, Size
from feed_storage.store.contract import Store

# Less than the 10 s that Prometheus gives a scrape.
_PATIENCE_SECONDS = 8
# Shorter, so that `status` answers within a client's usual deadline while Kafka is frozen.
_LOG_PATIENCE_SECONDS = 4
# As in the alert HomefeedActivityLag.
_MOST_BEHIND = 5 * MINUTE


@dataclass
class Backlog:
    """Fields that come from the store, the log or Redis stay at 0 while it is down."""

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
    unsent_events_seconds: float = 0.0
    activity_log_up: bool = False
    activity_lag: dict[str, int] = field(default_factory=dict)
    activity_committed: dict[str, int] = field(default_factory=dict)
    records_set_aside: int = 0
    records_expired: int = 0


class LagWatch:
    """Notices a consumer group that is minutes behind. Its lag in records can't show that: it grows with traffic."""

    def __init__(self) -> None:
        # For each group: a time, and how many records had been written by then that it has not all committed since.
        self._awaited: dict[str, tuple[int, int]] = {}

    def problems(self, backlog: Backlog, now: int) -> list[str]:
        problems = []
        for group, lag in backlog.activity_lag.items():
            committed = backlog.activity_committed[group]
            since, written = self._awaited.get(group, (now, 0))
            if not lag or committed >= written:
                self._awaited[group] = now, committed + lag
            elif now - since > _MOST_BEHIND:
                minutes = (now - since) // MINUTE
                problems.append(f"The consumer group {group} is over {minutes:,} minutes behind in the activity log.")
        return problems


async def read_backlog(store: Store, activity: ActivityLog, redis: Redis, progress: Progress) -> Backlog:
    backlog = Backlog(redis_up=redis.is_trusted, celebrities=len(progress.horizon.celebrities))
    with suppress(RedisDown):
        backlog.queued_jobs = {size.name.lower(): await Queue(redis).length(size) for size in Size}
    await asyncio.gather(_read_store(backlog, store), _read_unsent(backlog, activity), _read_log(backlog, activity))
    if backlog.unfinished_changes or not backlog.store_up:
        backlog.queue_lag_seconds = progress.lag / SECOND
    return backlog


async def _read_store(backlog: Backlog, store: Store) -> None:
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            backlog.unfinished_changes = await store.outbox.size()
            backlog.dead_letters = len(await store.outbox.dead_letters())
            backlog.dropped = await read_losses(store.documents)
            backlog.store_up = True


async def _read_unsent(backlog: Backlog, activity: ActivityLog) -> None:
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_LOG_PATIENCE_SECONDS):
            backlog.unsent_events_seconds = await activity.unsent_for() / SECOND


async def _read_log(backlog: Backlog, activity: ActivityLog) -> None:
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_LOG_PATIENCE_SECONDS):
            lags = await activity.lags()
            backlog.records_set_aside, backlog.records_expired = await activity.set_aside(), await activity.expired()
        backlog.activity_log_up = True
        backlog.activity_lag = {group: lag.records for group, lag in lags.items()}
        backlog.activity_committed = {group: lag.committed for group, lag in lags.items()}
        # On Kafka an event passes through several groups on its way to the features.
        on_the_way = lags.keys() - {ARCHIVE, UPKEEP}
        backlog.events_awaiting_features = sum(lags[group].records for group in on_the_way)
