"""`homefeed serve --role server`, with a clock that SIGUSR1 steps back and SIGUSR2 puts right."""

import asyncio
import signal

import uvloop

from feed_server.app.core import open_core
from feed_server.app.serving import serve
from feed_server.app.settings import read_settings
from feed_server.monitoring.logs import log_to_stderr
from feed_server.processes import Role, stop_requested
from feed_storage.records.clock import system_clock

STEP_MS = 3000


async def main():
    stop, steps, urls = stop_requested(), [], []
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, steps.append, STEP_MS)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, steps.clear)
    async with (
        open_core(read_settings(), lambda: system_clock() - sum(steps)) as core,
        serve(core, [Role.SERVER], on_http=urls.append) as address,
    ):
        print(f"Serving gRPC on {address}\nServing HTTP on {urls[0]}", flush=True)
        await stop.wait()


if __name__ == "__main__":
    log_to_stderr()
    uvloop.run(main())
