"""Redis as the rest of homefeed uses it: commands, scripts, and whether its contents can be believed."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from hashlib import sha1
from importlib.resources import files
from typing import Any

from feed_storage.redis.connection import Argument, Connection, RedisDown, RedisRefused
from feed_storage.redis.keys import Keys


class Script:
    """A Lua file that lies in a package."""

    def __init__(self, package: str | None, name: str) -> None:
        self._package, self._name = str(package), name

    @cached_property
    def source(self) -> bytes:
        return files(self._package).joinpath(self._name).read_bytes()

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
        # Changes whenever Redis has lost what it held.
        self.incarnation = b""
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
        """Connects if need be, and notices a flush. A new connection first deletes the `stale_keys`."""
        if self._trusted and self._trusted.is_open:
            await self._mark(self._trusted)
            return
        doubts = self._doubts
        connection = await Connection.open(self._url, self._patience)
        try:
            info = await connection.call("INFO", "replication")
            [self._replication_id] = re.findall(rb"master_replid:(\w+)", info)
            marker = await connection.call("GET", self.keys.marker)
            if not (marker or b"").startswith(self._replication_id):
                await self._empty(connection)
            await self._mark(connection)
            if stale_keys and (keys := await stale_keys()):
                await connection.call("UNLINK", *keys)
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

    async def _mark(self, connection: Connection) -> None:
        while not (marker := await connection.call("GET", self.keys.marker)):
            await connection.call("SET", self.keys.marker, self._replication_id + secrets.token_bytes(8), "NX")
        self.incarnation = marker

    async def _empty(self, connection: Connection) -> None:
        cursor = None
        while cursor != b"0":
            cursor, keys = await connection.call("SCAN", cursor or 0, "MATCH", self.keys.prefix + b"*", "COUNT", 1000)
            if keys:
                await connection.call("UNLINK", *keys)
        # Another process may have marked it meanwhile, and must learn that its keys are gone.
        await connection.call("UNLINK", self.keys.marker)
