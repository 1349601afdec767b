"""Brings a sample of the stored cases into memory. Its size is what bounds the time and memory of all that follows.

Whether a row is drawn depends only on the seed, its case and its rank.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from feature_store.offline.scratch import as_columns
from feed_storage.records.clock import DAY
from feed_storage.records.ids import Mask
from ranker.scoring.model_text import Floats
from ranker.training.cases import CASE_ROW, UNKNOWN_POSITION, Cases
from ranker.training.options import Options, Source
from ranker.training.replay_cases import replay_posts
from ranker.training.sources import StoredCases


@dataclass(frozen=True)
class Sample:
    """A row is here if its draw is below its chance as a negative, or below the chance of an action that followed."""

    cases: Cases
    # For each row: a number from 0 to 1, and its chance of being kept had no action followed.
    draws: Floats
    negative_chance: Floats
    # For each action, the chance that a row is kept for its sake. It is 1 unless the action is common.
    positive_chance: Mapping[str, float]

    def rows_for(self, action: str) -> Mask:
        """A row that is here only for another action would make this one's examples a biased sample."""
        return self.draws < np.where(self.cases.label(action), self.positive_chance[action], self.negative_chance)

    def weights(self) -> Floats:
        """How many rows of all the cases each row stands for."""
        chance = self.negative_chance
        for action, positive in self.positive_chance.items():
            chance = np.maximum(chance, self.cases.label(action) * positive)
        return 1 / chance


def sample(stored: StoredCases, actions: Sequence[str], options: Options) -> Sample:
    """A case's first posts are the likeliest negatives to be kept, because they are the hardest."""
    scratch, scale = stored.material.past.scratch, _scale(stored.sizes, options.most_negatives)
    chances = {action: min(options.most_positives / stored.action_counts.get(action, 1), 1) for action in actions}
    scratch.run(
        f"""
        CREATE OR REPLACE TABLE kept AS
        SELECT id, rank FROM (SELECT id, unnest(range(size)) AS rank FROM {stored.cases_sql})
        WHERE draw($seed, id, rank) < $scale / (rank + 1)
        UNION
        SELECT id, rank FROM {stored.outcomes_sql}
        JOIN (SELECT unnest($actions) AS action, unnest($chances::DOUBLE[]) AS chance) USING (action)
        WHERE draw($seed, id, rank) < chance
        """,
        seed=options.seed,
        scale=scale,
        actions=list(chances),
        chances=list(chances.values()),
    )
    cases = _read_kept(stored, actions)
    ids, ranks = cases.rows["case"], cases.rows["rank"]
    scratch.run_on(
        {"id": ids.copy(), "rank": ranks.copy()},
        "CREATE OR REPLACE TABLE kept AS SELECT draw($seed, id, rank) AS draw FROM given",
        seed=options.seed,
    )
    return Sample(cases, scratch.columns("FROM kept")["draw"], np.minimum(scale / (ranks + 1), 1), chances)


def whole_cases(stored: StoredCases, actions: Sequence[str], most_rows: int) -> Cases:
    """All the cases, or as many as have about this many rows. A viewer's day is taken whole, so that visits are too."""
    scratch, room = stored.material.past.scratch, most_rows
    scratch.run("CREATE OR REPLACE TABLE kept (id BIGINT, rank BIGINT)")
    shuffled = f"SELECT id, size FROM {stored.cases_sql} ORDER BY draw(0, viewer, time // {DAY}), id"
    for batch in scratch.batches(shuffled):
        ends = batch["size"].to_numpy().cumsum()
        taken = batch.slice(0, ends.searchsorted(room) + 1)
        scratch.run_on(taken, "INSERT INTO kept SELECT id, unnest(range(size)) FROM given")
        if (room := room - ends[-1]) <= 0:
            break
    return _read_kept(stored, actions)


def _scale(sizes: Mapping[int, int], budget: int) -> float:
    """The post at each rank, counted from 1, is kept with the chance `scale / rank`."""
    counts = np.bincount(list(sizes), list(sizes.values()))
    ranks, cases_reaching = np.arange(1, len(counts)), counts[::-1].cumsum()[::-1][1:]
    scale = float(ranks[-1])
    while np.minimum(scale / ranks, 1) @ cases_reaching > budget:
        scale *= 0.95
    return scale


def _read_kept(stored: StoredCases, actions: Sequence[str]) -> Cases:
    """The rows whose case and rank are in the scratch table `kept`."""
    scratch, is_replay = stored.material.past.scratch, stored.source is Source.REPLAY
    stored.material.progress("Sampling cases", 0, len(stored))
    posts = f"(SELECT *, 0 AS post, {UNKNOWN_POSITION} AS position FROM kept)"
    if not is_replay:
        posts = f"(FROM {stored.source}_posts SEMI JOIN kept USING (id, rank))"
    # A step at a time, so that each has all of DuckDB's memory.
    scratch.run(
        f"""
        CREATE TABLE kept_posts AS FROM {posts};
        CREATE TABLE kept_cases AS FROM {stored.cases_sql} SEMI JOIN kept USING (id);
        CREATE OR REPLACE TABLE sampled AS
        SELECT id AS "case", time, viewer, session, post, rank, position FROM kept_posts JOIN kept_cases USING (id);
        CREATE OR REPLACE TABLE sampled AS FROM sampled ORDER BY time, "case", rank;
        DROP TABLE kept_posts;
        DROP TABLE kept_cases;
        """
    )
    [(count,)] = scratch.rows("SELECT count(*) FROM sampled")
    rows, start = np.empty(count, CASE_ROW), 0
    for batch in scratch.batches("FROM sampled"):
        for name, column in as_columns(batch).items():
            rows[name][start : start + len(batch)] = column
        start += len(batch)
    if is_replay:
        rows["post"] = replay_posts(scratch, rows["case"], rows["rank"])

    followed = f"""
        SELECT s.rowid AS at FROM sampled s JOIN {stored.outcomes_sql} o ON o.id = s."case" AND o.rank = s.rank
        WHERE action = $action
    """
    outcomes = {action: np.zeros(count, np.bool_) for action in actions}
    for action, label in outcomes.items():
        label[scratch.columns(followed, action=action)["at"]] = True
    return Cases(rows, outcomes)
