"""A real Kafka for the tests: one broker for the whole run, or the one at HOMEFEED_TEST_KAFKA_URL.

The prefix in that URL only begins those of the tests, which make topics of their own, and delete them.
"""

import asyncio
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest
from confluent_kafka import Producer

from feed_storage.activity.kafka.brokers import Brokers
from feed_storage.activity.kafka.setup import set_up_topics
from feed_storage.activity.kafka.topics import TOPICS, name_of
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.store.cql.database import Database
from tests.certificates import self_signed
from tests.java_servers import fetched_script, once_for_the_run, start_server
from tests.ports import free_port
from tests.waiting import PATIENCE

PARTITIONS = 2
USER, PASSWORD = "feeds", "secret/@word"
# The shortest failover that a broker allows by default.
OPTIONS = "timeout=30&failover=6"


@pytest.fixture(scope="session")
def own_kafka(tmp_path_factory):
    """What `start_kafka` returned for the run's broker."""
    return json.loads(once_for_the_run(tmp_path_factory, "kafka", lambda *run: json.dumps(start_kafka(*run))))


@pytest.fixture(scope="session")
def kafka_server(request):
    """A URL of the server. Its topics don't exist."""
    return os.environ.get("HOMEFEED_TEST_KAFKA_URL") or request.getfixturevalue("own_kafka")["url"]


@contextmanager
def new_prefix(server):
    """A URL whose prefix is free on the server, and is free again afterwards."""
    url = re.sub(r"/([\w.-]+)(?=\?|$)", rf"/\1-{uuid4().hex[:8]}", server, count=1)
    try:
        yield url
    finally:
        delete_topics(url)


def delete_topics(url):
    with closing(Brokers(parse_kafka_url(url))) as brokers:
        wait(brokers.admin.delete_topics([name_of(brokers.url.prefix, topic) for topic in TOPICS]).values())


@contextmanager
def with_topics(keyspace, server, partitions=PARTITIONS):
    """Gives a keyspace that is set up new topics. Yields the settings that name both."""

    async def set_up(url):
        with closing(Brokers(parse_kafka_url(url))) as brokers:
            await set_up_topics(brokers, Database(keyspace.session, PATIENCE), replicas=1, partitions=partitions)

    keyspace.session.set_keyspace(keyspace.name)
    with new_prefix(server) as url:
        # The caller may have an event loop running.
        with ThreadPoolExecutor() as thread:
            thread.submit(asyncio.run, set_up(url)).result()
        yield {"store_url": keyspace.url, "kafka_url": url}


def start_kafka(run, owner, java_options=""):
    """Besides its `url`, the broker has a `secure_port`, with TLS by the authority `ca` and a login as `USER`."""
    (folder := run / "kafka").mkdir()
    ca, key = self_signed(folder, "broker", "IP:127.0.0.1")
    (folder / "keys.pem").write_text(key.read_text() + ca.read_text())
    # First, since it can take longer than the ports stay free.
    fetched_script("kafka")
    port, controller_port, secure_port = free_port(), free_port(), free_port()
    listeners = {"PLAINTEXT": port, "CONTROLLER": controller_port, "SASL_SSL": secure_port}
    login = "listener.name.sasl_ssl.{}.sasl.jaas.config=org.apache.kafka.common.security.{} required {};"
    settings = [
        f"listeners={','.join(f'{name}://127.0.0.1:{number}' for name, number in listeners.items())}",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder / 'keys.pem'}",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
        login.format("plain", "plain.PlainLoginModule", f'user_{USER}="{PASSWORD}"'),
        login.format("scram-sha-512", "scram.ScramLoginModule", ""),
    ]
    (folder / "extra.properties").write_text("\n".join(settings) + "\n")
    start_server("kafka", run, owner, java_options, (port, controller_port))
    _create_transaction_log(f"127.0.0.1:{port}")
    return {"url": f"kafka://127.0.0.1:{port}/test?{OPTIONS}", "secure_port": secure_port, "ca": str(ca)}


def _create_transaction_log(address):
    """A new broker makes it for its first transaction, which takes seconds."""
    Producer({"bootstrap.servers": address, "log_level": 0, "transactional.id": "first"}).init_transactions(
        5 * PATIENCE
    )
