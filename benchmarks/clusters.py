"""A CQL store and its topics in Kafka, for the benchmarks that need them."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from benchmarks.lab import Lab
from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url

_JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=4 -Xms1536m -Xmx1536m -Xmn96m -XX:MaxTenuringThreshold=1 -XX:+AlwaysPreTouch"
    " -XX:MetaspaceSize=256m -Dcassandra.approximate_time_precision_ms=20"
)
_PR_SET_TIMERSLACK, _SLACK_NANOSECONDS = 29, 500_000


@contextmanager
def store_and_topics(lab: Lab, partitions: int = 2) -> Iterator[dict[str, str]]:
    """On a Kafka that ends when this process does, and without `--cql` on such a Cassandra."""
    cassandra, kafka, java = (import_module(f"tests.{name}") for name in ("cassandra", "kafka", "java_servers"))
    if not (server := lab.cql):
        with _coarse_timers():
            port = java.start_server("cassandra", lab.folder(), os.getpid(), _JAVA_OPTIONS)
        server = f"cql://127.0.0.1:{port}/bench?timeout=30"
    brokers = os.environ.get("HOMEFEED_TEST_KAFKA_URL") or kafka.start_kafka(lab.folder(), os.getpid())["url"]
    with cassandra.new_keyspace(server) as keyspace:
        set_up(parse_url(keyspace.url))
        with kafka.with_topics(keyspace, brokers, partitions) as settings:
            yield settings


@contextmanager
def _coarse_timers() -> Iterator[None]:
    """For processes started meanwhile. Cassandra's idle threads poll by sleeping for microseconds, on our cores."""

    def set_slack(nanoseconds: int) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(nanoseconds), 0, 0, 0)

    set_slack(_SLACK_NANOSECONDS)
    try:
        yield
    finally:
        set_slack(0)
