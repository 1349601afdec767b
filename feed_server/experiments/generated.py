"""Tells a store that holds only generated data from one that holds real data."""

from itertools import count

from feed_storage.errors import NotAllowed
from feed_storage.store.contract import Accounts
from homefeed.naming import GENERATED

_BATCH = 1000


async def is_only_generated(accounts: Accounts) -> bool:
    """Every post, tie and event names an account, and accounts are numbered from 1."""
    for first in count(1, _BATCH):
        if not (names := await accounts.names(range(first, first + _BATCH))):
            break
        if not all(name.startswith(GENERATED) for name in names.values()):
            return False
    return True


async def check_only_generated(accounts: Accounts) -> None:
    if not await is_only_generated(accounts):
        raise NotAllowed(
            f"this store holds real data (accounts whose IDs don't begin with {GENERATED}), which generated traffic "
            "would spoil; set HOMEFEED_DATA_DIR to a new directory"
        )
