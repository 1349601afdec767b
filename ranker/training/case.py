"""The unit of training and evaluation: posts that one viewer had before them at one instant, and what they did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feature_store.arithmetic.views import DWELL_MS
from feed_storage.records import activity as did
from feed_storage.records.activity import Activity

_UNDOES = {did.UNLIKE: did.LIKE, did.UNREPLY: did.REPLY, did.UNREPOST: did.REPOST}


class Logged(NamedTuple):
    """The values that the served model read for one post."""

    names: tuple[str, ...]
    values: NDArray[np.float32]


@dataclass(slots=True)
class Case:
    # Features are taken as they stood just before this.
    time: int
    viewer: int
    posts: list[int]
    # The actions on each post that had any.
    outcomes: dict[int, set[str]]
    # The rest is known only of what was served.
    positions: Sequence[int] = ()
    context: Mapping[str, str] = field(default_factory=dict)
    logged: Mapping[int, Logged] = field(default_factory=dict)


def is_outcome(event: Activity) -> bool:
    """Whether a head could predict it."""
    if event.action == did.DWELL:
        return event.dwell_ms > DWELL_MS
    return event.action not in (did.POST, did.IMPRESSION, *_UNDOES)


def note_outcome(outcomes: dict[int, set[str]], event: Activity) -> None:
    """Call it in order of time: what is undone doesn't count."""
    if is_outcome(event):
        outcomes.setdefault(event.post, set()).add(event.action)
    elif event.action in _UNDOES and event.post in outcomes:
        outcomes[event.post].discard(_UNDOES[event.action])
        if not outcomes[event.post]:
            del outcomes[event.post]
