"""Redis as a cache of the store's feature rows. `generations` says how an outdated copy is caught."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any

from feature_store.arithmetic import VIEWS
from feature_store.arithmetic.schema import View
from feature_store.online.editions import SCHEMA, Edition, read_edition
from feature_store.online.generations import GENERATION_BYTES, STATE_KEY, NodeState, advance, unpack_state
from feature_store.online.rows import NO_ROW, STAMP_BYTES, USERS, Numbers, keys_of, template_of
from feed_storage.caches.cache import FILL, TOKEN, TOKEN_SECONDS
from feed_storage.records.ids import Ints
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.mirror import ObjectShelf, Shelf
from feed_storage.redis.mirrored import Kind, get_mirrored, prefetch
from feed_storage.store.contract import Store

CACHED_SECONDS = 3600
# Redis does nothing else while a script runs.
ROWS_PER_CALL = 400
_CLAIM, _PUT = Script(__package__, "claim.lua"), Script(__package__, "put.lua")
_HEADER_BYTES = GENERATION_BYTES + STAMP_BYTES
_UNKNOWN = {view.name: view.unknown for view in VIEWS}

# By view and number: built-in rows as the arithmetic takes them, and users' rows whole.
Opened = dict[str, dict[Any, bytes]]


async def read_stored(store: Store, numbers: Numbers, edition: Edition | None = None) -> tuple[Edition, Opened]:
    """The rows with their stamps. A built-in row of an earlier edition, or of a schema that isn't ours, is `NO_ROW`.

    `edition` saves reading it, unless the rows show that there is a later one.
    """
    found = await store.feature_rows.get(keys_of(numbers))
    rows = {
        view: {number: found.get(template_of(view) % number, NO_ROW) for number in each}
        for view, each in numbers.items()
    }
    built_in = [each for view, each in rows.items() if view != USERS]
    if not edition or any(max(each.values(), default=NO_ROW) >= edition.stamps[1] for each in built_in):
        edition = await read_edition(store)
    lowest, is_ours = edition.stamps[0], edition.schema == SCHEMA
    for each in built_in:
        each.update({number: NO_ROW for number, row in each.items() if row < lowest or not is_ours})
    return edition, rows


def without_stamps(rows: Opened) -> Opened:
    return {
        view: each if view == USERS else {number: row[STAMP_BYTES:] for number, row in each.items()}
        for view, each in rows.items()
    }


def _shelf_for(view: View) -> Shelf:
    if view.entity == "viewer":
        return ObjectShelf()
    # Here, so that what only writes rows or lists features doesn't load numba.
    from feed_storage.redis.row_table import RowTable

    return RowTable(view.dtype.itemsize, view.unknown)


class RowCache:
    def __init__(self, redis: Redis, store: Store) -> None:
        self.redis, self.prefix = redis, redis.keys.feature % b""
        # The hash tags of the nodes to which this process has yet to send some rows. They are not read meanwhile.
        self.behind: Collection[bytes] = ()
        self._store = store
        self._state_kind = Kind(self.prefix + STATE_KEY + b"%b", unpack_state, CACHED_SECONDS)
        self._open_for({})

    async def get(self, numbers: Numbers) -> tuple[Edition, Opened]:
        """The rows, for distinct numbers. Raises `Unavailable` if the store is needed and down."""
        held, generations, rows = await self._read(numbers)
        if held and sum(map(len, rows.values())) == sum(map(len, numbers.values())):
            return held, rows
        if len(generations) < len(self.redis.topology.nodes):
            held = held or await read_edition(self._store)
            generations = generations | await self.announce(held, other_than=generations)
        missed = {view: [number for number in each if number not in rows[view]] for view, each in numbers.items()}
        built_in = {view: each for view, each in missed.items() if view != USERS}
        claims = await self._claim(keys_of(built_in), generations) if held and held.schema == SCHEMA else {}
        edition, loaded = await read_stored(self._store, missed, held)
        if held and edition.number > held.number:
            await self.announce(edition)
            edition, loaded = await read_stored(self._store, numbers, edition)
            return edition, without_stamps(loaded)
        self._fill(claims, keys_of(built_in), [row for view in built_in for row in loaded[view].values()])
        with suppress(RedisDown):
            await self.put(list(users := loaded.get(USERS, {})), list(users.values()))
        self.prefetch(missed)
        return edition, {view: rows[view] | more for view, more in without_stamps(loaded).items()}

    async def gather(self, ids: Mapping[str, Ints], numbers: Numbers) -> tuple[Edition, dict[str, bytes], Opened]:
        """Like `get`, and for each view of `ids` also the records of those IDs, side by side."""
        from feed_storage.redis.row_table import set_rows

        mirror, generation = self.redis.mirror, self.redis.mirror.generation
        held = {view: mirror.shelf(self._kinds[view]).gather(each) for view, each in ids.items()}
        edition, rows = await self.get({**numbers, **{view: lacking for view, (_, lacking) in held.items()}})
        if mirror.generation != generation and any(matrix.any() for matrix, _ in held.values()):
            # What was gathered may be of a generation that is no longer believed.
            edition, rows = await self.get({**numbers, **{view: set(each.tolist()) for view, each in ids.items()}})
        for view, (matrix, _) in held.items():
            set_rows(matrix, ids[view], {number: row or _UNKNOWN[view] for number, row in rows[view].items()})
        return edition, {view: matrix.tobytes() for view, (matrix, _) in held.items()}, rows

    def prefetch(self, numbers: Numbers) -> None:
        prefetch(self.redis, [(self._kinds[view], each) for view, each in numbers.items()])

    async def announce(self, edition: Edition, other_than: Collection[bytes] = ()) -> dict[bytes, bytes]:
        """Tells the nodes that can be reached of an edition. Returns the generations of those that have it, by tag."""
        generations: dict[bytes, bytes] = {}
        for node in self.redis.topology.nodes:
            with suppress(RedisDown):
                if (tag := node.tag or b"") not in other_than:
                    state = await advance(self.redis, node, edition)
                    generations |= {tag: state.generation} if state.edition.rank == edition.rank else {}
        return generations

    async def put(self, keys: Sequence[bytes], rows: Sequence[bytes]) -> None:
        """Caches rows of user-defined views. `keys` are the store's keys."""
        for start in range(0, len(keys), ROWS_PER_CALL):
            end = start + ROWS_PER_CALL
            part = [self.prefix + key for key in keys[start:end]]
            await self.redis.run_each(_PUT, part, CACHED_SECONDS, each=[[row] for row in rows[start:end]])

    async def _read(self, numbers: Numbers) -> tuple[Edition | None, dict[bytes, bytes], Opened]:
        """The latest edition that Redis knows, the generations of the nodes that have it, and their rows."""
        kinds, opened_for = self._kinds, self._opened_for
        tags = [node.tag or b"" for node in self.redis.topology.nodes]
        with suppress(RedisDown):
            states, *found = await get_mirrored(
                self.redis, [(self._state_kind, tags), *((kinds[view], each) for view, each in numbers.items())]
            )
            for tag in self.behind:
                states.pop(tag, None)
            if states != opened_for:
                self._open_for(states)
                self.redis.mirror.forget()
                return await self._read(numbers)
            return self._edition, self._generations, dict(zip(numbers, found, strict=True))
        return None, {}, {view: {} for view in numbers}

    def _open_for(self, states: Mapping[bytes, NodeState]) -> None:
        """Sets up decoding for these generations. The mirror holds decoded rows, which are valid only for them."""
        latest = max((state.edition for state in states.values()), key=attrgetter("rank"), default=None)
        generations = {tag: state.generation for tag, state in states.items() if state.edition == latest}
        believed = set(generations.values()) if latest and latest.schema == SCHEMA else ()

        def opened(row: bytes) -> bytes | None:
            return row[_HEADER_BYTES:] if row[:GENERATION_BYTES] in believed else None

        self._kinds = {
            view.name: Kind(self.prefix + template_of(view.name), opened, CACHED_SECONDS, partial(_shelf_for, view))
            for view in VIEWS
        }
        self._kinds[USERS] = Kind(self.prefix + template_of(USERS), bytes, CACHED_SECONDS)
        self._opened_for, self._edition, self._generations = states, latest, generations

    async def _claim(
        self, keys: Sequence[bytes], generations: Mapping[bytes, bytes]
    ) -> dict[bytes, tuple[bytes, bytes]]:
        """Plants tokens, as the other caches do. Returns the token and generation of each key that may be filled."""
        with suppress(RedisDown):
            tags = {key: self.redis.topology.node_of(self.prefix + key).tag or b"" for key in keys}
            wanted = {key: generations[tag] for key, tag in tags.items() if tag in generations}
            token, each = TOKEN + secrets.token_bytes(GENERATION_BYTES - 1), [[one] for one in wanted.values()]
            full = [self.prefix + key for key in wanted]
            held = await self.redis.run_each(_CLAIM, full, token, TOKEN_SECONDS, each=each) if full else []
            return {key: (own, wanted[key]) for key, own in zip(wanted, held, strict=True) if own.startswith(TOKEN)}
        return {}

    def _fill(self, claims: Mapping[bytes, tuple[bytes, bytes]], keys: list[bytes], rows: list[bytes]) -> None:
        if claims:
            row_of = dict(zip(keys, rows, strict=True))
            each = [(token, generation + row_of[key], CACHED_SECONDS) for key, (token, generation) in claims.items()]
            self.redis.tell_each(FILL, [self.prefix + key for key in claims], each)
