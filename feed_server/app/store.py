"""Opens the source of truth that the settings name."""

from feed_server.app.logs import announce
from feed_server.app.settings import Settings
from feed_storage.errors import Invalid, NotFound
from feed_storage.records.clock import Clock, system_clock
from feed_storage.store.contract import Store
from feed_storage.store.opening import open_at
from feed_storage.store.sqlite import FILE_NAME


def open_store(settings: Settings, clock: Clock = system_clock, *, may_begin: bool = False) -> Store:
    """Without `may_begin` it creates nothing: run in the wrong directory, a backup or a block must not seem to work."""
    folder = settings.data_dir.absolute()
    try:
        is_new = not (folder if settings.store_url else folder / FILE_NAME).exists()
        if may_begin:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"setting data_dir: can't use {folder}: {error.strerror}") from error
    if is_new and not may_begin:
        _refuse_missing_data(settings)
    store = open_at(settings.data_dir, settings.store_url, clock)
    if is_new and may_begin:
        announce("began a new data directory" if settings.store_url else "began a new store", path=str(folder))
    return store


def _refuse_missing_data(settings: Settings) -> None:
    folder = settings.data_dir.absolute()
    if not settings.store_url:
        raise NotFound(
            f"there is no store in {folder}: run this where the server runs, or set HOMEFEED_DATA_DIR or"
            " HOMEFEED_STORE_URL as it has them. To begin a store here, run `homefeed serve` or `homefeed import`"
        )
    # Beside a CQL store, the directory still holds whichever of Redis and the files has no URL of its own.
    if not (settings.redis_url and settings.blob_url):
        raise NotFound(
            f"there is no data directory {folder}: run this where the server runs, or set HOMEFEED_DATA_DIR, or both"
            " HOMEFEED_REDIS_URL and HOMEFEED_BLOB_URL, as it has them. To begin one here, run `homefeed store setup`"
        )
