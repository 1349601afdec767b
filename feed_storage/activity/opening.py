"""Chooses the log that goes with a store."""

from feed_storage.activity.contract import ActivityLog
from feed_storage.activity.over_history import LogOverHistory
from feed_storage.activity.sqlite import SqliteLog
from feed_storage.records.clock import Clock, system_clock
from feed_storage.store.contract import Store
from feed_storage.store.sqlite import SqliteStore


def open_log(store: Store, clock: Clock = system_clock) -> ActivityLog:
    if isinstance(store, SqliteStore):
        return SqliteLog(store.database, clock)
    return LogOverHistory(store)
