"""Made-up records, and ways to read them back."""

import struct

from feed_storage.activity.contract import GROUPS
from feed_storage.records.activity import Activity, activity_key
from feed_storage.records.impressions import Impressions, pack_int, short_key
from tests.waiting import eventually

TIME = 1_700_000_000_000


def event(actor, post, action="click", time=TIME):
    return Activity(activity_key(actor, post, action), time, actor, action, post, post + 1, post + 2)


def page(actor, posts, time=TIME, with_ids=False):
    """With IDs, an impression is known by its post."""
    shown = b"".join(struct.pack("<4q", post, post + 1, post + 2, 0) for post in posts)
    short_keys = b"".join(short_key(activity_key(post)) for post in posts) if with_ids else b""
    return Impressions(activity_key(actor, *posts), actor, shown, pack_int(time) * len(posts), "", short_keys)


def records_of(batches):
    return [record for batch in batches for record in batch.records]


async def read_at_least(count, *consumers, limit=100):
    batches = []

    async def has_enough():
        for consumer in consumers:
            batches.extend(await consumer.read(limit))
        return len(records_of(batches)) >= count

    await eventually(has_enough)
    return batches


async def whole(log):
    """Every batch of a log that has not been trimmed."""
    await log.settle()
    return [batch async for batch in log.read_range(await log.committed("a-new-group"), await log.ends())]


def ends_of(batches):
    return {batch.partition: batch.end for batch in batches}


async def pass_and_trim(log):
    for group in GROUPS:
        consumer = log.consumer(group)
        await consumer.read(1)
        await consumer.commit(await log.ends())
        await consumer.close()
    while await log.trim():
        pass
