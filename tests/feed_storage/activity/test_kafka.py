"""What only Kafka's log can suffer: crashes between two systems, replaced workers, outages, and the wrong topics."""

import socket
import threading
from contextlib import closing
from itertools import count

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from msgspec.structs import replace

from feed_storage.activity.contract import ARCHIVE, FEATURES, GROUPS
from feed_storage.activity.kafka import reading, transactions
from feed_storage.activity.kafka.brokers import Brokers
from feed_storage.activity.kafka.deduplicating import DEDUPLICATION
from feed_storage.activity.kafka.reading import Reader
from feed_storage.activity.kafka.setup import set_up_topics
from feed_storage.activity.kafka.topics import ACTIVITY, UNREADABLE, WrongTopics
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.activity.opening import open_log
from feed_storage.errors import Invalid, NotAllowed, Unavailable
from feed_storage.records.activity import SEEN_POSTS, activity_key
from feed_storage.store.cql.repeats import Incoming
from feed_storage.tasks import Tasks
from tests.feed_storage.activity.records import TIME, ends_of, event, page, read_at_least, records_of, whole
from tests.feed_storage.store.cql.dying import dying
from tests.in_process import replaced
from tests.kafka import delete_topics, new_prefix
from tests.waiting import eventually


@pytest.fixture
def deployment(on_kafka):
    return on_kafka


def reaction(actor, action, time, attempt=0):
    return replace(event(actor, 5, action, TIME + time), key=activity_key(actor, action, time, attempt))


def racing(actor):
    """What writers that raced may send, each with its change, and whether the log should have it."""
    like = reaction(actor, "like", 1)
    return [
        (like, 1, True),
        (like, 1, False),
        (reaction(actor, "like", 1, attempt=1), 2, False),
        (reaction(actor, "unlike", 3), 4, True),
        (reaction(actor, "like", 2), 3, False),
        (reaction(actor, "like", 4), 5, True),
        (reaction(actor, "unhide", 6), 7, False),
        (reaction(actor, "hide", 5), 6, False),
        (reaction(actor, "hide", 7), 8, True),
        (page(actor, [1, 2]), 0, True),
        (page(actor, [1, 2], TIME + 9), 0, False),
    ]


async def test_the_same_records_are_kept_wherever_a_worker_died_and_however_they_are_read_again(deployment):
    store, rival = deployment.store, deployment.open_store()
    for step in count():
        sent = racing(actor := step + 1)
        incoming = [Incoming(record, offset, change) for offset, (record, change, _) in enumerate(sent)]
        with dying(store, step) as died:
            await store.repeats.without_repeats(incoming[:7])
        decided = [
            *await rival.repeats.without_repeats(incoming[:3]),
            *await rival.repeats.without_repeats(incoming[3:]),
        ]
        assert decided == [record if is_kept else None for record, _, is_kept in sent]

        # A worker that has been replaced goes on with what it had read, and disturbs nothing.
        assert await store.repeats.without_repeats(incoming[:4]) == decided[:4]
        later = [
            Incoming(reaction(actor, action, 9), 20 + at, 9) for at, action in enumerate(("like", "hide", "unlike"))
        ]
        assert await rival.repeats.without_repeats(later) == [None, None, later[2].record]
        assert (await store.actions.seen(actor, 9)).tolist() == [1, 2]
        if not died:
            break
    assert step > 1


async def test_what_a_failed_transaction_sent_is_never_read(deployment, log):
    sent = [page(actor, [1]) for actor in range(1, 9)]
    await log.append(sent)
    failures = [1, 2]

    class FailingAfterSending(Producer):
        def commit_transaction(self, timeout):
            self.flush()
            if failures and failures.pop():
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            super().commit_transaction(timeout)

    with replaced(transactions, "Producer", FailingAfterSending):
        batches = await eventually(lambda: whole(log), ignoring=Unavailable)
    assert not failures
    assert sorted(records_of(batches), key=lambda record: record.actor) == sent


