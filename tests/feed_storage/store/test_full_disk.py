"""SQLite on a disk that takes no more. A limit on file size stands in for it, in a process of its own."""

import subprocess
import sys

PROGRAM = """
import asyncio, resource, sys
from pathlib import Path
from feed_storage.store.sqlite import SqliteStore

async def main():
    store, old = SqliteStore(Path(sys.argv[1])), bytes(300_000)
    names = [f"document-{number}" for number in range(20)]
    for name in names:
        await store.documents.swap(name, None, old)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    writes = (store.documents.swap(name, old, b"new") for name in names)
    print(*{type(outcome).__name__ for outcome in await asyncio.gather(*writes, return_exceptions=True)})
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    unchanged = {await store.documents.get(name) == old for name in names}
    print(*unchanged, await store.documents.swap(names[0], old, b"new"))
    store.close()

asyncio.run(main())
"""


def test_writes_fail_as_unavailable_change_nothing_and_work_again_afterwards(tmp_path):
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == ["Unavailable", "True True"], done.stderr
