"""A temporary database for what a backup or a restore must remember, since there may be billions of posts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import apsw

from feed_storage.errors import Unavailable


@contextmanager
def scratch() -> Iterator[apsw.Connection]:
    try:
        # SQLite keeps a database without a name in a temporary file, which ends with the process.
        with closing(apsw.Connection("")) as db:
            db.execute("BEGIN")
            yield db
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        raise Unavailable(f"can't write a temporary file ({error}): set TMPDIR to a folder with room") from error