async def test_a_transaction_that_hangs_is_given_up_and_cannot_commit_later(log):
    await log.append([page(7, [1])])
    await log.settle()
    splitter, may_go_on, refusals = log.rows.splitter(), threading.Event(), []

    class Hanging(Producer):
        """As the real one does when the broker that coordinates its group has died."""

        def send_offsets_to_transaction(self, *arguments):
            may_go_on.wait()
            try:
                super().send_offsets_to_transaction(*arguments)
            except KafkaException as error:
                refusals.append(error.args[0].code())
                raise

    offsets = ends_of(await read_at_least(1, splitter))
    try:
        with replaced(transactions, "Producer", Hanging), pytest.raises(Unavailable, match="no answer in time"):
            await splitter.forward([], offsets)
        await splitter.forward([(0, b"again")], ends_of(await read_at_least(1, splitter)))
    finally:
        may_go_on.set()
    [refusal] = await eventually(lambda: refusals)
    assert refusal in (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.ILLEGAL_GENERATION)


async def test_a_splitter_that_has_lost_a_partition_forwards_nothing(deployment, log):
    await log.append([page(actor, [1]) for actor in range(1, 9)])
    await log.settle()
    first, second, rows = log.rows.splitter(), deployment.open_log().rows.splitter(), log.rows.consumer()
    stale = ends_of(await read_at_least(8, first))

    async def have_shared():
        await first.read(9), await second.read(9)
        return len(first.partitions) == len(second.partitions) == 1

    await eventually(have_shared)
    with pytest.raises(Unavailable):
        await first.forward([(0, b"stale")], stale)
    offsets = ends_of(await read_at_least(4, first))
    await first.forward([(0, b"one"), (0, bytes(900_000))], offsets)
    values = []

    async def has_read_all():
        batches = await rows.read(9)
        values.extend(value for batch in batches for value in batch.values)
        await rows.commit(ends_of(batches))
        return await log.rows.committed() == await log.rows.ends()

    await eventually(has_read_all)
    assert values == [b"one", bytes(900_000)]
    assert offsets.items() <= (await log.committed(FEATURES)).items()


async def test_a_splitter_that_hung_until_it_was_replaced_forwards_nothing(deployment, log, monkeypatch):
    await log.append([page(actor, [1]) for actor in range(1, 9)])
    await log.settle()
    hung, other = log.rows.splitter(), log.rows.splitter()
    with monkeypatch.context() as patch:
        patch.setitem(reading._CONSUMING, "max.poll.interval.ms", int(log._topics.brokers.url.failover * 1000))
        offsets = ends_of(await read_at_least(8, hung))
    await other.forward([(0, b"new")], ends_of(await read_at_least(8, other)))
    with pytest.raises(Unavailable):
        await hung.forward([(1, b"stale")], offsets)
    assert (await log.rows.ends())[1] == 0


async def test_while_kafka_is_frozen_events_wait_in_the_store_and_a_worker_sends_them_later(deployment):
    sent = [event(7, post) for post in range(1, 4)]
    # It takes connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        url = f"kafka://127.0.0.1:{frozen.getsockname()[1]}/{parse_kafka_url(deployment.url).prefix}?timeout=0.2"
        log = open_log(deployment.store, deployment.clock, url)
        for each in sent:
            await deployment.store.actions.record([each], None)
        for use in (log.append([page(7, [9])]), log.lags(), log.consumer(FEATURES).read(1)):
            with pytest.raises(Unavailable, match="can't use Kafka"):
                await use
        deployment.clock.now += 700
        assert await log.unsent_for() == 700
        await log.close()
    assert len(await deployment.store.arrivals.waiting(9)) == 3

    worker, tasks = deployment.open_log(), Tasks()
    worker.start(tasks)
    try:
        assert records_of(await read_at_least(3, worker.consumer(FEATURES))) == sent
    finally:
        await tasks.close()

    async def has_left():
        return not await worker._topics.has_members(DEDUPLICATION)

    await eventually(has_left)


async def test_a_process_sends_its_own_events_without_a_worker(deployment):
    log = deployment.open_log()
    await log._store.actions.record([event(7, 1)], None)

    async def is_sent():
        return not await deployment.store.arrivals.waiting(1)

    await eventually(is_sent)
    assert await log.unsent_for() == 0
    assert records_of(await whole(log)) == [event(7, 1)]


async def test_what_retention_took_before_a_group_read_it_is_counted_once(deployment, log):
    await log.append([page(7, [post]) for post in range(1, 4)])
    [first] = [batch for batch in await whole(log) if batch.records][:1]
    await log.append([last := page(7, [4])])
    await log.settle()
    await log._topics.trim(ACTIVITY, {first.partition: first.offsets[0] + 1})
    assert records_of(await read_at_least(3, log.consumer("late")))[-1] == last
    assert await log.expired() == 0
    for group in (FEATURES, ARCHIVE):
        assert records_of(await read_at_least(3, log.consumer(group)))[-1] == last
        assert await log.expired() == 1


