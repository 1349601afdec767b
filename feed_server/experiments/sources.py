"""Where experiments keep and find things."""

from dataclasses import dataclass

from feed_storage.activity.contract import ActivityLog
from feed_storage.archive.history import HistoryReader
from feed_storage.blobs import Blobs
from feed_storage.records.clock import Clock
from feed_storage.store.contract import Store


@dataclass(frozen=True)
class Sources:
    store: Store
    log: ActivityLog
    history: HistoryReader
    blobs: Blobs
    clock: Clock
