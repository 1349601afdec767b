"""The worker that erases deleted accounts, in rounds that any other worker can carry on."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

import structlog
from msgspec.structs import replace

from feed_server.community.accounts.leaving import Leaving
from feed_server.community.accounts.recently_erased import RecentlyErased
from feed_server.workers.erasure.steps import ErasureSteps, Step
from feed_storage.caches.accounts import TRUSTED
from feed_storage.records.clock import SECOND, Clock
from feed_storage.store.erasures import Round, Waiting

POLL_SECONDS = 0.5
# The wait between phases of a round. It is long enough for calls that were under way to end, for logs to be flushed,
# and for every process to learn of the round.
PAUSE = TRUSTED + 7 * SECOND
LEASE = 30 * SECOND
_TURN = SECOND
_IN_A_ROUND = 2000

log = structlog.get_logger()


class Eraser:
    def __init__(self, leaving: Leaving, steps: ErasureSteps, clock: Clock) -> None:
        self._leaving, self._records, self._steps, self._clock = leaving, leaving.records, steps, clock
        self._store, self._holder = steps.caches.store, secrets.token_hex(8)
        self._recent = RecentlyErased(self._store, clock)

    async def step(self) -> bool:
        """Takes or renews the lease on the round, and works for about a second. Returns whether there was work."""
        now, old = self._clock(), await self._records.round()
        if old.holder != self._holder and now < old.until:
            return False
        waiting, held = await self._records.waiting(), replace(old, holder=self._holder, until=now + LEASE)
        if not (old.accounts or waiting):
            return False
        # This raises in a worker that doesn't see the archive, which leaves the round to one that does.
        await self._steps.archive.catalogs.folder()
        if not old.accounts:
            held = Round(old.number + 1, tuple(islice(waiting, _IN_A_ROUND)), holder=held.holder, until=held.until)
        if await self._records.advance(old, held):
            await self._records.advance(held, await self._work(held, waiting))
        return True

    async def _work(self, held: Round, waiting: Waiting) -> Round:
        steps = self._plan(held, waiting)
        if held.steps != len(steps):
            # The round is new, or an older release began it. Any step may be repeated, so it starts from the first.
            held = replace(held, steps=len(steps), step=0, after="")
        index, after, began = held.step, held.after, self._clock()
        while index < len(steps):
            if (step := steps[index]) is None:
                return replace(held, step=index + 1, after="", holder="", until=self._clock() + PAUSE)
            position = await step(after)
            index, after = (index + 1, "") if position is None else (index, str(position))
            if self._clock() > began + _TURN:
                return replace(held, step=index, after=after)
        done = set(held.accounts)
        await self._records.change_waiting(
            lambda now: {account: now[account] for account in now if account not in done}
        )
        log.info("erased accounts", count=len(done))
        return Round(held.number)

    def _plan(self, held: Round, waiting: Waiting) -> list[Step | None]:
        """The steps of a round, in order, where None stands for a pause.

        The accounts are hidden, their data is removed, and their IDs are freed. The removal then runs a second time,
        for anything that was written under the accounts while the first pass ran.
        """
        accounts, steps, erasing = held.accounts, self._steps, self._store.erasing
        strangers = [waiting[account] for account in accounts if account in waiting]
        own = [step for account in accounts for step in steps.of_one(account)]
        marks = [_whole(partial(self._leaving.mark, account)) for account in accounts]
        first: list[Step] = [*own, *steps.of_all(accounts, strangers), partial(steps.unforce, accounts)]
        releases = [_whole(partial(steps.release, account)) for account in accounts]
        activity = _whole(partial(erasing.drop_activity, accounts))
        second = [*marks, *own, activity, *steps.of_all(accounts, strangers)]
        # This comes before the first pause, during which servers learn whose viewer tokens to refuse.
        leaving = _whole(partial(self._recent.note_leaving, held.number, accounts))
        released = _whole(partial(self._recent.note_released, held.number))
        # The archive needs no second pass, since no event of a deleted account enters it.
        archive = partial(steps.begin_in_archive, held.number, accounts)
        last = [steps.finish_in_archive, _whole(erasing.purge)]
        return [*marks, leaving, archive, None, *first, *releases, released, None, *second, *last]


def _whole(work: Callable[[], Awaitable[None]]) -> Step:
    return lambda _: work()
