"""A gentle steady load for `--minutes`, with memory and latency in six equal parts: 5 minutes each, of 30.

It is the open-loop mix at 10 calls a second, on the base network in SQLite with a private Redis. Flat means that in
the last part the server's resident memory is at most 1.1 times, and the median latency 1.5 times, that of the second.
Redis is shown apart, since it rightly keeps new posts, and each snapshot for 15 minutes.
"""

import asyncio
import sys

from benchmarks.costs import FLUSH_SECONDS, cpu_seconds, family, resident_bytes
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.parts import Server
from benchmarks.results import Result, table, within
from feed_tools.simulation.load import Load, connections
from feed_tools.simulation.load_population import Population
from feed_tools.simulation.load_steps import HEADINGS

RATE = 10
PARTS = 6
_HEADINGS = ("Minute", "Server MB", "Redis MB", "CPU ms a call", *HEADINGS[2:-1])


def measure(lab: Lab) -> Result:
    with lab.server(lab.copy()) as server:
        return lab.run(_measure(lab, server))


async def _measure(lab: Lab, server: Server) -> Result:
    rows, parts, faults, pids = [], [], 0, family(server.process.pid)
    async with connections(server.address, 1, timeout=60) as clients:
        load = Load(clients, await Population.read(clients[0], viewers(lab.scale)))
        await load.warm()
        await asyncio.sleep(FLUSH_SECONDS)
        for part in range(1, PARTS + 1):
            before = cpu_seconds(pids)
            step = await load.step(RATE, lab.minutes * 60 / PARTS)
            costs = {
                "minute": lab.minutes * part / PARTS,
                "server_mb": resident_bytes(pids[:1]) / 1e6,
                "redis_mb": resident_bytes(pids[1:]) / 1e6,
                "cpu_ms_per_call": (cpu_seconds(pids) - before) * 1000 / max(step.calls.total(), 1),
            }
            parts.append(costs | step.as_json())
            rows.append([*costs.values(), *step.cells()[2:-1]])
            faults += step.fallbacks + step.degraded + step.errors.total()
            print(table(_HEADINGS, rows[-1:]), file=sys.stderr)
    against, second, last = "Its second part", parts[1], parts[-1]
    lines = [
        within("Memory at the end of a steady load", against, last["server_mb"], second["server_mb"], "MB", 1.1),
        within("Median latency at its end", against, last["p50_ms"], second["p50_ms"], "ms", 1.5),
    ]
    text = f"{RATE} calls a second.\n\n{table(_HEADINGS, rows)}"
    return Result(lines, text, {"parts": parts}, f"{faults} calls fell back, were degraded or failed" if faults else "")
