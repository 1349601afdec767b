"""A real PostgreSQL of the test's own, which listens on a Unix socket alone."""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests.waiting import PATIENCE, wait_until

# Debian and Homebrew keep the server's programs off the PATH.
_FOLDERS = ("usr/lib/postgresql/*/bin", "opt/homebrew/opt/postgresql*/bin", "usr/local/opt/postgresql*/bin")


def programs():
    """The folder that has `initdb`, `postgres` and `psql`."""
    found = [path for folder in _FOLDERS for path in Path("/").glob(f"{folder}/initdb")]
    initdb = max(found, default=None) or shutil.which("initdb")
    assert initdb, "PostgreSQL is missing; `make test` installs it"
    return Path(initdb).resolve().parent


@contextmanager
def running_postgres():
    """Yields the URL of an empty database."""
    # Not under pytest's folder, which only its owner may enter, and whose path can be too long for a socket.
    with TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        options = {"cwd": folder}
        if os.getuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        initdb = [
            programs() / "initdb",
            "data",
            "--username=app",
            "--auth=trust",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        # A zone other than UTC, so that dumps have offsets to read.
        settings = ["--listen_addresses=", "--fsync=off", "--timezone=Asia/Kolkata"]
        server = subprocess.Popen([programs() / "postgres", "-D", "data", "-k", folder, *settings], **options)
        try:
            url = f"postgresql://app@/postgres?host={folder}"
            wait_until(lambda: psycopg.connect(url), ignoring=psycopg.OperationalError).close()
            yield url
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(PATIENCE)
