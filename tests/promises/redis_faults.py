"""Things that go wrong with the private Redis of a server that runs in the test's process."""

import os
import signal
from contextlib import asynccontextmanager

import redis

from feed_storage.redis.private import private_url
from tests.waiting import eventually

# Short enough to wait out. On a slow machine it may also pass by itself, which these tests must bear.
IMPATIENT = {"redis_timeout_ms": 1000}


def command(app, *words):
    with redis.Redis.from_url(private_url(app.core.settings.data_dir)) as client:
        return client.execute_command(*words)


@asynccontextmanager
async def frozen(app):
    """Redis holds its connections and answers nothing. Afterwards it goes on with the data that it had."""
    process = command(app, "INFO")["process_id"]
    os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process, signal.SIGCONT)
    await eventually(lambda: app.core.redis.is_trusted)


async def restart_from_dump(app):
    """Redis comes back as it was at the last SAVE."""
    process = command(app, "INFO")["process_id"]
    os.kill(process, signal.SIGKILL)
    await eventually(lambda: command(app, "INFO")["process_id"] != process, ignoring=redis.RedisError)
    assert command(app, "INFO")["rdb_last_load_keys_loaded"]
    await eventually(lambda: app.core.redis.is_trusted)
