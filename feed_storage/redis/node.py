"""One Redis primary, and whether what it holds can be believed.

A restart or a failover can bring back older data, with deleted posts in it. Both change Redis's replication ID.
So a marker key holds the ID under which the data was written, and the change up to which it has everything.

Outside a cluster, a failover moves the URL's name to another server, and open connections still lead to the old one.
So each process opens a new connection every second to see where the name leads, and a promoted replica is not used
until all have had time to do so. Otherwise one process could delete a post there that another still reads on the old.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from math import inf
from time import monotonic

from feed_storage.errors import FeedError, NotAllowed
from feed_storage.redis.connection import Address, Connection, RedisDown, RedisRefused
from feed_storage.redis.keys import Keys
from feed_storage.redis.mirror import Mirror
from feed_storage.redis.script import Script

DELETE = Script(__package__, "delete.lua")

# Given the change after which the node may have missed some, or None if it can only have missed unfinished ones.
# Returns False if that was too long ago.
Mend = Callable[["Node", int | None], Awaitable[bool]]

_MENDING_SECONDS = 10
_NAME_CHECK_SECONDS = 1
_TAKEOVER_SECONDS = 1.5 * _NAME_CHECK_SECONDS
# Error replies for temporary conditions.
_PASSING = ("LOADING", "BUSY")


class Node:
    def __init__(self, url: str, address: Address | None, keys: Keys, patience: float, mirror: Mirror) -> None:
        self.connection: Connection | None = None
        self.is_clustered = False
        # A hash tag that puts a key on this node. None while a cluster node has no slots.
        self.tag: bytes | None = None if address else b""
        self._url, self._address, self._keys, self._patience = url, address, keys, patience
        self._mirror = mirror
        self._is_believed = False
        self._replication_id = b""
        self._doubts = 0
        # Other processes may still be reading the primary before this one, so deleting here proves nothing yet.
        self.is_taking_over = False
        self._name_checked, self._through_at_name_check = -inf, 0
        # The changes after this one may have been sent to a former primary.
        self._misdirected_since: int | None = None

    @property
    def is_behind_a_name(self) -> bool:
        """Whether a failover would put another server at the same URL."""
        return not (self.is_clustered or self._url.startswith("unix:"))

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
        try:
            await self._greet(connection)
        except BaseException:
            connection.close()
            raise
        self.connection, self.is_taking_over = connection, self.is_behind_a_name
        return connection

    async def check(self, through: int, mend: Mend) -> None:
        """Every change up to `through` is finished."""
        try:
            await self._follow_name(through)
            connection = await self.connect()
            doubts, info = self._doubts, await _info(connection, "replication")
            if info[b"role"] != b"master":
                # A new connection asks for the name again, which leads to the new primary once a failover is over.
                connection.close()
                raise RedisDown("this Redis is a replica: HOMEFEED_REDIS_URL must lead to the primary")
            if self.tag is not None:
                replication_id = info[b"master_replid"]
                if not self._is_believed or replication_id != self._replication_id:
                    self._is_believed = False
                    # The second ID is all zeros unless this server took its data over from another.
                    was_promoted = bool(info.get(b"master_replid2", b"").strip(b"0"))
                    await self._verify(connection, replication_id, was_promoted, mend)
                    self.is_taking_over, self._misdirected_since = False, None
                await connection.call("SET", self._keys.marker + self.tag, b"%b:%d" % (replication_id, through))
        except BaseException:
            self._is_believed = False
            raise
        self._replication_id, self._is_believed = info[b"master_replid"], doubts == self._doubts

    async def _greet(self, connection: Connection) -> None:
        info = await _info(connection, "server", "cluster")
        if int(info[b"redis_version"].split(b".")[0]) < 7:
            raise NotAllowed(f"homefeed needs Redis 7 or Valkey, and this is Redis {info[b'redis_version'].decode()}")
        self.is_clustered = info.get(b"cluster_enabled") == b"1"
        try:
            if self._mirror.most_bytes:
                await connection.track(self._mirror.forget)
        except RedisRefused as error:
            if str(error).startswith(_PASSING):
                raise
            raise NotAllowed(f"this Redis won't track keys ({error}): set HOMEFEED_MIRROR_MB=0") from None

    async def _follow_name(self, through: int) -> None:
        """Disconnects if the URL now leads to another primary.

        A partitioned primary is never told that it was replaced.
        """
        if not self.is_behind_a_name or monotonic() < self._name_checked + _NAME_CHECK_SECONDS:
            return
        self._name_checked = monotonic()
        if not self._replication_id:
            self._through_at_name_check = through
            return
        try:
            with closing(await Connection.open(self._url, self._patience)) as fresh:
                info = await _info(fresh, "replication")
        except FeedError:
            # A Redis that takes no new connections may still serve the one that it has.
            return
        if info[b"master_replid"] == self._replication_id:
            self._through_at_name_check = through
        elif info[b"role"] == b"master" and self.connection and self.connection.is_open:
            self._misdirected_since = self._through_at_name_check
            self.close()

    async def _verify(self, connection: Connection, replication_id: bytes, was_promoted: bool, mend: Mend) -> None:
        tag = self.tag or b""
        marker = await connection.call("GET", self._keys.marker + tag)
        # A user who may not run scripts would be found out only by the first delete.
        await DELETE.run(connection, [self._keys.unset + tag], ())
        written_under, _, through = (marker or b":").partition(b":")
        if written_under == replication_id:
            if await mend(self, self._misdirected_since) or self._misdirected_since is None:
                return
        elif marker:
            lock = self._keys.mending % replication_id + tag
            if not await connection.call("SET", lock, 1, "NX", "EX", _MENDING_SECONDS):
                raise RedisDown("another process is bringing Redis up to date")
            try:
                if self.is_behind_a_name and was_promoted:
                    self.is_taking_over = True
                    await asyncio.sleep(_TAKEOVER_SECONDS)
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
    try:
        return dict(re.findall(rb"(\w+):(\S+)", await connection.call("INFO", *sections)))
    except RedisRefused as error:
        if str(error).startswith("NOAUTH"):
            raise RedisRefused(f"{error} Give it in HOMEFEED_REDIS_URL, as redis://:PASSWORD@HOST") from None
        raise
