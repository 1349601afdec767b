"""The background work that follows writes: delivery and features."""

import asyncio
from functools import partial

from feed_server.accounts import eraser
from feed_server.app.core import Core
from feed_server.app.erasing import open_eraser
from feed_server.app.features import Features, open_features
from feed_server.app.media import open_announcer, open_settler
from feed_server.app.roles import Role
from feed_server.app.server_lock import is_running
from feed_server.delivery.fan_out import FanOut
from feed_server.delivery.progress import REFRESH_SECONDS
from feed_server.delivery.relay import Relay
from feed_server.delivery.replay import KEPT
from feed_storage.errors import Unavailable
from feed_storage.feeds import Feeds
from feed_storage.queue import Queue, Size
from feed_storage.records.ids import id_at
from feed_storage.tasks import Tasks

_POLL_SECONDS = 0.25
_RELAY_REST_SECONDS = 0.02
_SWEEP_SECONDS = 1
_TIDY_SECONDS = 120


def start_erasing(core: Core) -> None:
    """Apart from the rest, which a command may start for a moment: it would leave the round held."""
    core.tasks.repeat(open_eraser(core).step, eraser.POLL_SECONDS)


def start_workers(core: Core, features: Features, tasks: Tasks) -> None:
    queue = Queue(core.redis)
    relay = Relay(core.caches, queue, core.clock, core.settings.celebrity_threshold, open_announcer(core).follow_up)
    tasks.repeat(relay.fresh, _POLL_SECONDS, wake=core.committer.committed, rest=_RELAY_REST_SECONDS)
    tasks.repeat(relay.sweep, _SWEEP_SECONDS)

    async def fan_out(worker: FanOut) -> bool:
        # An outage is no job's fault, and must not use up its attempts.
        if worked := core.redis.is_trusted and await worker.step():
            core.progress.finished.set()
        return worked

    for size in Size:
        worker = FanOut(core.store, Feeds(core.redis), queue, size, core.meters, core.clock)
        tasks.repeat(partial(fan_out, worker), _POLL_SECONDS, wake=relay.queued[size])
    tasks.repeat(features.updater.step, _POLL_SECONDS)

    async def tidy() -> None:
        await core.store.posts.forget_keys(core.clock())
        await core.store.outbox.forget(id_at(core.clock() - KEPT))

    tasks.repeat(tidy, _TIDY_SECONDS)
    tasks.repeat(open_settler(core).sweep, _TIDY_SECONDS)


async def catch_up(core: Core) -> None:
    """Returns when feeds and features reflect all writes so far. Does the work itself, unless a worker is."""
    store, tasks, working = core.store, Tasks(), False
    changes, history = id_at(core.clock() + 1), await store.history.position()
    try:
        while (await store.outbox.pending(1) < changes).any() or await store.feature_rows.position() < history:
            if core.settings.redis_url and not core.redis.is_trusted:
                raise Unavailable("the changes are stored, but Redis is down; a server delivers them once it is back")
            if not working and not is_running(core.settings.data_dir, Role.WORKER):
                start_workers(core, await open_features(core), tasks)
                working = True
            await asyncio.sleep(0.02)
    finally:
        await tasks.close()
    if core.settings.store_url or is_running(core.settings.data_dir, Role.SERVER):
        await asyncio.sleep(2 * REFRESH_SECONDS)
