"""Begins a post list for each live feed's conditions, fills it with the earlier posts, and clears it after its use.

Every step is safe to repeat, and to run in two workers at once.
"""

import secrets

from msgspec.structs import replace

from feed_server.definitions.lists import KEPT_UNUSED, FeedList, FeedLists, Lists
from feed_server.definitions.records import FeedRecords, conditions_key
from feed_storage.records.clock import Clock
from feed_storage.records.post_lists import PUBLIC_POSTS
from feed_storage.store.contract import Store

KEEP_SECONDS = 2
# How many posts one step of filling reads.
BATCH = 500


class ListKeeper:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._records, self._lists = FeedRecords(store.documents), FeedLists(store)
        self._conditions_keys: dict[int, str] = {}

    async def step(self) -> bool:
        """Returns whether there is more to fill."""
        wanted = await self._wanted()
        before, lists = await self._lists.change(lambda old: _planned(old, wanted, self._clock()))
        # A step after they were discarded, so that a relay's last writes to them have landed.
        if discarded := {key for key, each in before.items() if each.is_discarded}:
            await self._clear(discarded)
        if unfilled := {key: each.floor for key, each in lists.items() if each.floor and not each.unused_since}:
            await self._fill(unfilled)
        return bool(unfilled)

    async def _wanted(self) -> dict[str, int]:
        """A revision for each set of conditions that a live feed needs a list of."""
        keys = {}
        for revision in (await self._records.revisions()).values():
            if (key := self._conditions_keys.get(revision)) is None:
                definition = await self._records.definition(revision)
                key = conditions_key(definition.conditions) if definition.needs_list else ""
            keys[revision] = key
        self._conditions_keys = keys
        return {key: revision for revision, key in keys.items() if key}

    async def _fill(self, floors: dict[str, int]) -> None:
        """Goes on from the highest floor, so that lists that have reached the same place share their reads."""
        ids = (await self._store.post_lists.newest([PUBLIC_POSTS], max(floors.values()), BATCH)).id.tolist()
        floor = ids[-1] - 1 if len(ids) == BATCH else 0
        reached = {key: each for key, each in (await self._lists.conditions()).items() if floors.get(key, 0) > floor}
        await self._lists.update(reached, (await self._store.posts.get(ids)).values(), ())

        def lowered(old: Lists) -> Lists:
            behind, completed = reached.keys() & old.keys(), 0 if floor else self._clock()
            return old | {
                key: replace(old[key], floor=floor, completed=completed) for key in behind if old[key].floor > floor
            }

        await self._lists.change(lowered)

    async def _clear(self, keys: set[str]) -> None:
        for key in keys:
            await self._store.post_lists.clear(key)
        await self._lists.change(lambda old: {key: each for key, each in old.items() if key not in keys})


def _planned(old: Lists, wanted: dict[str, int], now: int) -> Lists:
    lists, lacking = {}, dict(wanted)
    for key, each in old.items():
        if not each.is_discarded and each.conditions in lacking:
            del lacking[each.conditions]
            lists[key] = replace(each, unused_since=0)
        else:
            since = each.unused_since or now
            lists[key] = replace(each, unused_since=since, is_discarded=each.is_discarded or now - since > KEPT_UNUSED)
    return lists | {f"feed:{secrets.token_hex(8)}": FeedList(*each) for each in lacking.items()}
