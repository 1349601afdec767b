"""One tie between two accounts, as it is stored."""

from typing import NamedTuple

from feed_storage.records.graph import Tie

# The values of `since` for a tie that is not in force.
ENDED, NEVER_BEGUN = 0, -1

# An account, the kind of tie, and its target.
TieKey = tuple[int, Tie, int]


class TieState(NamedTuple):
    """The two times let an import tell whether its row is newer than the tie. Both are 0 if format 1 stored it."""

    # The ID of the change that began it, if it is in force.
    since: int = NEVER_BEGUN
    # When a call last began or ended it, or 0.
    called: int = 0
    # The latest time that an import file has given for its beginning or ending, or 0.
    imported: int = 0

    @property
    def is_live(self) -> bool:
        return self.since > ENDED


NO_TIE = TieState()


def follows_between(account: int, target: int) -> tuple[TieKey, TieKey]:
    """The two follows that a block ends."""
    return (account, Tie.FOLLOWS, target), (target, Tie.FOLLOWS, account)


class TieStates(dict[TieKey, TieState]):
    def __missing__(self, key: TieKey) -> TieState:
        return NO_TIE

    def blocks(self, account: int, target: int) -> tuple[TieState, TieState]:
        """The block in each direction."""
        return self[account, Tie.BLOCKS, target], self[account, Tie.BLOCKED_BY, target]

    def is_blocked(self, account: int, target: int) -> bool:
        return any(block.is_live for block in self.blocks(account, target))
