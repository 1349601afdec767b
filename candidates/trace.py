"""What the stages did to one post. They write it down as they work, but only for a request that has a trace."""

from dataclasses import dataclass, field
from enum import IntEnum

from feed_storage.records.entries import Entries


class Stage(IntEnum):
    """The numbers are the API's."""

    NONE = 0
    VISIBILITY = 1
    SOURCES = 2
    FILTERS = 3
    CHEAP_SCORE = 4
    RANKING = 5
    MIXING = 6


@dataclass(frozen=True, slots=True)
class Note:
    stage: Stage
    # The name of the source, filter or rule.
    rule: str
    cause: str


@dataclass(slots=True)
class Trace:
    post: int
    # In the order in which they happened. A post may have several entries, and lose some but not all.
    removals: list[Note] = field(default_factory=list)
    moves: list[Note] = field(default_factory=list)
    # Why a source that might have proposed it gave nothing.
    unasked: list[Note] = field(default_factory=list)

    def note_if_removed(self, before: Entries, after: Entries, note: Note) -> None:
        if (after.post == self.post).sum() < (before.post == self.post).sum():
            self.removals.append(note)
