"""The primaries behind a URL, and which of them holds each key."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from feed_storage.redis.connection import Address, RedisDown
from feed_storage.redis.keys import Keys
from feed_storage.redis.mirror import Mirror
from feed_storage.redis.node import Node
from feed_storage.redis.slots import SLOTS, slot_of, tag_for


def _seed_urls(url: str) -> list[str]:
    """A cluster's URL may list several hosts, with commas between."""
    hosts = urlsplit(url).netloc.rpartition("@")[2]
    before, _, after = url.rpartition(hosts) if hosts else (url, "", "")
    return [before + host + after for host in hosts.split(",")]


class Topology:
    def __init__(self, url: str, keys: Keys, patience: float, mirror: Mirror) -> None:
        self._urls, self._keys, self._patience, self._mirror = _seed_urls(url), keys, patience, mirror
        self._seeds = [Node(seed, None, keys, patience, mirror) for seed in self._urls]
        self._members: dict[Address, Node] = {}
        self._ranges: list[tuple[int, int, Address]] = []
        self._owners: list[Node | None] = []
        # The primaries that own slots, and those that a redirect has named but that own none yet.
        self.nodes: list[Node] = self._seeds[:1]
        self.joining: list[Node] = []

    @property
    def is_cluster(self) -> bool:
        return bool(self._owners)

    def node_of(self, key: bytes) -> Node:
        if not self._owners:
            return self.nodes[0]
        if node := self._owners[slot_of(key)]:
            return node
        raise RedisDown("no node of the Redis cluster serves this slot")

    def split(self, keys: Sequence[bytes]) -> dict[Node, list[int]]:
        """For each node, the indexes in `keys` of the keys that it holds."""
        indexes: dict[Node, list[int]] = {}
        for index, key in enumerate(keys):
            indexes.setdefault(self.node_of(key), []).append(index)
        return indexes

    def redirected(self, kind: str, slot: int, address: Address, by: Node) -> Node:
        host = address[0] or next((known[0] for known, node in self._members.items() if node is by), "")
        node = self._member((host, address[1]))
        if node not in self.nodes and node not in self.joining:
            self.joining.append(node)
        if kind == "MOVED":
            self._owners[slot], self._ranges = node, []
            self._mirror.forget()
        return node

    async def refresh(self) -> None:
        failure = None
        # Any member can tell. One that answers is tried first, so that a dead one costs no waiting.
        for node in sorted(dict.fromkeys([*self._members.values(), *self._seeds]), key=lambda n: not n.is_trusted):
            try:
                connection = await node.connect()
                if node.is_clustered:
                    self._learn(await connection.call("CLUSTER", "SLOTS"), connection.host)
                return
            except RedisDown as error:
                failure = error
        raise failure or RedisDown("Redis is unreachable")

    def close(self) -> None:
        for node in (*self._members.values(), *self._seeds):
            node.close()

    def _member(self, address: Address) -> Node:
        if address not in self._members:
            self._members[address] = Node(self._urls[0], address, self._keys, self._patience, self._mirror)
        return self._members[address]

    def _learn(self, reply: list[Any], asked: str) -> None:
        def address(member: list[Any]) -> Address:
            return (member[0] or b"").decode() or asked, member[1]

        ranges = sorted((first, last, address(primary)) for first, last, primary, *_ in reply)
        if not ranges:
            raise RedisDown("the Redis cluster has no slots assigned")
        if ranges == self._ranges:
            return
        owners: list[Node | None] = [None] * SLOTS
        first_slots: dict[Node, int] = {}
        for first, last, primary in ranges:
            owners[first : last + 1] = [node := self._member(primary)] * (last + 1 - first)
            first_slots.setdefault(node, first)
        # Replicas are remembered as well, to ask when every primary that we knew has gone.
        listed = {self._member(address(member)) for _, _, *members in reply for member in members}
        for known, node in list(self._members.items()):
            node.tag = tag_for(first_slots[node]) if node in first_slots else None
            if node not in first_slots and node not in self.joining:
                node.close()
                if node not in listed:
                    del self._members[known]
        self.joining = [node for node in self.joining if node not in first_slots]
        self._ranges, self._owners, self.nodes = ranges, owners, list(first_slots)
        # Only the node that a value came from announces its changes.
        self._mirror.forget()
