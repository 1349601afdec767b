"""One drill: traffic, a fault, the recovery, and the audits."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from time import monotonic

import homefeed
from feed_storage.records.clock import system_clock
from feed_storage.records.ids import id_at, time_of
from homefeed.v1.feed_pb2 import Degradation
from tests.drills.ledger import Findings, check
from tests.drills.traffic import Traffic

_WARMING_SECONDS = 1.5
_CALL_SECONDS = 15
_RECOVERY_SECONDS = 90


@dataclass
class Outcome:
    name: str
    found: Findings = field(default_factory=Findings)
    recovery_seconds: float = 0
    writes: int = 0
    pages: int = 0
    # What else the drill asks for, with its figures, and whether it held.
    also: dict[str, bool] = field(default_factory=dict)

    @property
    def passed(self):
        return not any(vars(self.found).values()) and all(self.also.values())


class Drill:
    def __init__(self, name, deployment, clients, slower):
        self.deployment, self.clients = deployment, clients
        self.traffic, self.outcome = Traffic(name, clients, slower), Outcome(name)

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
            while ailment := await self._ailment(client, now):
                assert monotonic() < deadline, f"no recovery in {_RECOVERY_SECONDS} s: {ailment}"
                await asyncio.sleep(0.1)

    async def _ailment(self, client, now):
        try:
            page = await client.feed_page(self.traffic.viewers[0], peek=True)
            if page.degradations:
                return [Degradation.Name(each) for each in page.degradations]
            if page.served_order != homefeed.FEED_ORDER_RANKED:
                return "the page is not ranked"
            if page.next_since_id < now:
                return f"the watermark is {time_of(now) - time_of(page.next_since_id)} ms short"
            await client.delete_post("probe", (await client.create_post("probe", "Probe")).post_id)
        except homefeed.HomefeedError as error:
            return repr(error)
        return None

    async def restart_processes(self):
        await asyncio.to_thread(self.deployment.start)
        self.traffic.clients = list(self.clients)


async def run(fault, deployment, slower=1):
    async with AsyncExitStack() as stack:
        clients = [
            homefeed.AsyncClient(each.address, timeout=_CALL_SECONDS, retry=False) for each in deployment.servers
        ]
        drill = Drill(fault.__name__, deployment, [await stack.enter_async_context(each) for each in clients], slower)
        traffic, outcome, ledger = drill.traffic, drill.outcome, drill.traffic.ledger
        await drill.until_healthy()
        async with traffic.running():
            await drill.until_healthy()
            await asyncio.sleep(_WARMING_SECONDS)
            await fault(drill)
        await drill.until_healthy()
        as_left = await traffic.audit()
        deployment.flush_redis()
        outcome.found = check(ledger, as_left, await traffic.audit())
    posts = [post.write for post in ledger.posts.values()]
    others = (ledger.deletes, ledger.follows, ledger.blocks, ledger.likes)
    writes = [*posts, *(write for kind in others for write in kind.values())]
    outcome.writes = sum(write.acknowledged < monotonic() for write in writes)
    outcome.pages = sum(len(session.pages) for session in ledger.sessions)
    return outcome
