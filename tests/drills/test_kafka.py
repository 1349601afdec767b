"""A short drill on the Cassandra node and the Kafka broker that all tests share."""

import asyncio
import signal
from contextlib import ExitStack

import pytest

from feed_storage.activity.kafka_url import parse_kafka_url
from tests.cassandra import cql_keyspace, cql_server, store_url  # noqa: F401
from tests.drills.cluster_faults import kafka_frozen
from tests.drills.deployment import Deployment
from tests.drills.drill import run
from tests.drills.kafka_proxy import proxy_to
from tests.kafka import kafka_server, own_kafka, with_topics  # noqa: F401
from tests.redis_servers import RedisServer


@pytest.fixture
def deployment(cql_keyspace, store_url, kafka_server, tmp_path):  # noqa: F811
    """One server that ranks by itself, and two workers."""
    with ExitStack() as stack:
        settings = stack.enter_context(with_topics(cql_keyspace, kafka_server))
        host, port = parse_kafka_url(kafka_server).hosts[0]
        proxy = stack.enter_context(proxy_to((host, port)))
        settings["kafka_url"] = settings["kafka_url"].replace(f":{port}/", f":{proxy.server_address[1]}/")
        redis = stack.enter_context(RedisServer(tmp_path / "redis"))
        deployment = stack.enter_context(Deployment(tmp_path, 60, redis, kafka=[proxy], **settings))
        deployment.servers, deployment.ranker = [deployment.new_process("server", "server")], None
        deployment.start()
        yield deployment


async def test_each_event_counts_once_though_kafka_freezes_and_a_worker_is_killed(deployment):
    async def frozen_and_killed(drill):
        await kafka_frozen(drill, seconds=2)
        await asyncio.gather(*map(drill.traffic.record_events, drill.traffic.viewers))
        deployment.workers.pop().stop(signal.SIGKILL)

    outcome = await run(frozen_and_killed, deployment)
    assert outcome.passed and outcome.done["events"] > 50 and deployment.kafka[0].held, outcome
