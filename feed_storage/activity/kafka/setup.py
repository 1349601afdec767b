"""Creates a store's topics, and makes them its own."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import TypeVar

from confluent_kafka import KafkaError
from confluent_kafka.admin import NewTopic
from msgspec import msgpack

from feed_storage.activity.contract import FEATURES
from feed_storage.activity.kafka.brokers import Brokers, Outgoing
from feed_storage.activity.kafka.topics import (
    ACTIVITY,
    CLAIM,
    GENERATIONS,
    INCOMING,
    REGISTER,
    ROWS,
    TOPICS,
    UNREADABLE,
    Described,
    OwnTopics,
    Topics,
    WrongTopics,
    as_own_topics,
    describe,
    is_error,
    name_of,
)
from feed_storage.errors import Conflict, Invalid, NotAllowed, Unavailable
from feed_storage.records.clock import DAY, HOUR
from feed_storage.store.cql.database import Database
from feed_storage.store.cql.registers import Register

T = TypeVar("T")

PARTITIONS = 32
_PARTITIONED = (INCOMING, ACTIVITY, ROWS)
_MOST_REPLICAS = 3
_SETTINGS = {
    "cleanup.policy": "delete",
    # Together under the 7 days for which Kafka keeps an idle group's offsets, and the store an event's key.
    "retention.ms": str(6 * DAY),
    "segment.ms": str(12 * HOUR),
    "retention.bytes": "-1",
    # So that retention depends on no server's clock.
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": str(2**21),
    "unclean.leader.election.enable": "false",
}
_POLL_SECONDS = 0.02


async def replicas_for(brokers: Brokers, wanted: int | None) -> int:
    """How many copies new topics get. Raises `Unavailable` if Kafka can't be reached."""
    with brokers.our_errors():
        nodes = len((await asyncio.to_thread(brokers.admin.list_topics, timeout=brokers.url.timeout)).brokers)
    if wanted and wanted > nodes:
        raise Invalid(f"--kafka-replicas: Kafka has only {nodes} of the {wanted} brokers needed")
    return wanted or min(nodes, _MOST_REPLICAS)


async def set_up_topics(
    brokers: Brokers,
    database: Database,
    replicas: int,
    partitions: int | None = None,
    *,
    had_history: bool = False,
    replace: bool = False,
) -> Topics:
    """Gives the store topics if it has none. With `replace`, so it does if its own are not at the URL."""
    register = Register(database, REGISTER)
    version, stored = await register.read()
    own = as_own_topics(stored)
    if own and partitions not in (None, own.partitions):
        raise Invalid(f"--partitions: this store has {own.partitions}, and only a restore into a new one changes that")
    if own and replace and await _are_there(brokers, own):
        replace = False
    if not own or replace:
        generation = own.generation + 1 if own else int(had_history)
        if generation == GENERATIONS:
            raise NotAllowed("this store's topics have been replaced too often: restore a backup into a new store")
        own = await _create(brokers, replicas, own.partitions if own else partitions, generation)
        if not await register.swap(version, msgpack.encode(own)):
            raise Conflict("another `homefeed store setup` is running: run this one again when it has finished")
    topics = Topics(brokers, own)
    if (await topics.ends(INCOMING))[0] == topics.base:
        await brokers.send(topics.name(INCOMING), [Outgoing(0, b"", CLAIM)])
    # A new cluster takes a moment over its first group, which would fail the command that follows this one.
    await _patiently(brokers, partial(topics.committed, ACTIVITY, FEATURES))
    return topics


async def _are_there(brokers: Brokers, own: OwnTopics) -> bool:
    try:
        await Topics(brokers, own).check()
    except (NotAllowed, WrongTopics):
        return False
    return True


async def _create(brokers: Brokers, replicas: int, partitions: int | None, generation: int) -> OwnTopics:
    """Also takes topics that exist and are empty, as an operator or an interrupted run leaves them."""
    prefix, found = brokers.url.prefix, await describe(brokers)
    partitions = partitions or (found[INCOMING].partitions if INCOMING in found else PARTITIONS)
    settings = _SETTINGS | {"min.insync.replicas": str(replicas // 2 + 1)}
    if missing := [topic for topic in TOPICS if topic not in found]:
        new = [
            NewTopic(name_of(prefix, topic), 1 if topic == UNREADABLE else partitions, replicas, config=settings)
            for topic in missing
        ]
        answers = await brokers.answers(brokers.admin.create_topics, new)
        brokers.raise_any(each for each in answers.values() if not is_error(each, KafkaError.TOPIC_ALREADY_EXISTS))
    found = await _patiently(brokers, partial(_describe_all, brokers))
    if any(found[topic].partitions != partitions for topic in _PARTITIONED):
        names = ", ".join(name_of(prefix, topic) for topic in _PARTITIONED)
        raise NotAllowed(
            f"the topics {names} must each have {partitions} partitions: delete them, or use another prefix"
        )
    own = OwnTopics(prefix, partitions, {topic: each.id for topic, each in found.items()}, generation)
    topics = Topics(brokers, own)
    for topic in _PARTITIONED:
        if max((await _patiently(brokers, partial(topics.ends, topic))).values()) > topics.base:
            raise NotAllowed(
                f"the topic {topics.name(topic)} has been used, perhaps by another store:"
                " end HOMEFEED_KAFKA_URL's path with another prefix, or delete the topics"
            )
    return own


async def _describe_all(brokers: Brokers) -> dict[str, Described]:
    if len(found := await describe(brokers)) < len(TOPICS):
        raise Unavailable(f"Kafka at {brokers.url} doesn't list the topics that it has created")
    return found


async def _patiently(brokers: Brokers, request: Callable[[], Awaitable[T]]) -> T:
    """It takes a moment until every broker knows a new topic, and leads its share of the partitions."""
    deadline = monotonic() + brokers.url.timeout
    while True:
        try:
            return await request()
        except Unavailable:
            if monotonic() > deadline:
                raise
        await asyncio.sleep(_POLL_SECONDS)
