"""Opens the source of truth that the settings name."""

from feed_server.app.settings import Settings
from feed_storage.errors import Invalid
from feed_storage.records.clock import Clock, system_clock
from feed_storage.truth.contract import Store
from feed_storage.truth.opening import open_at


def open_store(settings: Settings, clock: Clock = system_clock) -> Store:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"setting data_dir: can't use {settings.data_dir}: {error.strerror}") from error
    return open_at(settings.data_dir, settings.store_url, clock)
