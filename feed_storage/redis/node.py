"""One Redis primary, and whether what it holds can be believed.

A restart or a failover can bring back older data, with deleted posts in it. Both change Redis's replication ID.
So a marker key holds the ID under which the data was written, and the change up to which it has everything.
"""

import re
from collections.abc import Awaitable, Callable

from feed_storage.errors import NotAllowed
from feed_storage.redis.connection import Address, Connection, RedisDown, RedisRefused
from feed_storage.redis.keys import Keys
from feed_storage.redis.mirror import Mirror
from feed_storage.redis.script import Script

DELETE = Script(__package__, "delete.lua")

# Given the change after which the node may have missed some, or None if it can only have missed unfinished ones.
# Returns False if that was too long ago.
Mend = Callable[["Node", int | None], Awaitable[bool]]

_MENDING_SECONDS = 10


class Node:
    def __init__(self, url: str, address: Address | None, keys: Keys, patience: float, mirror: Mirror) -> None:
        self.connection: Connection | None = None
        self.is_clustered = False
        # Keeps a key on this node. None while a node of a cluster has no slots.
        self.tag: bytes | None = None if address else b""
        self._url, self._address, self._keys, self._patience = url, address, keys, patience
        self._mirror = mirror
        self._is_believed = False
        self._replication_id = b""
        self._doubts = 0

    @property
    def is_trusted(self) -> bool:
        return self._is_believed and self.connection is not None and self.connection.is_open

    def distrust(self) -> None:
        """It has missed a change, and is not to be used before the next `check`."""
        self._is_believed = False
        self._doubts += 1

    def close(self) -> None:
        if self.connection:
            self.connection.close()

    async def connect(self) -> Connection:
        if self.connection and self.connection.is_open:
            return self.connection
        self._is_believed = False
        connection = await Connection.open(self._url, self._patience, self._address)
        self.connection, info = connection, await _info(connection, "server", "cluster")
        if int(info[b"redis_version"].split(b".")[0]) < 7:
            connection.close()
            raise NotAllowed(f"homefeed needs Redis 7 or Valkey, and this is Redis {info[b'redis_version'].decode()}")
        self.is_clustered = info.get(b"cluster_enabled") == b"1"
        try:
            if self._mirror.most_bytes:
                await connection.track(self._mirror.forget)
        except BaseException as error:
            connection.close()
            if isinstance(error, RedisRefused):
                raise NotAllowed(f"this Redis won't track keys ({error}): set HOMEFEED_MIRROR_MB=0") from None
            raise
        return connection

    async def check(self, through: int, mend: Mend) -> None:
        """Every change up to `through` is finished."""
        try:
            connection = await self.connect()
            doubts, info = self._doubts, await _info(connection, "replication")
            if info[b"role"] != b"master":
                raise RedisDown("this Redis is a replica")
            if self.tag is not None:
                marker, replication_id = self._keys.marker + self.tag, info[b"master_replid"]
                if not self._is_believed or replication_id != self._replication_id:
                    self._is_believed = False
                    await self._verify(connection, await connection.call("GET", marker), replication_id, mend)
                await connection.call("SET", marker, b"%b:%d" % (replication_id, through))
        except BaseException:
            self._is_believed = False
            raise
        self._replication_id, self._is_believed = info[b"master_replid"], doubts == self._doubts

    async def _verify(self, connection: Connection, marker: bytes | None, replication_id: bytes, mend: Mend) -> None:
        written_under, _, through = (marker or b":").partition(b":")
        if written_under == replication_id:
            await mend(self, None)
            return
        if marker:
            lock = self._keys.mending % replication_id + (self.tag or b"")
            if not await connection.call("SET", lock, 1, "NX", "EX", _MENDING_SECONDS):
                raise RedisDown("another process is bringing Redis up to date")
            try:
                if await mend(self, int(through)):
                    return
            except RedisDown:
                await connection.call("DEL", lock)
                raise
        cursor = None
        while cursor != b"0":
            cursor, keys = await connection.call("SCAN", cursor or 0, "MATCH", self._keys.prefix + b"*", "COUNT", 1000)
            if keys:
                await DELETE.run(connection, keys, (), any_slot=True)


async def _info(connection: Connection, *sections: str) -> dict[bytes, bytes]:
    return dict(re.findall(rb"(\w+):(\S+)", await connection.call("INFO", *sections)))
