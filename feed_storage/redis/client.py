"""Redis as the rest of homefeed uses it: commands, scripts, and whether its contents can be believed."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from hashlib import sha1
from importlib.resources import files
from typing import Any

from feed_storage.errors import NotAllowed
from feed_storage.redis.connection import Argument, Connection, RedisDown, RedisRefused
from feed_storage.redis.keys import Keys


class Script:
    """Lua files that lie in a package, run one after the other."""

    def __init__(self, package: str | None, *names: str) -> None:
        self._package, self._names = str(package), names

    @cached_property
    def source(self) -> bytes:
        return b"".join(files(self._package).joinpath(name).read_bytes() for name in self._names)

    @cached_property
    def digest(self) -> str:
        return sha1(self.source, usedforsecurity=False).hexdigest()


class Redis:
    """Every call raises `RedisDown` until `check` has passed, and again from the moment the connection breaks.

    A restart or failover can bring back older data, with deleted posts in it. Both change Redis's
    replication ID, so a marker key holds the ID under which the data was written.
    """

    def __init__(self, url: str, keys: Keys, patience: float) -> None:
        self.keys = keys
        self._url, self._patience = url, patience
        self._trusted: Connection | None = None
        self._replication_id = b""
        self._doubts = 0

    @property
    def is_trusted(self) -> bool:
        return self._trusted is not None and self._trusted.is_open

    def call(self, *command: Argument) -> asyncio.Future[Any]:
        if self._trusted is None:
            raise RedisDown("Redis is unreachable")
        return self._trusted.call(*command)

    async def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return await self.call("MGET", *keys) if keys else []

    async def delete(self, keys: Sequence[bytes]) -> None:
        await self.call("UNLINK", *keys)

    async def run(self, script: Script, keys: Sequence[bytes], *arguments: Argument) -> Any:
        try:
            return await self.call("EVALSHA", script.digest, len(keys), *keys, *arguments)
        except RedisRefused as error:
            if not str(error).startswith("NOSCRIPT"):
                raise
            return await self.call("EVAL", script.source, len(keys), *keys, *arguments)

    async def check(self, stale_keys: Callable[[], Awaitable[Sequence[bytes]]] | None = None) -> None:
        """Connects if need be. A new connection first deletes the `stale_keys`."""
        if self._trusted and self._trusted.is_open:
            # A flush takes the marker, but leaves nothing to distrust.
            await self._trusted.call("SET", self.keys.marker, self._replication_id, "NX")
            return
        doubts = self._doubts
        connection = await Connection.open(self._url, self._patience)
        try:
            self._replication_id = await _identify(connection)
            if await connection.call("GET", self.keys.marker) != self._replication_id:
                await self._empty(connection)
                await connection.call("SET", self.keys.marker, self._replication_id)
            if stale_keys:
                await _delete(connection, await stale_keys())
            if doubts != self._doubts:
                raise RedisDown("Redis missed a change while it was being checked")
        except BaseException:
            connection.close()
            raise
        self._trusted = connection

    def distrust(self) -> None:
        """Redis has missed a change, and is not to be read before the next `check`."""
        self._doubts += 1
        self.close()

    def close(self) -> None:
        if self._trusted:
            self._trusted.close()

    async def _empty(self, connection: Connection) -> None:
        cursor = None
        while cursor != b"0":
            cursor, keys = await connection.call("SCAN", cursor or 0, "MATCH", self.keys.prefix + b"*", "COUNT", 1000)
            await _delete(connection, keys)


async def _delete(connection: Connection, keys: Sequence[bytes]) -> None:
    for start in range(0, len(keys), 1000):
        await connection.call("UNLINK", *keys[start : start + 1000])


async def _identify(connection: Connection) -> bytes:
    info = dict(re.findall(rb"(\w+):(\S+)", await connection.call("INFO")))
    if int(info[b"redis_version"].split(b".")[0]) < 7:
        raise NotAllowed(f"homefeed needs Redis 7 or Valkey, and this is Redis {info[b'redis_version'].decode()}")
    return bytes(info[b"master_replid"])
