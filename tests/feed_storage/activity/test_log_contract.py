"""What every activity log must do."""

import asyncio

import pytest
from msgspec.structs import replace

from feed_storage.activity.contract import FEATURES, GROUPS, Trimmed
from feed_storage.records.log_records import encode_record
from tests.feed_storage.activity.records import TIME, ends_of, event, page, read_at_least, records_of, whole
from tests.waiting import eventually


def impressions_of(batches):
    return sorted((row["actor"], row["post"]) for batch in batches for row in batch.impressions)


async def test_a_batch_offers_impressions_as_columns_and_other_events_as_they_were_sent(deployment, log):
    sent = [page(7, [10, 20]), event(7, 10), event(7, 30, "impression", TIME + 1)]
    await deployment.store.actions.record(sent, None)
    batches = await whole(log)
    assert records_of(batches) == sent
    assert [row for batch in batches for row in batch.actions] == [sent[1]]
    assert [row for batch in batches for row in batch.impressions.tolist()] == [
        (TIME, 7, 10, 11, 12, 0),
        (TIME, 7, 20, 21, 22, 0),
        (TIME + 1, 7, 30, 31, 32, 0),
    ]
    [last] = [batch for batch in batches if sent[2] in batch.records]
    assert list(last.since(last.offsets[-1]).records) == sent[2:]


async def test_a_repeated_page_is_dropped_and_its_posts_are_seen(deployment, log):
    first, second = page(7, [1, 2]), page(7, [3])
    await asyncio.gather(log.append([first, first]), deployment.open_log().append([first]))
    await log.settle()
    await log.append([first, second])
    assert records_of(await whole(log)) == [first, second]
    assert set((await deployment.store.actions.seen(7, 9)).tolist()) == {1, 2, 3}


async def test_an_impression_with_an_id_counts_once_however_its_repeats_are_grouped(deployment, log):
    record = deployment.store.actions.record
    await record([page(7, [1, 2, 2], with_ids=True), page(8, [1], with_ids=True)], None)
    await asyncio.gather(*(record([page(7, posts, with_ids=True)], None) for posts in ([2, 3], [3, 1, 4], [1])))
    assert impressions_of(await whole(log)) == [(7, 1), (7, 2), (7, 3), (7, 4), (8, 1)]


async def test_each_actors_records_are_in_one_partition_in_order(log):
    sent = [page(actor, [post]) for post in range(1, 9) for actor in range(1, 13)]
    for start in range(0, len(sent), 30):
        await log.append(sent[start : start + 30])
    await log.settle()
    batches = await read_at_least(len(sent), log.consumer(FEATURES), limit=7)
    assert max(len(batch.records) for batch in batches) <= 7
    for actor in range(1, 13):
        assert [each for each in records_of(batches) if each.actor == actor] == sent[actor - 1 :: 12]
        assert len({batch.partition for batch in batches for each in batch.records if each.actor == actor}) == 1

    def placed(batches):
        return {(b.partition, at): each for b in batches for at, each in zip(b.offsets, b.records, strict=True)}

    assert placed(batches) == placed(await whole(log))


async def test_a_group_resumes_from_what_it_committed_and_other_groups_are_not_affected(deployment, log):
    early, late = [page(actor, [1]) for actor in range(1, 6)], [page(actor, [2]) for actor in range(1, 6)]
    crashing = deployment.open_log().consumer(FEATURES)
    await log.append(early)
    await log.settle()
    await crashing.commit(ends_of(await read_at_least(5, crashing)))
    await log.append(late)
    await log.settle()
    await read_at_least(5, crashing)
    await crashing.close()
    assert (await log.lags())[FEATURES].records >= 5
    assert set(records_of(await read_at_least(5, log.consumer(FEATURES)))) == set(late)
    assert set(records_of(await read_at_least(10, log.consumer("another")))) == {*early, *late}


async def test_two_members_share_the_partitions_and_one_takes_over_from_the_other(deployment, log):
    members, partitions = [deployment.open_log().consumer(FEATURES) for _ in range(2)], sorted(await log.ends())

    async def have_shared():
        for member in members:
            assert not records_of(await member.read(1))
        held = [member.partitions for member in members]
        return sorted([*held[0], *held[1]]) == partitions and sum(map(bool, held)) == min(2, len(partitions))

    await eventually(have_shared)
    sent = {page(actor, [1]) for actor in range(1, 21)}
    await log.append(list(sent))
    await log.settle()
    read = records_of(await read_at_least(20, *members))
    assert len(read) == 20 and set(read) == sent

    leaving, staying = members if members[0].partitions else reversed(members)
    before, left = await log.committed(FEATURES), set(leaving.partitions)
    await staying.commit({partition: end for partition, end in (await log.ends()).items() if partition in left})
    assert await log.committed(FEATURES) == before
    await leaving.close()
    uncommitted, again = set(records_of(batch for batch in await whole(log) if batch.partition in left)), set()

    async def has_taken_over():
        again.update(records_of(await staying.read(100)))
        return uncommitted <= again and sorted(staying.partitions) == partitions

    await eventually(has_taken_over)


async def test_only_what_every_group_has_passed_is_trimmed_and_it_stays_known(log):
    old, new = page(7, [1]), page(7, [2])
    first = await log.committed(FEATURES)
    await log.append([old])
    await log.settle()
    for group in GROUPS:
        await log.trim()
        assert records_of([batch async for batch in log.read_range(first, await log.ends())]) == [old]
        consumer = log.consumer(group)
        await consumer.commit(ends_of(await read_at_least(1, consumer)))
    await log.append([old, new])
    await log.settle()
    ends = await log.ends()
    while await log.trim():
        pass
    with pytest.raises(Trimmed):
        [batch async for batch in log.read_range(first, ends)]
    assert records_of([batch async for batch in log.read_range(await log.starts(), ends)]) == [new]
    assert records_of(await read_at_least(1, log.consumer("late"))) == [new]
    await consumer.seek(first)
    assert records_of(await read_at_least(1, consumer)) == [new]


async def test_an_unreadable_record_is_set_aside_once_and_stops_nothing(deployment, log):
    before, after = page(7, [1]), page(7, [2])
    spoiled = [b"", b"\xff not a record", encode_record(after)[:-9], encode_record(replace(event(7, 1), post=2**63))]
    await log.append([before])
    for encoded in spoiled:
        await deployment.write_raw(7, encoded)
    await log.append([after])
    await log.settle()
    for group in GROUPS:
        assert records_of(await read_at_least(2, log.consumer(group), limit=2)) == [before, after]
    assert await log.set_aside() == len(spoiled)
