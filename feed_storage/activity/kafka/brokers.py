"""Makes Kafka's clients, and turns their failures into our errors."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from feed_storage.activity.kafka.group_offsets import LOOKING_UP, GroupOffsets
from feed_storage.activity.kafka_url import KafkaUrl
from feed_storage.errors import Invalid, Unavailable
from feed_storage.records.clock import SECOND

Client = TypeVar("Client")
Key = TypeVar("Key")

PRODUCING = {
    "enable.idempotence": True,
    "acks": "all",
    "compression.type": "lz4",
    # No limit: every sender waits for its messages before it sends more.
    "queue.buffering.max.messages": 0,
}
# A client can go on waiting for a broker that has died until it next refreshes its list of brokers, which by default is
# every five minutes. The admin client does, and so does a producer that has looked up a group's coordinator.
REFRESHING = {"topic.metadata.refresh.interval.ms": 10 * SECOND}
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.005, 0.05


class Outgoing(NamedTuple):
    partition: int
    value: bytes
    key: bytes | None = None


class Brokers:
    """Connects in the background, so that a process starts while Kafka is down."""

    def __init__(self, url: KafkaUrl) -> None:
        self.url = url
        # What the admin client last said of its connections. A request that times out doesn't say why.
        self._complaints: list[str] = []
        self.admin = self.client(AdminClient, REFRESHING | {"error_cb": _noting_in(self._complaints)})
        self._producer: Producer | None = None
        self._groups: dict[str, GroupOffsets] = {}

    def client(self, kind: Callable[[dict[str, Any]], Client], settings: Mapping[str, Any]) -> Client:
        try:
            return kind(_connecting(self.url) | dict(settings))
        except KafkaException as error:
            raise Invalid(f"setting kafka_url: {error.args[0].str()}") from None

    @contextmanager
    def our_errors(self) -> Iterator[None]:
        try:
            yield
        except (KafkaException, TimeoutError) as error:
            self._complaints.clear()
            self.admin.poll(0)
            cause = error.args[0].str() if isinstance(error, KafkaException) else "no answer in time"
            raise Unavailable(f"can't use Kafka at {self.url}: {'; '.join([cause, *self._complaints])}") from error

    async def answers(
        self, request: Callable[..., Mapping[Key, Future[Any]]], *what: Any, **how: Any
    ) -> dict[Key, Any]:
        """Sends a request of the admin client. An item that failed has its `KafkaException` for an answer."""
        futures = request(*what, request_timeout=self.url.timeout, **how)
        answers = await asyncio.gather(*map(asyncio.wrap_future, futures.values()), return_exceptions=True)
        return dict(zip(futures, answers, strict=True))

    async def ask(self, request: Callable[..., Mapping[Key, Future[Any]]], *what: Any, **how: Any) -> dict[Key, Any]:
        """`answers`, but any failure is raised."""
        answers = await self.answers(request, *what, **how)
        self.raise_any(answers.values())
        return answers

    def raise_any(self, answers: Iterable[object]) -> None:
        with self.our_errors():
            for answer in answers:
                if isinstance(answer, BaseException):
                    raise answer

    async def committed(self, group_id: str, partitions: list[TopicPartition]) -> list[TopicPartition]:
        if group_id not in self._groups:
            self._groups[group_id] = GroupOffsets(self.client(Consumer, LOOKING_UP | {"group.id": group_id}))
        with self.our_errors():
            return await self._groups[group_id].committed(partitions, self.url.timeout)

    async def send(self, topic: str, messages: Iterable[Outgoing]) -> None:
        """Returns when Kafka has them all. After a failure it may have any of them."""
        if self._producer is None:
            self._producer = self.client(Producer, PRODUCING | {"message.timeout.ms": int(self.url.timeout * SECOND)})
        producer, sent, pause = self._producer, 0, _FIRST_POLL_SECONDS
        reports: list[KafkaError | None] = []

        def report(error: KafkaError | None, _: Message) -> None:
            reports.append(error)

        with self.our_errors():
            try:
                for partition, value, key in messages:
                    producer.produce(topic, value, key, partition, report)
                    sent += 1
                # Polling runs `report` on the event loop, and needs no thread that a frozen Kafka could hold.
                while len(reports) < sent:
                    await asyncio.sleep(pause)
                    producer.poll(0)
                    pause = min(2 * pause, _LONGEST_POLL_SECONDS)
                if error := next(filter(None, reports), None):
                    raise KafkaException(error)
            except KafkaException:
                # Some failures leave a producer unusable.
                self._producer = None
                raise

    def close(self) -> None:
        self._producer = None
        while self._groups:
            self._groups.popitem()[1].close()
        self.admin.__exit__(None, None, None)


def _noting_in(complaints: list[str]) -> Callable[[KafkaError], None]:
    def note(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            complaints[:] = [error.str()]

    return note


def _connecting(url: KafkaUrl) -> dict[str, Any]:
    protocol = "ssl" if url.tls else "plaintext"
    settings: dict[str, Any] = {
        "bootstrap.servers": url.brokers,
        "client.id": "homefeed",
        "security.protocol": f"sasl_{protocol}" if url.user else protocol,
        # The client's own log would go straight to stderr. What matters in it reaches ours as an error.
        "log_level": 0,
        # Fatal errors are logged at any level. This holds them in a queue, which nothing reads.
        "log.queue": True,
        # Without this, a new client often waits half a second before it connects to the broker that it needs.
        "enable.sparse.connections": False,
        "reconnect.backoff.max.ms": SECOND,
        "retry.backoff.ms": 20,
        "socket.keepalive.enable": True,
    }
    if url.tls:
        files = {
            "ssl.ca.location": url.ca or "probe",
            "ssl.certificate.location": url.cert,
            "ssl.key.location": url.key,
        }
        settings |= {name: file for name, file in files.items() if file}
    if url.user:
        settings |= {"sasl.mechanism": url.sasl.upper(), "sasl.username": url.user, "sasl.password": url.password}
    return settings
