"""A million operations under random faults.

It goes in rounds. Each has a new community, whose feeds are audited as it ends, so checking costs the same in the last
round as in the first. The history and the features are audited once, at the end, so no rebuild can hide a fault.
"""

import asyncio
import random
from collections import Counter
from time import monotonic

from tests.drills import cluster_faults, faults
from tests.drills.drill import Drill, Outcome, clients_of
from tests.drills.traffic import Pace

FAULTS = (
    *(cluster_faults.cassandra_node_killed, cluster_faults.kafka_leader_killed, cluster_faults.kafka_frozen),
    *(cluster_faults.workers_rebalanced, faults.redis_primary_killed, faults.redis_flushed),
    *(faults.store_down, faults.server_killed),
)
_BUSY = Pace(write_seconds=0.02, read_seconds=0.25, most_writing=3, batch_share=0.5, batch_size=200)
_ROUND = 100_000


def operations(done):
    return done["writes"] + done["events"] + done["pages"]


async def long_run(deployment, wanted, seed, choices=FAULTS):
    """Faults come in a shuffled order, each once before any comes again. Their own conditions are not judged."""
    chance, outcome, began = random.Random(seed), Outcome("long_run"), monotonic()
    waiting, suffered = [], Counter()
    async with clients_of(deployment) as clients:
        while (left := wanted - operations(outcome.done)) > 0:
            drill = Drill(f"long-{seed}-{len(deployment.traffics)}", deployment, clients, _BUSY)
            async with drill.under_traffic():
                while True:
                    waiting = waiting or chance.sample(choices, len(choices))
                    await asyncio.sleep(chance.uniform(0, 5))
                    await (fault := waiting.pop())(drill)
                    suffered[fault.__name__] += 1
                    so_far = operations(outcome.done + drill.traffic.done)
                    print(f"    {monotonic() - began:5.0f} s: {so_far:,} operations, after {fault.__name__}")
                    if operations(drill.traffic.done) >= min(left, _ROUND):
                        break
            outcome.done += drill.traffic.done
            is_last = operations(outcome.done) >= wanted
            found = await (drill.audit_everything(is_last=True) if is_last else drill.audit())
            for kind, findings in vars(found).items():
                getattr(outcome.found, kind).extend(findings)
            outcome.recovery_seconds = max(outcome.recovery_seconds, drill.outcome.recovery_seconds)
            drill.traffic.ledger.sessions.clear()
    calls = outcome.done["writes"] + outcome.done["batches"] + outcome.done["pages"]
    summary = f"{operations(outcome.done):,} operations in {calls:,} calls and {monotonic() - began:.0f} s"
    outcome.also[f"{summary}, with seed {seed}, under {dict(suffered)}"] = True
    return outcome
