"""The history in one order. Writers leave activity in a queue, and whoever reads gives it its positions.

A row has no position until it has committed, so a late one gets a later position and can't be skipped. Rows that
raced past their writers' checks, such as one like sent twice at once, are dropped here.
"""

import asyncio
from collections.abc import Collection, Sequence

from msgspec import msgpack

from feed_storage.records.activity import REACTING, Activity
from feed_storage.store.cql.database import Database, Write
from feed_storage.store.cql.reactions import Reactions
from feed_storage.store.cql.redo_log import Turns
from feed_storage.store.cql.slotted_queue import SlottedQueue

_SEGMENT_SHIFT = 16
# The keys of one session's impressions begin alike, and so share a partition.
_PREFIX_BYTES = 8
_ARRIVALS_IN_A_TURN, _ARRIVALS_AT_ONCE, _ROWS_IN_A_TURN = 512, 64, 2048
_ROW, _ROWS = msgpack.Decoder(Activity), msgpack.Decoder(list[Activity])


def noting_key(key: bytes, logged: bool) -> Write:
    update = "UPDATE activity_keys USING TIMESTAMP ? SET logged = ? WHERE prefix = ? AND key = ?"
    return update, (1 + logged, logged, key[:_PREFIX_BYTES], key)


def placing(position: int, row: Activity) -> Write:
    insert = "INSERT INTO history (segment, position, activity) VALUES (?, ?, ?)"
    return insert, (position >> _SEGMENT_SHIFT, position, msgpack.encode(row))


class Sequencer:
    def __init__(self, database: Database, arrivals: SlottedQueue, reactions: Reactions) -> None:
        self._database, self._arrivals, self._reactions = database, arrivals, reactions
        self.turns = Turns(database, "history")
        self._working = asyncio.Lock()

    async def keys(self, keys: Collection[bytes]) -> dict[bytes, bool]:
        """The keys that are already stored, and whether each has been sequenced into the history."""
        query = "SELECT prefix, key, logged FROM activity_keys WHERE prefix IN ? AND key IN ?"
        rows = await self._database.rows_at(query, ((key[:_PREFIX_BYTES], key) for key in keys))
        return {key: logged for _, key, logged in rows}

    async def reach(self, wanted: int) -> int:
        """Gives positions to the activity queued before the call, stopping once it reaches `wanted`.

        Returns the last position.
        """
        async with self._working:
            turn, position = await self.turns.settle()
            while position < wanted and (waiting := await self._arrivals.unfinished(_ARRIVALS_IN_A_TURN)):
                is_all = len(waiting) < _ARRIVALS_IN_A_TURN
                while waiting and position < wanted:
                    waiting = await self._take_turn(turn, position, waiting)
                    turn, position = await self.turns.settle()
                if is_all:
                    break
            return position

    async def read(self, after: int, last: int) -> list[Activity]:
        query = "SELECT activity FROM history WHERE segment = ? AND position > ? AND position <= ?"
        rows = []
        for segment in range(after + 1 >> _SEGMENT_SHIFT, (last >> _SEGMENT_SHIFT) + 1):
            rows += await self._database.rows(query, segment, after, last)
        return [_ROW.decode(row) for (row,) in rows]

    async def _take_turn(self, turn: int, position: int, waiting: list[int]) -> list[int]:
        """Returns the arrivals that are still waiting."""
        activity: list[Activity] = []
        taken: list[int] = []
        rest = waiting
        while rest and len(activity) < _ROWS_IN_A_TURN:
            some, rest = rest[:_ARRIVALS_AT_ONCE], rest[_ARRIVALS_AT_ONCE:]
            for arrival, done, body, _ in await self._arrivals.get(some):
                if not done:
                    taken.append(arrival)
                    activity += _ROWS.decode(body)
        if not taken:
            return []
        writes, position = await self._place(activity, turn + 1, position)
        writes += self._arrivals.finish(dict.fromkeys(taken, b""))
        return rest if await self.turns.take(turn, position, writes) else waiting

    async def _place(self, activity: Sequence[Activity], turn: int, position: int) -> tuple[list[Write], int]:
        logged = await self.keys({row.key for row in activity})
        standings = await self._reactions.standings(activity, "logged_")
        writes = []
        for row in activity:
            if logged.get(row.key):
                continue
            logged[row.key] = True
            writes.append(noting_key(row.key, logged=True))
            if row.action not in REACTING or standings[row.actor, row.post].take(row):
                position += 1
                writes.append(placing(position, row))
        return writes + [self._reactions.logging(*each, turn) for each in standings.items()], position
