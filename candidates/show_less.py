"""A viewer's wish to see less of an author, which fades."""

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.clock import DAY
from feed_storage.records.entries import Entries
from feed_storage.records.graph import Graph
from feed_storage.records.ids import Ints, Mask, among, time_of

HALF_LIFE = 7 * DAY
LASTS = 6 * HALF_LIFE


def strength(graph: Graph, accounts: Ints, now: int) -> NDArray[np.float64]:
    """For each account: 1 when the viewer has just asked, half that each week, and 0 after six or if never."""
    if not len(graph.less):
        return np.zeros(len(accounts))
    age = now - time_of(graph.less_since.take(graph.less.searchsorted(accounts), mode="clip"))
    return np.where(among(accounts, graph.less) & (age < LASTS), 0.5 ** (np.maximum(age, 0) / HALF_LIFE), 0)


def asked_after(graph: Graph, entries: Entries, began: int) -> Mask:
    """Whether the viewer has asked since this ID to see less of the post's author, or of who brought it."""
    accounts = graph.less[graph.less_since > began]
    return among(entries.author, accounts) | among(entries.account, accounts)
