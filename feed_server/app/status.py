"""The health of a deployment, read from the store and Redis."""

from contextlib import suppress
from dataclasses import dataclass

from feed_server.app.core import Core
from feed_server.app.models import open_registry
from feed_server.app.roles import Role
from feed_server.app.server_lock import is_running
from feed_server.engagement.losses import read_losses
from feed_storage.queue import Queue, Size
from feed_storage.records.clock import SECOND
from feed_storage.redis.connection import RedisDown


@dataclass(frozen=True)
class Status:
    serving: bool
    redis_up: bool
    model_version: str
    # How long the oldest unfinished change has waited.
    queue_lag_seconds: float
    unfinished_changes: int
    queued_jobs: dict[str, int]
    dead_letters: int
    celebrities: int
    events_awaiting_features: int
    dropped: dict[str, int]


async def read_status(core: Core) -> Status:
    store, progress = core.store, core.progress
    jobs = {}
    with suppress(RedisDown):
        jobs = {size.name.lower(): await Queue(core.redis).length(size) for size in Size}
    unfinished, folded = await store.outbox.size(), await store.feature_rows.position()
    return Status(
        serving=is_running(core.settings.data_dir, Role.SERVER),
        redis_up=core.redis.is_trusted,
        model_version=(await open_registry(core).ledger.state()).live,
        queue_lag_seconds=progress.lag / SECOND if unfinished else 0.0,
        unfinished_changes=unfinished,
        queued_jobs=jobs,
        dead_letters=len(await store.outbox.dead_letters()),
        celebrities=len(progress.horizon.celebrities),
        events_awaiting_features=await store.history.position() - folded,
        dropped=await read_losses(store.documents),
    )
