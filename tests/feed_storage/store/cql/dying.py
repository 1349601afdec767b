"""A writer that dies between two requests."""

from contextlib import contextmanager, suppress
from itertools import count

from feed_storage.errors import Unavailable


@contextmanager
def dying(store, after):
    """The store's requests reach the real server, until this many that write have. Yields whether it died."""
    send, writes, died = store.database._send, count(1), []

    async def send_while_alive(statement, start=None):
        is_read = (
            getattr(statement, "prepared_statement", None) and "SELECT" in statement.prepared_statement.query_string
        )
        if died or (not is_read and next(writes) > after):
            died.append(True)
            raise Unavailable("died")
        return await send(statement, start)

    store.database._send = send_while_alive
    try:
        with suppress(Unavailable):
            yield died
    finally:
        store.database._send = send
