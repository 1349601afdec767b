"""Keeps an old export's accounts and ties from bringing back an account that was erased."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from feed_server.community.accounts.erased import FOR_EVER, erased_at
from feed_storage.store.contract import Store
from feed_storage.store.erasures import ErasureRecords
from feed_tools.importing.loading import Loading

# Made only if the files name an erased account, since most imports never need it.
_LAST_ACTIVE = """
    CREATE TABLE IF NOT EXISTS last_active AS
    SELECT account, max(time) AS time FROM (
        SELECT account, time FROM posts UNION ALL SELECT place, time FROM posts WHERE place NOT NULL
        UNION ALL SELECT account, time FROM follows UNION ALL SELECT target, time FROM follows
        UNION ALL SELECT account, time FROM events
    ) WHERE time NOT NULL GROUP BY account;
    CREATE INDEX IF NOT EXISTS last_active_by_account ON last_active (account);
    SELECT account, time FROM last_active WHERE account IN (SELECT value FROM json_each(?))"""


@dataclass(frozen=True)
class Erasure:
    time: int
    # The ID names a new account by now, in the store or in these files.
    is_reused: bool

    def rules_out(self, time: int | None, now: int, only_hides: bool) -> bool:
        """Whether a row of this time is the erased account's.

        A row without a trustworthy date may be the new account's, and is kept if all that it does is hide posts.
        """
        if time is None or time > now:
            return not (self.is_reused and only_hides)
        return time <= self.time


async def erased_among(store: Store, account_ids: Collection[str]) -> dict[str, int]:
    """`erased_at`, but a first import, which is the largest, need not look each ID up."""
    return {} if await ErasureRecords(store.documents).is_unused() else await erased_at(store, account_ids)


async def erasures_of(loading: Loading, account_ids: Collection[str]) -> dict[str, Erasure]:
    """Ask before interning the IDs, which would store them again."""
    if not (times := await erased_among(loading.store, account_ids)):
        return {}
    stored = await loading.store.accounts.numbers(times)
    active = dict(await loading.stage.rows(_LAST_ACTIVE, json.dumps(list(times))))
    return {
        name: Erasure(time, time != FOR_EVER and (name in stored or active.get(name, 0) > time))
        for name, time in times.items()
    }
