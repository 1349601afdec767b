"""Looks up the offsets that a group has committed, without joining it.

The admin client has a call for this, which crashes the process if a broker answers that it is not the group's
coordinator, as one does in a new cluster or after a failover: https://github.com/confluentinc/librdkafka/issues/5040.
"""

from concurrent.futures import wait
from time import monotonic

from confluent_kafka import Consumer, KafkaException, TopicPartition

from feed_storage.activity.kafka.own_thread import OwnThread

# So that a lookup doesn't wait for open transactions.
LOOKING_UP = {"isolation.level": "read_uncommitted", "enable.auto.commit": False}
_SHORTEST_SECONDS, _CLOSING_SECONDS = 0.001, 1


class GroupOffsets:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._thread = consumer, OwnThread("kafka offsets")

    async def committed(self, partitions: list[TopicPartition], timeout: float) -> list[TopicPartition]:
        """The timeout includes the wait behind other lookups."""
        deadline = monotonic() + timeout
        found = await self._thread.call(
            lambda: self._consumer.committed(partitions, max(deadline - monotonic(), _SHORTEST_SECONDS)), timeout
        )
        raise_errors_of(found)
        return found

    def close(self) -> None:
        wait([self._thread.end_with(self._consumer.close)], _CLOSING_SECONDS)


def raise_errors_of(partitions: list[TopicPartition]) -> None:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
