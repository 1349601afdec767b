"""Chooses the log that goes with a store."""

from feed_storage.activity.contract import ActivityLog
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.activity.sqlite import SqliteLog
from feed_storage.errors import Invalid
from feed_storage.records.clock import Clock, system_clock
from feed_storage.store.contract import Store
from feed_storage.store.sqlite import SqliteStore


def open_log(store: Store, clock: Clock = system_clock, kafka_url: str | None = None) -> ActivityLog:
    if isinstance(store, SqliteStore):
        if kafka_url:
            raise Invalid("setting kafka_url: a SQLite store holds its own log. Unset this, or set HOMEFEED_STORE_URL")
        return SqliteLog(store.database, clock)
    # The clients take a while to import.
    from feed_storage.activity.kafka.log import open_kafka_log
    from feed_storage.store.cql import CqlStore

    assert isinstance(store, CqlStore)
    return open_kafka_log(store, parse_kafka_url(kafka_url))
