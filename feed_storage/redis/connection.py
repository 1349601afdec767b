"""One connection to Redis that every task of a process shares.

redis-py's asyncio client takes a pooled connection and a timer for each command. This sends commands as
they come and matches replies in order, at a fraction of the CPU, and a caller that gives up breaks nothing.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import hiredis

from feed_storage.errors import Unavailable

Argument = bytes | str | int
Address = tuple[str, int]
# Told of tracked keys that have changed, or with None that any may have.
OnChange = Callable[[list[bytes] | None], None]
_INCOMPLETE = object()


class RedisDown(Unavailable):
    """Redis can't be reached, doesn't answer, or can't take the command now."""


class RedisRefused(RedisDown):
    """Redis answered with an error."""


class Connection(asyncio.Protocol):
    def __init__(self, patience: float) -> None:
        self.host = ""
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._reader = hiredis.Reader(replyError=RedisRefused, notEnoughData=_INCOMPLETE)
        # Where each reply is to go.
        self._waiting: deque[asyncio.Future[Any] | list[Any]] = deque()
        self._unsent = b""
        self._on_change: OnChange = lambda keys: None
        self._transport: asyncio.Transport | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._heard = 0.0

    @classmethod
    async def open(cls, url: str, patience: float, member: Address | None = None) -> "Connection":
        """The connection closes itself when Redis owes it a reply and is silent for `patience` seconds.

        `member` is a node of the URL's cluster, to be reached with the URL's password and TLS.
        """
        loop, connection = asyncio.get_running_loop(), cls(patience)
        # Not redis-py's parser: importing that loads the OpenTelemetry SDK into every command.
        address = urlsplit(url)
        is_local, options = address.scheme == "unix", dict(parse_qsl(address.query))
        try:
            async with asyncio.timeout(max(patience, 1)):
                if is_local:
                    await loop.create_unix_connection(lambda: connection, unquote(address.path))
                else:
                    host, port = member or (address.hostname or "localhost", address.port or 6379)
                    connection.host = host
                    await loop.create_connection(lambda: connection, host, port, ssl=url.startswith("rediss:") or None)
            if password := unquote(address.password or "") or options.get("password"):
                await connection.call("AUTH", unquote(address.username or "default"), password)
            if (database := options.get("db", "" if is_local else address.path.strip("/"))) not in ("", "0"):
                await connection.call("SELECT", database)
        except (OSError, RedisDown) as error:
            connection.close()
            raise RedisDown(f"can't connect to Redis: {str(error) or 'timed out'}") from error
        except asyncio.CancelledError:
            connection.close()
            raise
        return connection

    async def track(self, on_change: OnChange) -> None:
        """From now on, a read that comes after `CLIENT CACHING YES` has its keys tracked."""
        self._on_change = on_change
        await self.call("HELLO", 3)
        await self.call("CLIENT", "TRACKING", "ON", "OPTIN")

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    def call(self, *command: Argument) -> asyncio.Future[Any]:
        self._send(hiredis.pack_command(command))  # type: ignore[arg-type]
        reply = self._loop.create_future()
        self._waiting.append(reply)
        return reply

    def tell(self, *command: Argument) -> None:
        """Drops the reply, even a refusal. It shares its write with a call that follows at once."""
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._send(hiredis.pack_command(command), now=False)  # type: ignore[arg-type]
        self._waiting.append([])

    async def call_all(self, commands: Sequence[tuple[Argument, ...]]) -> list[Any]:
        """Nothing is sent between them. A refusal is returned among the replies, not raised."""
        replies: list[Any] = []
        self._send(b"".join(map(hiredis.pack_command, commands)), now=False)  # type: ignore[arg-type]
        self._waiting.extend([replies] * len(commands))
        await self.call("PING")
        return replies

    def close(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard = self._loop.time()
        self._reader.feed(data)
        while (value := self._reader.gets()) is not _INCOMPLETE:
            if type(value) is hiredis.PushNotification:
                self._on_change(value[1])
            elif isinstance(reply := self._waiting.popleft(), list):
                reply.append(value)
            elif reply.cancelled():
                pass
            elif isinstance(value, RedisRefused):
                reply.set_exception(value)
            else:
                reply.set_result(value)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._on_change(None)
        if self._watchdog:
            self._watchdog.cancel()
        while self._waiting:
            if not (isinstance(reply := self._waiting.popleft(), list) or reply.cancelled()):
                reply.set_exception(RedisDown("Redis is unreachable"))

    def _send(self, packed: bytes, *, now: bool = True) -> None:
        if self._transport is None or self._transport.is_closing():
            raise RedisDown("Redis is unreachable")
        self._unsent += packed
        if now:
            self._flush()
        if not self._waiting:
            self._heard = self._loop.time()
            self._watchdog = self._watchdog or self._loop.call_later(self._patience, self._watch)

    def _flush(self) -> None:
        packed, self._unsent = self._unsent, b""
        if packed and self._transport and not self._transport.is_closing():
            self._transport.write(packed)

    def _watch(self, suspect: bool = False) -> None:
        self._watchdog = None
        if not self._waiting:
            return
        left = self._heard + self._patience - self._loop.time()
        if left > 0:
            self._watchdog = self._loop.call_later(left, self._watch)
        elif suspect:
            self.close()
        else:
            # The silence may be this process's own stall: let the loop read the socket once more.
            self._watchdog = self._loop.call_later(0.005, self._watch, True)
