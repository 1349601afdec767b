"""Which of the built-in rows in Redis may be believed.

Each node has a generation, a random value that every row cached there begins with. A node that has missed a write,
through an outage, a failover or a worker's crash, gets a new one. That outdates all its rows at once, and readers fill
them again from the store. So does a new edition.
"""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from feature_store.online.editions import Edition
from feature_store.online.rows import STAMP_BYTES, stamp
from feed_storage.redis.client import Redis, Script
from feed_storage.redis.node import Node

GENERATION_BYTES = 8
# Each is followed by the node's hash tag.
STATE_KEY, _MARKS_KEY = b"state", b"marks"
_ADVANCE = Script(__package__, "advance.lua")


class NodeState(NamedTuple):
    generation: bytes
    # Without its offsets and lease.
    edition: Edition


def unpack_state(packed: bytes) -> NodeState:
    generation, rest = packed[:GENERATION_BYTES], packed[GENERATION_BYTES:]
    number, is_built = divmod(int.from_bytes(rest[:STAMP_BYTES]), 2)
    return NodeState(generation, Edition(number, rest[STAMP_BYTES:].decode(), bool(is_built)))


async def advance(redis: Redis, node: Node, edition: Edition, marks: Iterable[tuple[int, int, int]] = ()) -> NodeState:
    """Tells a node of the edition. `marks` are a partition, the mark that the node should have for it, and its next."""
    keys = [redis.keys.feature % (key + (node.tag or b"")) for key in (STATE_KEY, _MARKS_KEY)]
    # The first byte tells a row from a token.
    new = b"=" + secrets.token_bytes(GENERATION_BYTES - 1) + stamp(edition.rank) + edition.schema.encode()
    return unpack_state(await redis.run_on(node, _ADVANCE, keys, new, *(each for three in marks for each in three)))
