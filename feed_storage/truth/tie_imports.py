"""What a store must do to import follows, blocks and mutes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie


class NewTie(NamedTuple):
    account: int
    target: int
    since: int


class TieImports(Protocol):
    async def add(self, tie: Tie, ties: Sequence[NewTie], change: Change) -> tuple[int, int]:
        """Skips ties that exist or have ended. A follow that a block rules out is stored as ended.

        Returns how many were added, and how many were ruled out.
        """