async def test_what_was_trimmed_has_not_expired_when_kafka_forgets_an_idle_group(log):
    await log.append([page(7, [1])])
    await log.settle()
    for consumer in map(log.consumer, GROUPS):
        await consumer.commit(ends_of(await read_at_least(1, consumer)))
        await consumer.close()
    await log.trim()
    brokers, group = log._topics.brokers, log._topics.group_id(FEATURES)
    # Refused until its member has left.
    await eventually(lambda: brokers.ask(brokers.admin.delete_consumer_groups, [group]), ignoring=Unavailable)
    await log.append([last := page(7, [2])])
    await log.settle()
    assert records_of(await read_at_least(1, log.consumer(FEATURES))) == [last]
    assert await log.expired() == 0


async def test_an_unreadable_record_is_copied_to_a_topic_of_its_own(deployment, log):
    await deployment.write_raw(7, b"spoiled")
    await log.settle()
    reader, copies = Reader(log._topics, UNREADABLE, "operator"), []
    reader.assign({0: 0})

    async def read():
        copies.extend(pair for some in await reader.fetch(9) for pair in zip(some.keys, some.values, strict=True))
        return copies

    assert await eventually(read) == [(b"incoming/1/0", b"spoiled")]
    await reader.close()


async def test_a_viewers_seen_posts_stay_bounded_and_keys_expire(deployment, log, cql_keyspace):
    pages = [page(7, range(start, start + 100), TIME + start) for start in range(1, 3 * SEEN_POSTS, 100)]
    await log.append(pages)
    await deployment.store.actions.record([event(7, 1, "click", 1), event(7, 1, "like", 1)], None)
    await log.settle()
    assert (await deployment.store.actions.seen(7, SEEN_POSTS)).tolist() == [
        *range(2 * SEEN_POSTS + 1, 3 * SEEN_POSTS + 1)
    ]
    assert len(cql_keyspace.execute("SELECT time FROM seen")) < len(pages) * 2 / 3
    assert all(seconds for (seconds,) in cql_keyspace.execute("SELECT ttl(first) FROM logged_keys"))
    assert sorted(bool(seconds) for (seconds,) in cql_keyspace.execute("SELECT ttl(logged) FROM activity_keys")) == [
        0,
        1,
    ]


async def test_a_store_refuses_any_topics_but_its_own_until_they_are_replaced(deployment, log, kafka_server):
    store, before, after = deployment.store, page(7, [1]), page(7, [2])

    async def set_up(url, **options):
        with closing(Brokers(parse_kafka_url(url))) as brokers:
            await set_up_topics(brokers, store.database, replicas=1, **options)

    await log.append([before])
    await log.settle()
    old_ends = await log.ends()
    with new_prefix(kafka_server) as other, pytest.raises(NotAllowed, match="this store's topics have the prefix"):
        open_log(store, kafka_url=other)
    with pytest.raises(Invalid, match="--partitions"):
        await set_up(deployment.url, partitions=5)
    await set_up(deployment.url, replace=True)
    assert records_of(await whole(deployment.open_log())) == [before]

    delete_topics(deployment.url)

    async def is_refused():
        try:
            await log._topics.check(afresh=True)
        except WrongTopics:
            return True

    await eventually(is_refused)
    for use in (log.append([after]), log.consumer(FEATURES).read(1), log.ends(), set_up(deployment.url)):
        with pytest.raises(WrongTopics, match=r"is missing.*--replace-topics"):
            await use
    await set_up(deployment.url, replace=True)
    with pytest.raises(WrongTopics, match="is not the one that this store was set up with"):
        await log._topics.check(afresh=True)
    renewed = deployment.open_log()
    await renewed.append([after])
    batches = await whole(renewed)
    assert records_of(batches) == [after]
    assert all(batch.start > old_ends[batch.partition] for batch in batches)


async def test_a_second_store_cannot_take_the_same_topics(deployment, cql_keyspace):
    cql_keyspace.emptied()
    with pytest.raises(NotAllowed, match="run `homefeed store setup`"):
        deployment.open_log()
    with closing(Brokers(parse_kafka_url(deployment.url))) as brokers, pytest.raises(NotAllowed, match="another store"):
        await set_up_topics(brokers, deployment.store.database, replicas=1)
