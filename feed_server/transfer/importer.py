"""An import from start to end: check everything, then write it in short transactions that are safe to repeat."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from feed_server.limits import check_custom_action
from feed_server.transfer.checking import check
from feed_server.transfer.history import IN_ORDER, Plan, Step
from feed_server.transfer.report import Adjustment, Outcome, Progress, Report
from feed_server.transfer.rows import Rules
from feed_server.transfer.shift import Calendar, shift_to_now
from feed_server.transfer.stage import Stage, open_stage
from feed_server.writing.committer import Committer
from feed_storage.errors import Conflict, Unavailable
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import Clock
from feed_storage.records.graph import Tie
from feed_storage.records.ids import id_at
from feed_storage.truth.contract import Store
from feed_storage.truth.imports import NewTie

T = TypeVar("T")

# Blocks and mutes first, so that an import that stops midway shows nothing that it shouldn't.
_TIES = {"blocks": Tie.BLOCKS, "mutes": Tie.MUTES, "follows": Tie.FOLLOWS}
_ALWAYS = 1


@dataclass(frozen=True)
class Importer:
    store: Store
    committer: Committer
    clock: Clock
    celebrity_threshold: int
    scratch: Path
    progress: Progress = lambda step, done, total: None
    # A running server's writes wait for one transaction of this many rows.
    batch_rows: int = 2000

    async def run(
        self,
        paths: Mapping[str, Path],
        *,
        shift: bool = False,
        skip_bad_rows: bool = False,
        custom_actions: Collection[str] = (),
    ) -> Report:
        """`paths` is by kind of file. The report says whether anything was loaded."""
        custom_actions = {check_custom_action("--custom-action", name) for name in custom_actions}
        async with open_stage(self.scratch, lambda: self.progress("Waiting for another import", 0, None)) as stage:
            report = await check(paths, Rules(self.clock(), custom_actions), stage, self.store.posts, self.progress)
            if report.bad_rows and not skip_bad_rows:
                return report
            now = self.clock()
            if shift:
                report.shift_ms = await shift_to_now(stage, self.store.documents, now)
            calendar = Calendar(now, report.shift_ms)
            for name in _TIES:
                await self._load_ties(name, stage, calendar, report)
            await self._load_history(stage, calendar, report)
        for name, rows in report.rows.items():
            report.outcomes[name][Outcome.KNOWN] = rows - report.outcomes[name].total()
        report.loaded = True
        return report

    async def _load_ties(self, name: str, stage: Stage, calendar: Calendar, report: Report) -> None:
        [(own,)] = await stage.rows(f"SELECT count(*) FROM {name} WHERE account = target")
        report.outcomes[name][Outcome.SELF] = own
        query = f"SELECT account, target, min(time) FROM {name} WHERE account != target GROUP BY 1, 2 ORDER BY 1, 2"
        done = 0
        async for rows in stage.batches(query, self.batch_rows):
            numbers = await self.store.accounts.intern([account for row in rows for account in row[:2]])
            ties = [
                NewTie(
                    numbers[account], numbers[target], max(id_at(calendar.place(time)), _ALWAYS) if time else _ALWAYS
                )
                for account, target, time in rows
            ]
            added, blocked = await self._add_ties(_TIES[name], ties)
            report.outcomes[name].update({Outcome.ADDED: added, Outcome.BLOCKED: blocked})
            report.adjusted[Adjustment.FUTURE] += sum(calendar.is_future(time) for *_, time in rows if time)
            done += len(rows)
            self.progress(f"Loading {name}", done, report.rows[name])

    async def _add_ties(self, tie: Tie, ties: Sequence[NewTie]) -> tuple[int, int]:
        accounts, targets = {new.account for new in ties}, {new.target for new in ties}
        stale = Stale(graphs=sorted(accounts | targets if tie is Tie.BLOCKS else accounts))
        counts = await self._commit(stale, partial(self.store.imports.add_ties, tie, ties), tie is not Tie.FOLLOWS)
        if tie is Tie.FOLLOWS:
            followers = await self.store.ties.follower_counts(targets)
            if celebrities := [author for author, count in followers.items() if count >= self.celebrity_threshold]:
                await self.store.outbox.add_celebrities(celebrities)
        return counts

    async def _load_history(self, stage: Stage, calendar: Calendar, report: Report) -> None:
        done, total = 0, report.rows.get("posts", 0) + report.rows.get("events", 0)
        async for rows in stage.batches(IN_ORDER, self.batch_rows):
            steps = list(map(Step._make, rows))
            while True:
                # Another writer got to one of these posts first, and the next plan will see that.
                with suppress(Conflict):
                    await self._add_history(steps, calendar, report)
                    break
            done += len(steps)
            self.progress("Loading posts and events", done, total)

    async def _add_history(self, steps: Sequence[Step], calendar: Calendar, report: Report) -> None:
        plan = Plan(self.store, calendar, await self.store.accounts.intern([step.account for step in steps]))
        await plan.add(steps)
        write = partial(self.store.imports.add_history, plan.batch)
        narrowed, activity = await self._commit(plan.stale(), write, plan.takes_away)
        report.outcomes["posts"].update({**plan.posts, Outcome.NARROWED: narrowed})
        # The activity of a post is new whenever it is planned, so the rest is the events'.
        report.outcomes["events"][Outcome.ADDED] += activity - (len(plan.batch.activity) - plan.events)
        report.adjusted.update(plan.adjusted)

    async def _commit(self, stale: Stale, write: Callable[[Change], Awaitable[T]], takes_away: bool) -> T:
        """Finishes the change once Redis has it, or a large import would leave millions of keys to forget again."""
        stored: dict[int, T] = {}

        async def store(change: int) -> None:
            stored[change] = await write(Change(change, stale))

        try:
            await self.committer.commit(stale, store, takes_away=True)
        except Unavailable:
            # Only Redis missed it, which the outbox mends.
            if takes_away or not stored:
                raise
        else:
            await self.store.outbox.finish(stored)
        return stored.popitem()[1]
