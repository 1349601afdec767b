"""Where SQLite's reads run: small ones on the event loop, unless they have had to wait."""

import threading
import time
from contextlib import closing

from feed_storage.store.sqlite import database
from feed_storage.store.sqlite.database import Database


async def test_small_reads_leave_the_loop_once_one_has_waited(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BACKING_OFF", 10**6)

    def thread(_):
        return threading.current_thread()

    with closing(Database(tmp_path / "store.sqlite")) as store:
        assert await store.read(thread, touches=1000) is not threading.current_thread()
        assert await store.read(thread, touches=20) is threading.current_thread()
        await store.read(lambda _: time.sleep(0.005), touches=20)
        assert await store.read(thread, touches=20) is not threading.current_thread()
