"""One drill: traffic, a fault, the recovery, and the audits."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic

import homefeed
from feed_storage.records.clock import system_clock
from feed_storage.records.ids import id_at
from homefeed.v1.feed_pb2 import Degradation
from tests.drills.activity import audit_history, compare_features, served_features, until_archived, until_folded
from tests.drills.ledger import Findings, check
from tests.drills.stepping_clock import STEP_MS
from tests.drills.traffic import Pace, Traffic

_WARMING_SECONDS = 1.5
# On clusters, one call can wait for several of the store's timeouts in turn.
_CALL_SECONDS, _CLUSTER_CALL_SECONDS = 15, 60
_RECOVERY_SECONDS = 180
# Where one machine runs every replica, a write costs it several times as much.
_ON_CLUSTERS = Pace(write_seconds=0.2, read_seconds=0.25, most_writing=6)


@dataclass
class Outcome:
    name: str
    found: Findings = field(default_factory=Findings)
    recovery_seconds: float = 0
    # The writes, events and pages that succeeded.
    done: Counter = field(default_factory=Counter)
    # The seconds that were spent waiting for recovery, or for health before the fault, by what was waited for.
    waits: Counter = field(default_factory=Counter)
    # What else the drill asks for, with its figures, and whether it held.
    also: dict[str, bool] = field(default_factory=dict)

    @property
    def passed(self):
        return not any(vars(self.found).values()) and all(self.also.values())


class Drill:
    def __init__(self, name, deployment, clients, pace):
        self.deployment, self.clients = deployment, clients
        self.traffic, self.outcome = Traffic(name, clients, pace), Outcome(name)
        self._began, self.outcome.done = system_clock(), self.traffic.done
        deployment.traffics.append(self.traffic)

    def also(self, claim, held):
        self.outcome.also[claim] = bool(held)

    async def recover(self, since=None):
        """Call it as the fault ends."""
        since = since or monotonic()
        await self.until_healthy()
        self.outcome.recovery_seconds = max(self.outcome.recovery_seconds, monotonic() - since)

    async def until_healthy(self):
        """Every server takes a delete, and serves an undegraded ranked page with all so far delivered."""
        now, deadline = id_at(system_clock()), monotonic() + _RECOVERY_SECONDS
        for client in self.traffic.clients:
            asked = monotonic()
            while ailment := await self._ailment(client, now):
                assert monotonic() < deadline, f"no recovery in {_RECOVERY_SECONDS} s: {ailment}"
                await asyncio.sleep(0.2)
                self.outcome.waits[ailment] += monotonic() - asked
                asked = monotonic()

    async def _ailment(self, client, now):
        try:
            page = await client.feed_page(self.traffic.viewers[0], peek=True)
            if page.degradations:
                return " and ".join(Degradation.Name(each).removeprefix("DEGRADATION_") for each in page.degradations)
            if page.served_order != homefeed.FEED_ORDER_RANKED:
                return "the page is not ranked"
            if page.next_since_id < now:
                return "the watermark is behind"
            await client.delete_post("probe", (await client.create_post("probe", "Probe")).post_id)
        except homefeed.HomefeedError as error:
            return repr(error)
        return None

    async def restart_processes(self):
        await asyncio.to_thread(self.deployment.start)
        self.traffic.clients = list(self.clients)

    @asynccontextmanager
    async def under_traffic(self):
        await self.until_healthy()
        async with self.traffic.running():
            await self.until_healthy()
            await asyncio.sleep(_WARMING_SECONDS)
            yield
        await self.until_healthy()

    async def audit(self):
        """Reads every post and feed as the faults left them, and again from the store alone."""
        as_left = await self.traffic.audit()
        self.deployment.flush_redis()
        return check(self.traffic.ledger, as_left, await self.traffic.audit())

    async def audit_everything(self, *, rebuilds=True, is_last=False):
        """Also the history and the features. The last drill audits those of all, once they are wholly archived."""
        traffics, since = (self.deployment.traffics, 0) if is_last else ([self.traffic], self._began - STEP_MS)
        async with self.deployment.open_core() as core:
            if rebuilds:
                await until_folded(core)
                served = await served_features(core, traffics, now := system_clock())
            found = await self.audit()
            if is_last:
                await until_archived(core)
            await audit_history(core, traffics, since, found)
            if rebuilds:
                await asyncio.to_thread(self.deployment.command, "features", "rebuild")
                compare_features(served, await served_features(core, traffics, now), found)
        return found


@asynccontextmanager
async def clients_of(deployment):
    async with AsyncExitStack() as stack:
        timeout = _CLUSTER_CALL_SECONDS if deployment.kafka else _CALL_SECONDS
        clients = (homefeed.AsyncClient(each.address, timeout=timeout, retry=False) for each in deployment.servers)
        yield [await stack.enter_async_context(each) for each in clients]


async def run(fault, deployment, slower=1, **audit):
    async with clients_of(deployment) as clients:
        drill = Drill(
            fault.__name__, deployment, clients, (_ON_CLUSTERS if deployment.kafka else Pace()).slower(slower)
        )
        async with drill.under_traffic():
            await fault(drill)
        drill.outcome.found = await drill.audit_everything(**audit)
    return drill.outcome
