"""Sends messages and commits a consumer's offsets, both or neither.

The producer has a thread apart from the consumer's, because it can hang. If the broker that coordinates the group dies,
`send_offsets_to_transaction` may wait for it past any timeout: https://github.com/confluentinc/librdkafka/issues/5511.
The consumer must then be free to leave its group, or its heartbeats would hold its partitions for five minutes.
"""

from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from uuid import uuid4

from confluent_kafka import KafkaException, Producer, TopicPartition

from feed_storage.activity.kafka.brokers import PRODUCING, REFRESHING, Brokers, Outgoing
from feed_storage.activity.kafka.own_thread import OwnThread
from feed_storage.records.clock import SECOND


class Transactions:
    def __init__(self, brokers: Brokers) -> None:
        self._brokers, self._url = brokers, brokers.url
        self._thread = OwnThread("kafka transactions")
        # Only the thread changes it, since dropping a producer blocks too.
        self._producer: Producer | None = None

    async def commit(self, topic: str, messages: list[Outgoing], offsets: list[TopicPartition], member: object) -> None:
        """After a `TimeoutError` the transaction may yet be committed, unless `member` leaves its group."""
        if self._producer is None:
            await self._thread.call(self._connect, self._url.timeout + self._url.failover)
        # Kafka aborts a transaction that takes longer.
        await self._thread.call(partial(self._commit, topic, messages, offsets, member), self._url.failover)

    def close(self) -> Future[None]:
        return self._thread.end_with(self._disconnect)

    def _connect(self) -> None:
        settings = {
            "transactional.id": f"{self._url.prefix}.{uuid4()}",
            "transaction.timeout.ms": int(self._url.failover * SECOND),
        }
        producer: Producer = self._brokers.client(Producer, PRODUCING | REFRESHING | settings)
        producer.init_transactions(self._url.timeout)
        self._producer = producer

    def _commit(self, topic: str, messages: list[Outgoing], offsets: list[TopicPartition], member: object) -> None:
        # It is kept only if the transaction ends cleanly.
        producer, self._producer = self._producer, None
        assert producer is not None
        timeout = min(self._url.timeout, self._url.failover)
        producer.begin_transaction()
        try:
            for partition, value, key in messages:
                producer.produce(topic, value, key, partition)
            producer.send_offsets_to_transaction(offsets, member, timeout)
            producer.commit_transaction(timeout)
        except KafkaException:
            # Otherwise readers would wait until the transaction times out.
            with suppress(KafkaException):
                producer.abort_transaction(timeout)
            raise
        self._producer = producer

    def _disconnect(self) -> None:
        self._producer = None
