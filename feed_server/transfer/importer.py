"""An import from start to end: check everything, then write it in short transactions that are safe to repeat."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from feed_server.limits import check_custom_action
from feed_server.transfer.checking import check
from feed_server.transfer.history import IN_ORDER, Plan, Step
from feed_server.transfer.loading import Loading
from feed_server.transfer.loading_accounts import load_accounts
from feed_server.transfer.loading_ties import load_ties
from feed_server.transfer.report import Outcome, Progress, Report
from feed_server.transfer.rows import Rules
from feed_server.transfer.shift import Calendar, shift_to_now
from feed_server.transfer.stage import open_stage
from feed_server.writing.committer import Committer
from feed_storage.errors import Conflict
from feed_storage.records.clock import Clock
from feed_storage.truth.contract import Store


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
            loading = Loading(self.store, self.committer, stage, calendar, report, self.progress, self.batch_rows)
            await load_accounts(loading)
            await load_ties(loading, self.celebrity_threshold)
            await self._load_history(loading)
        for name, rows in report.rows.items():
            report.outcomes[name][Outcome.KNOWN] = rows - report.outcomes[name].total()
        report.loaded = True
        return report

    async def _load_history(self, loading: Loading) -> None:
        stage, report = loading.stage, loading.report
        done, total = 0, report.rows.get("posts", 0) + report.rows.get("events", 0)
        async for rows in stage.batches(IN_ORDER, self.batch_rows):
            steps = list(map(Step._make, rows))
            while True:
                # Another writer got to one of these posts first, and the next plan will see that.
                with suppress(Conflict):
                    await self._add_history(loading, steps)
                    break
            done += len(steps)
            self.progress("Loading posts and events", done, total)

    async def _add_history(self, loading: Loading, steps: Sequence[Step]) -> None:
        calendar, report = loading.calendar, loading.report
        plan = Plan(self.store, calendar, await self.store.accounts.intern([step.account for step in steps]))
        await plan.add(steps)
        write = partial(self.store.imports.add_history, plan.batch)
        narrowed, activity = await loading.commit(plan.stale(), write, plan.takes_away)
        report.outcomes["posts"].update({**plan.posts, Outcome.NARROWED: narrowed})
        # The activity of a post is new whenever it is planned, so the rest is the events'.
        report.outcomes["events"][Outcome.ADDED] += activity - (len(plan.batch.activity) - plan.events)
        report.adjusted.update(plan.adjusted)
