"""Loads the staged follows, blocks and mutes."""

from collections.abc import Sequence
from functools import partial

from feed_server.transfer.loading import Loading
from feed_server.transfer.report import Adjustment, Outcome
from feed_storage.records.changes import Stale
from feed_storage.records.graph import Tie
from feed_storage.records.ids import id_at
from feed_storage.truth.tie_imports import NewTie

# Blocks and mutes first, so that an import that stops midway shows nothing that it shouldn't.
_TIES = {"blocks": Tie.BLOCKS, "mutes": Tie.MUTES, "follows": Tie.FOLLOWS}
_ALWAYS = 1


async def load_ties(loading: Loading, celebrity_threshold: int) -> None:
    for name in _TIES:
        await _load_ties(loading, name, celebrity_threshold)


async def _load_ties(loading: Loading, name: str, celebrity_threshold: int) -> None:
    stage, calendar, report = loading.stage, loading.calendar, loading.report
    [(own,)] = await stage.rows(f"SELECT count(*) FROM {name} WHERE account = target")
    report.outcomes[name][Outcome.SELF] = own
    query = f"SELECT account, target, min(time) FROM {name} WHERE account != target GROUP BY 1, 2 ORDER BY 1, 2"
    done = 0
    async for rows in stage.batches(query, loading.batch_rows):
        numbers = await loading.store.accounts.intern([account for row in rows for account in row[:2]])
        ties = [
            NewTie(numbers[account], numbers[target], max(id_at(calendar.place(time)), _ALWAYS) if time else _ALWAYS)
            for account, target, time in rows
        ]
        added, blocked = await _add_ties(loading, _TIES[name], ties, celebrity_threshold)
        report.outcomes[name].update({Outcome.ADDED: added, Outcome.BLOCKED: blocked})
        report.adjusted[Adjustment.FUTURE] += sum(calendar.is_future(time) for *_, time in rows if time)
        done += len(rows)
        loading.progress(f"Loading {name}", done, report.rows[name])


async def _add_ties(loading: Loading, tie: Tie, ties: Sequence[NewTie], celebrity_threshold: int) -> tuple[int, int]:
    accounts, targets = {new.account for new in ties}, {new.target for new in ties}
    stale = Stale(graphs=sorted(accounts | targets if tie is Tie.BLOCKS else accounts))
    counts = await loading.commit(stale, partial(loading.store.tie_imports.add, tie, ties), tie is not Tie.FOLLOWS)
    if tie is Tie.FOLLOWS:
        followers = await loading.store.ties.follower_counts(targets)
        if celebrities := [author for author, count in followers.items() if count >= celebrity_threshold]:
            await loading.store.outbox.add_celebrities(celebrities)
    return counts
