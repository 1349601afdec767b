"""A million operations under random faults.

It goes in rounds. Each has a new community, whose feeds are audited as it ends, so checking costs the same in the last
round as in the first. The history and the features are audited once, at the end, so no rebuild can hide a fault.
"""

import asyncio
import random
import traceback
from collections import Counter
from math import inf
from time import monotonic

from tests.drills import cluster_faults, faults
from tests.drills.activity import until_caught_up
from tests.drills.drill import Drill, Outcome, clients_of
from tests.drills.traffic import Pace

FAULTS = (
    *(cluster_faults.cassandra_node_killed, cluster_faults.kafka_leader_killed, cluster_faults.kafka_frozen),
    *(cluster_faults.workers_rebalanced, faults.redis_primary_killed, faults.redis_flushed),
    *(faults.store_down, faults.server_killed),
)
# Its calls are large, since a call costs the clusters as much as a hundred of its events.
_BUSY = Pace(0.08, read_seconds=0.25, most_writing=3, batch_share=0.6, batch_pages=12, page_size=50, impressions=48)
_ROUND = 200_000


def operations(done):
    return done["writes"] + done["events"] + done["pages"]


class LongRun:
    """Faults come in a shuffled order, each once before any comes again. Their own conditions are not judged.

    No fault begins after `deadline`, on the monotonic clock. What was done by then is audited as usual.
    """

    def __init__(self, deployment, wanted, seed, deadline=inf, faults=FAULTS):
        self._deployment, self._wanted, self._seed, self._deadline = deployment, wanted, seed, deadline
        self._faults, self._waiting, self._suffered = faults, [], Counter()
        self._chance, self._outcome, self._began = random.Random(seed), Outcome("long_run"), monotonic()

    async def run(self):
        outcome = self._outcome
        try:
            async with clients_of(self._deployment) as clients:
                while not await self._round(clients):
                    pass
        except Exception:
            outcome.also[f"a round broke off, and the history is unchecked:\n{traceback.format_exc()}"] = False
        calls = outcome.done["writes"] + outcome.done["batches"] + outcome.done["pages"]
        summary = f"{operations(outcome.done):,} of {self._wanted:,} operations, in {calls:,} calls"
        how = f"{monotonic() - self._began:.0f} s, with seed {self._seed}, under {dict(self._suffered)}"
        outcome.also[f"{summary} and {how}"] = True
        return outcome

    async def _round(self, clients):
        """Returns whether it was the last."""
        outcome, deployment = self._outcome, self._deployment
        drill = Drill(f"long-{self._seed}-{len(deployment.traffics)}", deployment, clients, _BUSY)
        async with drill.under_traffic():
            while True:
                await self._suffer_a_fault(drill)
                done = drill.traffic.done
                if operations(done) >= _ROUND or self._is_over(outcome.done + done):
                    break
        # Servers take events faster than workers fold them, and no backlog should pile up for the last audit.
        async with deployment.open_core() as core:
            await until_caught_up(core)
        is_last = self._is_over(outcome.done + done)
        found = await (drill.audit_everything(is_last=True) if is_last else drill.audit())
        outcome.done += done
        for kind, findings in vars(found).items():
            getattr(outcome.found, kind).extend(findings)
        outcome.recovery_seconds = max(outcome.recovery_seconds, drill.outcome.recovery_seconds)
        drill.traffic.ledger.sessions.clear()
        self._say(outcome.done, f"audited, with {sum(map(len, vars(outcome.found).values()))} findings so far")
        return is_last

    async def _suffer_a_fault(self, drill):
        self._waiting = self._waiting or self._chance.sample(self._faults, len(self._faults))
        await asyncio.sleep(self._chance.uniform(0, 5))
        if monotonic() < self._deadline:
            fault = self._waiting.pop()
            self._say(self._outcome.done + drill.traffic.done, f"next is {fault.__name__}")
            await fault(drill)
            self._suffered[fault.__name__] += 1

    def _is_over(self, done):
        return operations(done) >= self._wanted or monotonic() >= self._deadline

    def _say(self, done, news):
        print(f"    {monotonic() - self._began:5.0f} s: {operations(done):,} operations, {news}")


def long_run(deployment, wanted, seed, deadline):
    return LongRun(deployment, wanted, seed, deadline).run()
