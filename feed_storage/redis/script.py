"""Lua scripts, and running one over a connection."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha1
from importlib.resources import files
from typing import Any

from feed_storage.redis.connection import Argument, Connection, RedisRefused


class Script:
    """Lua files that lie in a package, run one after the other."""

    def __init__(self, package: str | None, *names: str) -> None:
        self._files = [(str(__package__), "any_slot.lua"), *((str(package), name) for name in names)]

    @cached_property
    def source(self) -> bytes:
        return b"".join(files(package).joinpath(name).read_bytes() for package, name in self._files)

    @cached_property
    def digest(self) -> str:
        return sha1(self.source, usedforsecurity=False).hexdigest()

    async def run(
        self, connection: Connection, keys: Sequence[bytes], arguments: Sequence[Argument], *, any_slot: bool = False
    ) -> Any:
        given = _given(keys, arguments, any_slot)
        try:
            return await connection.call("EVALSHA", self.digest, *given)
        except RedisRefused as error:
            if not str(error).startswith("NOSCRIPT"):
                raise
            return await connection.call("EVAL", self.source, *given)

    def tell(
        self, connection: Connection, keys: Sequence[bytes], arguments: Sequence[Argument], *, any_slot: bool = False
    ) -> None:
        """It sends the source, since nobody would hear that Redis lacks it."""
        connection.tell("EVAL", self.source, *_given(keys, arguments, any_slot))


def _given(keys: Sequence[bytes], arguments: Sequence[Argument], any_slot: bool) -> tuple[Argument, ...]:
    return (0, len(keys), *keys, *arguments) if any_slot else (len(keys), *keys, *arguments)
