"""Brings what has arrived in the incoming topic to the activity topic, with each event once."""

from feed_storage.activity.kafka.brokers import Outgoing
from feed_storage.activity.kafka.faults import Faults
from feed_storage.activity.kafka.members import KafkaMember, decoded
from feed_storage.activity.kafka.relaying import change_of
from feed_storage.activity.kafka.topics import ACTIVITY, INCOMING, Topics
from feed_storage.records.log_records import encode_record
from feed_storage.store.cql.repeats import Incoming, Repeats

DEDUPLICATION = "deduplication"
_RECORDS_AT_ONCE = 2000


class Deduplicator(KafkaMember):
    def __init__(self, topics: Topics, faults: Faults, repeats: Repeats) -> None:
        super().__init__(topics, faults, INCOMING, DEDUPLICATION)
        self._repeats = repeats

    async def step(self) -> bool:
        """True if there may be more to do at once."""
        async with self._joined() as reader:
            if not (fetched := await self._fetch(reader, _RECORDS_AT_ONCE)):
                return False
            partitions, incoming = [], []
            for some in fetched:
                batch, keys = (
                    await decoded(some, INCOMING, self._faults),
                    dict(zip(some.offsets, some.keys, strict=True)),
                )
                for record, offset in zip(batch.records, batch.offsets, strict=True):
                    partitions.append(some.partition)
                    incoming.append(Incoming(record, offset, change_of(keys[offset])))
            new = zip(partitions, await self._repeats.without_repeats(incoming), strict=True)
            messages = [Outgoing(partition, encode_record(record)) for partition, record in new if record]
            await reader.forward(ACTIVITY, messages, {some.partition: some.end for some in fetched})
        return sum(len(some.offsets) for some in fetched) > _RECORDS_AT_ONCE // 2
