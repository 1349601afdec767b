"""Redis as the rest of homefeed uses it, whether that is one server or a cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import copy
from operator import attrgetter
from typing import Any, Protocol

from feed_storage.errors import FeedError
from feed_storage.redis.connection import Argument, Connection, RedisDown, RedisRefused
from feed_storage.redis.keys import Keys
from feed_storage.redis.mirror import Mirror
from feed_storage.redis.node import DELETE, Node
from feed_storage.redis.script import Script
from feed_storage.redis.topology import Topology

__all__ = ["Redis", "Replay", "Script"]

_GET = Script(__package__, "get.lua")
_is_trusted = attrgetter("is_trusted")
_REDIRECTS = 4
_DELETED_AT_ONCE = 2000


class Replay(Protocol):
    """What brings a Redis that may have missed changes up to date."""

    def through(self) -> int:
        """Every change up to this ID is finished."""

    async def since(self, redis: "Redis", change: int | None) -> bool:
        """Repeats the changes after this one, or the unfinished ones. False if they are no longer all known."""


class Redis:
    """A call for a node that isn't trusted raises `RedisDown` at once. `check` must run a few times a second."""

    def __init__(self, url: str, keys: Keys, patience: float, mirror_bytes: int = 0) -> None:
        self.keys, self.mirror = keys, Mirror(mirror_bytes)
        self.topology = Topology(url, keys, patience, self.mirror)
        # Set in the copy of the client that replays changes to one node. That copy skips other nodes' keys.
        self._mending: Node | None = None
        # Why the last `check` failed, if it did.
        self.fault = ""

    @property
    def is_trusted(self) -> bool:
        return all(map(_is_trusted, self.topology.nodes))

    def trusts(self, key: bytes) -> bool:
        try:
            return self.topology.node_of(key).is_trusted
        except RedisDown:
            return False

    async def call(self, command: str, *arguments: Argument) -> Any:
        """A command whose first argument, if it has any, is its key."""
        key = arguments[0] if arguments and isinstance(arguments[0], bytes) else b""
        return await self._routed(key, lambda connection, _: connection.call(command, *arguments))

    def tell(self, key: bytes, *command: Argument) -> None:
        """Fire and forget, for commands that may be lost. It runs before any later command to its node."""
        with suppress(RedisDown):
            self.connection_to(self.topology.node_of(key)).tell(*command)

    async def run(self, script: Script, keys: Sequence[bytes], *arguments: Argument) -> Any:
        """For keys that share a slot."""

        def send(connection: Connection, is_asking: bool) -> Awaitable[Any]:
            if is_asking:
                # ASKING holds for one command, which must therefore not miss its script.
                return connection.call("EVAL", script.source, len(keys), *keys, *arguments)
            return script.run(connection, keys, arguments)

        return await self._routed(keys[0], send)

    async def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """In a cluster, the keys of a node that is down read as missing."""
        if self.topology.is_cluster:
            return await self._by_node(_GET, keys, (), (), lambda node, error: None)
        if not keys:
            return []
        connection = self.connection_to(node := self.topology.nodes[0])
        if node.is_behind_a_name:
            # A primary that was demoted since the last check would answer with old values. It refuses this write,
            # which closes the connection. In a cluster it refuses the script instead.
            connection.tell("UNLINK", self.keys.unset)
        values: list[bytes | None] = await connection.call("MGET", *keys)
        return values

    async def delete(self, keys: Sequence[bytes]) -> None:
        """A node that misses the delete is not trusted again until the change has been replayed to it."""

        def missed(node: Node, error: RedisDown) -> None:
            node.distrust()
            raise error

        # Redis does nothing else while a script runs. A failure waits until the other nodes have had every batch.
        failure = None
        for start in range(0, len(keys), _DELETED_AT_ONCE):
            try:
                await self._by_node(DELETE, keys[start : start + _DELETED_AT_ONCE], (), (), missed)
            except RedisDown as error:
                failure = error
        # Redis announces a connection's own changes only after its reply.
        self.mirror.forget(list(keys))
        if failure:
            raise failure

    async def run_each(
        self, script: Script, keys: Sequence[bytes], *shared: Argument, each: Sequence[Sequence[Argument]] = ()
    ) -> list[Any]:
        """For a script that treats each key by itself, and may be repeated for any of them.

        Its ARGV is `shared`, then the `each` of every key that it gets. It returns nothing, or a value for each.
        """
        return await self._by_node(script, keys, shared, each, _raise)

    def tell_each(self, script: Script, keys: Sequence[bytes], each: Sequence[Sequence[Argument]]) -> None:
        """`run_each` in the manner of `tell`."""
        with suppress(RedisDown):
            for node, indexes in self.topology.split(keys).items():
                some, own = [keys[at] for at in indexes], [argument for at in indexes for argument in each[at]]
                with suppress(RedisDown):
                    script.tell(self.connection_to(node), some, own, any_slot=node.is_clustered)

    async def run_on(self, node: Node, script: Script, keys: Sequence[bytes], *arguments: Argument) -> Any:
        """For any keys of one node. Fails if one of them is moving to another."""
        # Deleting is safe on any node, and one that is being verified must not miss it.
        needs_no_trust = script is DELETE and not node.is_taking_over
        connection = node.connection if needs_no_trust and node.connection else self.connection_to(node)
        return await script.run(connection, keys, arguments, any_slot=node.is_clustered)

    async def get_on(self, node: Node, keys: Sequence[bytes]) -> list[bytes | None]:
        reading = self.run_on(node, _GET, keys) if node.is_clustered else self.connection_to(node).call("MGET", *keys)
        values: list[bytes | None] = await reading
        return values

    async def scan(self, node: Node, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """Some of our keys on a node, and the cursor of the rest, which is 0 at the end."""
        rest, keys = await self.connection_to(node).call(
            "SCAN", cursor, "MATCH", self.keys.prefix + b"*", "COUNT", count
        )
        return int(rest), keys

    async def check(self, replay: Replay | None = None) -> None:
        """Connects, refreshes the topology and brings stale nodes up to date. Without a `replay`, it empties them."""
        try:
            await self._check(replay)
        except FeedError as error:
            self.fault = str(error)
            raise
        self.fault = ""

    async def _check(self, replay: Replay | None) -> None:
        async def mend(node: Node, since: int | None) -> bool:
            only = copy(self)
            only._mending = node
            return await replay.since(only, since) if replay else False

        self.mirror.trim()
        topology = self.topology
        await topology.refresh()
        through, joining = replay.through() if replay else 0, topology.joining
        nodes = [*topology.nodes, *joining]
        outcomes = await asyncio.gather(*(node.check(through, mend) for node in nodes), return_exceptions=True)
        failures = {node: outcome for node, outcome in zip(nodes, outcomes, strict=True) if outcome}
        topology.joining = [node for node in joining if node not in failures]
        for failure in failures.values():
            raise failure

    def close(self) -> None:
        self.topology.close()

    def connection_to(self, node: Node) -> Connection:
        if node.connection and (node.is_trusted or node is self._mending):
            return node.connection
        raise RedisDown("Redis is unreachable, or not yet up to date")

    async def _routed(self, key: bytes, send: Callable[[Connection, bool], Awaitable[Any]]) -> Any:
        node, is_asking = self.topology.node_of(key), False
        for attempt in range(_REDIRECTS):
            connection = self.connection_to(node)
            if is_asking:
                connection.tell("ASKING")
            try:
                return await send(connection, is_asking)
            except RedisRefused as error:
                kind, _, rest = str(error).partition(" ")
                if kind == "TRYAGAIN":
                    await asyncio.sleep(0.005 * 2**attempt)
                    node, is_asking = self.topology.node_of(key), False
                elif kind in ("MOVED", "ASK"):
                    slot, _, address = rest.partition(" ")
                    host, _, port = address.rpartition(":")
                    node, is_asking = self.topology.redirected(kind, int(slot), (host, int(port)), node), kind == "ASK"
                else:
                    raise
        raise RedisDown("the keys are moving between the nodes of the Redis cluster")

    async def _by_node(
        self,
        script: Script,
        keys: Sequence[bytes],
        shared: Sequence[Argument],
        each: Sequence[Sequence[Argument]],
        on_failure: Callable[[Node, RedisDown], None],
    ) -> list[Any]:
        results: list[Any] = [None] * len(keys)

        async def alone(index: int) -> None:
            values = await self.run(script, [keys[index]], *shared, *(each[index] if each else ()))
            results[index] = values[0] if values else None

        async def together(node: Node, indexes: Sequence[int]) -> None:
            own = [argument for index in indexes for argument in each[index]] if each else ()
            some = keys if len(indexes) == len(keys) else [keys[index] for index in indexes]
            try:
                try:
                    for index, value in zip(
                        indexes, await self.run_on(node, script, some, *shared, *own) or (), strict=False
                    ):
                        results[index] = value
                except RedisRefused as error:
                    if "non local key" not in str(error):
                        raise
                    await asyncio.gather(*map(alone, indexes))
            except RedisDown as error:
                on_failure(node, error)

        if not self.topology.is_cluster:
            await together(self.topology.nodes[0], range(len(keys)))
            return results
        groups = self.topology.split(keys).items()
        work = [together(node, indexes) for node, indexes in groups if self._mending in (None, node)]
        if len(work) == 1:
            await work[0]
        # Every node gets its turn, even if another has failed.
        elif failure := next(filter(None, await asyncio.gather(*work, return_exceptions=True)), None):
            raise failure
        return results


def _raise(node: Node, error: RedisDown) -> None:
    raise error
