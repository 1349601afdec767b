"""Cases as a table: a row for each post, with its features as they stood and the actions that followed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic import CONTEXT_PREFIX, FEATURE_NAMES, context_features
from feature_store.offline.replay import Replay
from feed_storage.records.ids import Ints, Mask
from ranker.training.case import Case
from ranker.training.own_features import read_own_features
from ranker.training.sources import Material

UNKNOWN_POSITION = -1

# Tells what is being done, how much of it is done, and of how much.
Progress = Callable[[str, int, int], None]

_CHUNK_ROWS = 200_000


def quietly(step: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Examples:
    cases: Sequence[Case]
    names: Sequence[str]
    values: NDArray[np.float32]

    @property
    def sizes(self) -> Ints:
        return np.array([len(case.posts) for case in self.cases], np.int64)

    @property
    def posts(self) -> Ints:
        return np.fromiter(chain.from_iterable(case.posts for case in self.cases), np.int64)

    @property
    def positions(self) -> Ints:
        known = (case.positions or [UNKNOWN_POSITION] * len(case.posts) for case in self.cases)
        return np.fromiter(chain.from_iterable(known), np.int64)

    def column(self, name: str) -> NDArray[np.float32]:
        return self.values[:, self.names.index(name)]

    def label(self, *actions: str) -> Mask:
        """Whether any of the actions followed."""
        label, start = np.zeros(len(self.values), np.bool_), 0
        for case in self.cases:
            for post, done in case.outcomes.items():
                label[start + case.posts.index(post)] = not done.isdisjoint(actions)
            start += len(case.posts)
        return label


def in_chunks(
    material: Material, cases: Sequence[Case], names: Sequence[str], progress: Progress
) -> Iterator[Examples]:
    """The cases must be in order of time. A value that was logged when it was served is used as it was."""
    replay, start, rows = Replay(material.past), 0, 0
    for end, case in enumerate(cases, 1):
        rows += len(case.posts)
        if rows >= _CHUNK_ROWS or end == len(cases):
            progress("Computing features", start, len(cases))
            yield _chunk(material, replay, cases[start:end], names)
            start, rows = end, 0


def all_at_once(material: Material, cases: Sequence[Case], names: Sequence[str], progress: Progress) -> Examples:
    values, start = np.empty((sum(len(case.posts) for case in cases), len(names)), np.float32), 0
    for chunk in in_chunks(material, cases, names, progress):
        values[start : start + len(chunk.values)] = chunk.values
        start += len(chunk.values)
    return Examples(cases, names, values)


def _chunk(material: Material, replay: Replay, cases: Sequence[Case], names: Sequence[str]) -> Examples:
    column_of = {name: column for column, name in enumerate(names)}

    @cache
    def shared_with(others: tuple[str, ...]) -> tuple[Ints, Ints]:
        theirs = [column for column, name in enumerate(others) if name in column_of]
        return np.array([column_of[others[column]] for column in theirs], np.int64), np.array(theirs, np.int64)

    computed = np.concatenate([replay.features(case.viewer, case.time, case.posts) for case in cases])
    values = np.full((len(computed), len(names)), np.nan, np.float32)
    ours, theirs = shared_with(FEATURE_NAMES)
    values[:, ours] = computed[:, theirs]
    if own := [name for name in names if name not in FEATURE_NAMES and not name.startswith(CONTEXT_PREFIX)]:
        values[:, [column_of[name] for name in own]] = read_own_features(material, cases, own)
    start = 0
    for case in cases:
        for name, value in context_features(case.context).items():
            if name in column_of:
                values[start : start + len(case.posts), column_of[name]] = value
        for row, post in enumerate(case.posts if case.logged else (), start):
            if logged := case.logged.get(post):
                ours, theirs = shared_with(logged.names)
                values[row, ours] = logged.values[theirs]
        start += len(case.posts)
    return Examples(cases, names, values)
