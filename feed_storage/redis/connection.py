"""One connection to Redis that every task of a process shares.

redis-py's asyncio client takes a pooled connection and a timer for each command. This sends all the commands of
one turn of the event loop in one write and matches replies in order, at a fraction of the CPU, and a caller that gives
up breaks nothing.
"""

import asyncio
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import hiredis

from feed_storage.errors import Unavailable
from feed_storage.redis.url import RedisUrl, parse_url

Argument = bytes | str | int
Address = tuple[str, int]
# Told of tracked keys that have changed, or with None that any may have.
OnChange = Callable[[list[bytes] | None], None]
_INCOMPLETE = object()
# Refusals which show that the node has become a replica. Only a new connection can lead to its successor.
_DEMOTED = ("READONLY", "MASTERDOWN")
_UNKNOWN_CERTIFICATE = "; if a private authority signed it, add ?ssl_ca_certs=FILE to HOMEFEED_REDIS_URL"


class RedisDown(Unavailable):
    """Redis can't be reached, doesn't answer, or can't take the command now."""


class RedisRefused(RedisDown):
    """Redis answered with an error."""


class _Pipeline(NamedTuple):
    count_of_commands: int
    replies: list[Any]
    on_replies: Callable[[list[Any]], None]


class Connection(asyncio.Protocol):
    def __init__(self, patience: float) -> None:
        self.host = ""
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._reader = hiredis.Reader(replyError=RedisRefused, notEnoughData=_INCOMPLETE)
        # Where each reply is to go.
        self._waiting: deque[asyncio.Future[Any] | _Pipeline | None] = deque()
        # Commands that wait for another to be sent with.
        self._queued: list[tuple[bytes, _Pipeline]] = []
        self._unsent: list[bytes] = []
        self._on_change: OnChange = lambda keys: None
        self._transport: asyncio.Transport | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._heard = 0.0
        self._loss = "Redis is unreachable"

    @classmethod
    async def open(cls, url: str, patience: float, member: Address | None = None) -> "Connection":
        """The connection closes itself when Redis owes it a reply and is silent for `patience` seconds.

        `member` is a node of the URL's cluster, to be reached with the URL's password and TLS.
        """
        parsed, connection = parse_url(url), cls(patience)
        try:
            async with asyncio.timeout(max(patience, 1)):
                await connection._dial(parsed, member)
            if parsed.password:
                await connection.call("AUTH", parsed.user, parsed.password)
            if parsed.database != "0":
                await connection.call("SELECT", parsed.database)
        except (OSError, RedisDown) as error:
            connection.close()
            advice = _UNKNOWN_CERTIFICATE if isinstance(error, ssl.SSLCertVerificationError) else ""
            raise RedisDown(f"can't connect to Redis: {str(error) or 'timed out'}{advice}") from error
        except asyncio.CancelledError:
            connection.close()
            raise
        return connection

    async def _dial(self, url: RedisUrl, member: Address | None) -> None:
        if url.socket_path:
            await self._loop.create_unix_connection(lambda: self, url.socket_path)
            return
        self.host, port = member or (url.host, url.port)
        try:
            await self._loop.create_connection(lambda: self, self.host, port, ssl=url.tls)
        except ssl.SSLCertVerificationError:
            if self.host == url.host:
                raise
            # A cluster lists its nodes by address, and they often share one certificate for the cluster's name.
            await self._loop.create_connection(lambda: self, self.host, port, ssl=url.tls, server_hostname=url.host)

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
        """Drops the reply, even a refusal."""
        self._send(hiredis.pack_command(command))  # type: ignore[arg-type]
        self._waiting.append(None)

    def queue(self, commands: Sequence[tuple[Argument, ...]], on_replies: Callable[[list[Any]], None]) -> None:
        """They are sent just before the next call, with nothing between them. A refusal is among the replies."""
        packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
        self._queued.append((packed, _Pipeline(len(commands), [], on_replies)))

    def close(self, cause: str = "") -> None:
        self._loss = cause or self._loss
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self.is_open:
            return
        self._heard = self._loop.time()
        self._reader.feed(data)
        while (value := self._reader.gets()) is not _INCOMPLETE:
            if type(value) is hiredis.PushNotification:
                self._on_change(value[1])
            elif type(value) is RedisRefused and (not self._waiting or str(value).startswith(_DEMOTED)):
                # The replies behind it are dropped, since a replica's may be out of date.
                self.close(f"Redis refused: {value}")
                return
            elif isinstance(reply := self._waiting.popleft(), _Pipeline):
                reply.replies.append(value)
                if len(reply.replies) == reply.count_of_commands:
                    reply.on_replies(reply.replies)
            elif reply is None or reply.cancelled():
                pass
            elif isinstance(value, RedisRefused):
                reply.set_exception(value)
            else:
                reply.set_result(value)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        if exc:
            self._loss = f"Redis is unreachable: {exc}"
        self._on_change(None)
        if self._watchdog:
            self._watchdog.cancel()
        while self._waiting:
            if isinstance(reply := self._waiting.popleft(), asyncio.Future) and not reply.cancelled():
                reply.set_exception(RedisDown(self._loss))

    def _send(self, packed: bytes) -> None:
        if self._transport is None or self._transport.is_closing():
            raise RedisDown(self._loss)
        if not self._unsent:
            self._loop.call_soon(self._flush, not self._waiting)
        for commands, pipeline in self._queued:
            self._unsent.append(commands)
            self._waiting.extend([pipeline] * pipeline.count_of_commands)
        self._queued.clear()
        self._unsent.append(packed)

    def _flush(self, was_idle: bool) -> None:
        packed, self._unsent = b"".join(self._unsent), []
        if self._transport and not self._transport.is_closing():
            self._transport.write(packed)
            if was_idle:
                self._heard = self._loop.time()
                self._watchdog = self._watchdog or self._loop.call_later(self._patience, self._watch)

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
