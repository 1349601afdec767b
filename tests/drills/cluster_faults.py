"""The faults of Cassandra's nodes, Kafka's brokers and the workers that read from them."""

import asyncio
import signal
from time import monotonic

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from feed_storage.errors import Unavailable
from feed_storage.records.clock import SECOND, system_clock
from feed_storage.records.ids import id_at
from tests.drills.activity import until_caught_up
from tests.drills.clusters import NODES, hosts_of
from tests.drills.faults import OUTAGE_SECONDS, failed_writes, frozen, reads_kept_answering, take_away
from tests.waiting import PATIENCE, eventually

# Every 10 s, a node replays the batches that were cut short over 5 s ago.
_REPLAY_SECONDS = 18


async def cassandra_node_killed(drill):
    """It comes back without a delete and blocks. Then the next node is killed, so that every read needs the first."""
    nodes = drill.deployment.cassandra
    first, began = drill.traffic.random.randrange(NODES), system_clock()
    for node in (nodes[first], nodes[first - 1]):
        node.kill()
        await drill.recover()
        recovered = monotonic()
        await take_away(drill)
        await asyncio.to_thread(node.start)
        await drill.until_healthy()
    await asyncio.sleep(max(recovered + _REPLAY_SECONDS - monotonic(), 0))
    await _find_late_writes(drill, began)
    failed = failed_writes(drill)
    drill.also(f"writes that failed: {failed or 0}", failed.keys() <= {"UNAVAILABLE"})


async def kafka_leader_killed(drill):
    """The broker that leads the first partition of the activity."""
    brokers = drill.deployment.kafka
    admin = AdminClient({"bootstrap.servers": hosts_of(brokers), "log_level": 0})

    def leaders_port():
        cluster = admin.list_topics(timeout=5)
        leader = cluster.brokers.get(cluster.topics["drills.activity"].partitions[0].leader)
        return leader and leader.port

    def is_in_step():
        topics = admin.list_topics(timeout=5).topics.values()
        return all(len(each.isrs) == NODES for topic in topics for each in topic.partitions.values())

    await _asked_until(is_in_step)
    port = await _asked_until(leaders_port)
    leader = next(broker for broker in brokers if broker.address[1] == port)
    leader.kill()
    killed = monotonic()
    await take_away(drill)
    await _asked_until(lambda: leaders_port() not in (None, port))
    await _recover_folding(drill, killed)
    await asyncio.to_thread(leader.start)
    await _asked_until(is_in_step)
    _nothing_failed(drill)


async def kafka_frozen(drill, seconds=OUTAGE_SECONDS):
    """Posts must go on reaching feeds, and deletes taking effect, with no broker answering."""
    with frozen(*drill.deployment.kafka):
        await asyncio.gather(take_away(drill), asyncio.sleep(seconds))
    await _recover_folding(drill, monotonic())
    _nothing_failed(drill)


async def workers_rebalanced(drill):
    """One is killed, then one is added, then one is stopped, each just after a burst of events."""
    deployment, traffic = drill.deployment, drill.traffic
    first, second = traffic.random.sample(deployment.workers, 2)

    async def after_a_burst(change, *arguments):
        await asyncio.gather(*map(traffic.record_events, traffic.viewers * 2))
        await asyncio.to_thread(change, *arguments)

    await after_a_burst(first.stop, signal.SIGKILL)
    killed = monotonic()
    await after_a_burst(first.start)
    await _recover_folding(drill, killed)
    await after_a_burst(second.stop, signal.SIGTERM)
    await after_a_burst(second.start)
    _nothing_failed(drill)


async def _find_late_writes(drill, since):
    """A write that timed out may have landed behind the queues' marks. The store would look there in three minutes."""
    async with drill.deployment.open_core() as core:
        for queue in (core.store.outbox.changes, core.store.arrivals.queue):
            await queue.added(id_at(since - 10 * SECOND))
        now = id_at(system_clock())

        async def are_delivered():
            return not (await core.store.outbox.pending(1) < now).any()

        await eventually(are_delivered, Unavailable, every=0.5, patience=3 * PATIENCE)


async def _asked_until(ask_kafka):
    return await eventually(lambda: asyncio.to_thread(ask_kafka), KafkaException, every=0.5, patience=3 * PATIENCE)


async def _recover_folding(drill, since):
    """Recovery includes folding every event that has been acknowledged."""
    async with drill.deployment.open_core() as core:
        began = monotonic()
        await until_caught_up(core)
        drill.outcome.waits["the features are behind"] += monotonic() - began
    await drill.recover(since)


def _nothing_failed(drill):
    failed = failed_writes(drill)
    drill.also(f"writes that failed: {failed or 0}", not failed)
    reads_kept_answering(drill)
