"""The health of a deployment, read from the store and Redis."""

from collections.abc import Sequence

from feed_server.app.core import Core
from feed_server.app.models import open_registry
from feed_server.app.roles import Role
from feed_server.app.server_lock import is_running
from feed_server.monitoring.backlog import read_backlog
from feed_server.monitoring.board import Summary, read_summaries
from feed_server.monitoring.status import Status, status_of
from feed_storage.records.clock import SECOND


async def read_status(core: Core, summaries: Sequence[Summary] | None = None) -> Status:
    settings = core.settings
    summaries = summaries or await read_summaries(core.redis)
    backlog = await read_backlog(core.store, core.redis, core.progress)
    live = (await open_registry(core).ledger.state()).live if backlog.store_up else ""
    rank_seconds = settings.rank_deadline_ms / SECOND
    status = status_of(backlog, summaries, core.clock(), live, rank_seconds, settings.celebrity_threshold)
    if core.redis.fault:
        status.problems.append(f"The last check of Redis failed: {core.redis.fault}")
    # A killed server's summary lingers, and none can be read without Redis. On one machine, the lock knows better.
    is_here = is_running(settings.data_dir, Role.SERVER)
    status.serving = is_here or (status.serving and bool(settings.store_url))
    return status
