"""Has release 0.1.0 write a small generated community, and keeps what it stored in the folder `0.1.0`.

Run it with the Python of a checkout of that release, whose code and test helpers it imports:

    CHECKOUT/.venv/bin/python tests/releases/write_0_1_0.py CHECKOUT cql://127.0.0.1:9042/test

The clock is set back, since no ID may lie in the future of a machine that runs the tests.
"""

import asyncio
import json
import lzma
import os
import runpy
import signal
import sys
import tarfile
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.request import Request, urlopen

HERE = Path(__file__).resolve().parent
OUT = HERE / "0.1.0"
sys.path.insert(0, sys.argv[1])

from feed_storage.truth.cql.outbox import CqlOutbox  # noqa: E402
from feed_storage.truth.imports import HistoryBatch  # noqa: E402
from feed_storage.truth.opening import open_at  # noqa: E402

import homefeed  # noqa: E402
from feed_storage.records.changes import Change, Stale  # noqa: E402
from feed_storage.records.ids import IMPORT_GENERATORS, id_at  # noqa: E402
from feed_storage.records.posts import Audience, Post  # noqa: E402
from tests.cassandra import new_keyspace  # noqa: E402
from tests.pictures import photo  # noqa: E402
from tests.ranker.made import preferring  # noqa: E402
from tests.serving import Server  # noqa: E402
from tests.waiting import wait_until  # noqa: E402

answers_of = runpy.run_path(str(HERE / "answers.py"))["answers_of"]

JUNE_2025 = 1_750_000_000
SET_BACK_SECONDS = int(time.time()) - JUNE_2025
SETTING_BACK = f"import time; real = time.time_ns; time.time_ns = lambda: real() - {SET_BACK_SECONDS} * 10**9"
FILES = {
    "follows.csv": "follower_id,followee_id\nfan,diarist\nfriend,diarist\ndiarist,friend\nfan,author\nfriend,author\n",
    "posts.csv": """post_id,author_id,created_at,text,audience
for-all,diarist,2025-06-01T10:00:00Z,imported for all,public
for-followers,diarist,2025-06-02T10:00:00Z,imported for followers,followers
for-friends,diarist,2025-06-03T10:00:00Z,imported for friends,friends
was-for-followers,diarist,2025-06-04T10:00:00Z,widened from followers,followers
was-for-friends,diarist,2025-06-05T10:00:00Z,widened from friends,friends
only-for-friends,recluse,2025-06-06T10:00:00Z,a recluse's only post,friends
open,author,2025-06-07T10:00:00Z,imported by an open author,public
""",
    "events.csv": "viewer_id,post_id,action,created_at\nfan,for-all,like,2025-06-08T10:00:00Z\n",
    "trial.toml": """name = "trial"
[variants.control]
percent = 50
[variants.spread]
percent = 50
author_spread = 1
""",
}


def upload(client, account):
    picture = photo((30, 40))
    created = client.create_upload(account, "image/jpeg", len(picture))
    urlopen(Request(created.upload_url, picture, {"Content-Type": "image/jpeg"}, method="PUT")).close()
    return created.upload.upload_id


def post_picture(client, account, name, is_late=False):
    upload_id = upload(client, account)
    if not is_late:
        client.finish_upload(account, upload_id)
    client.create_post(account, name, external_id=name, media=[homefeed.NewMedia(upload_id=upload_id)])
    if is_late:
        client.finish_upload(account, upload_id)
    return upload_id


def prepare(server, folder):
    """Returns an API key, and one that was revoked."""
    server.run("store", "setup")
    server.run("import", *(f"--{name}={folder / name}.csv" for name in ("follows", "posts", "events")))
    (folder / "like.txt").write_text(preferring(1))
    server.run("model", "add", "mine", f"--head=like={folder / 'like.txt'}")
    server.run("model", "promote", "mine")
    server.run("experiment", "apply", folder / "trial.toml")
    scopes = [f"--scope={scope}" for scope in ("read", "write", "admin")]
    keys = [server.report("key", "create", name, *scopes)["key"] for name in ("backend", "leaked")]
    server.run("key", "revoke", "leaked")
    return keys


def write_with_a_worker(client):
    client.update_account("author", display_name="Authör")
    client.update_account("club", kind=homefeed.ACCOUNT_KIND_GROUP, protected=True)
    for follower, followee in [("author", "club"), ("member", "club"), ("fan", "erased"), ("fan", "waiting")]:
        client.follow(follower, followee)
    client.block("author", "blocked")
    client.mute("friend", "member")
    client.create_post("author", "héllo #first", external_id="hello", attributes='{"km": 5}')
    client.create_post("author", "for followers, by a call", audience=homefeed.AUDIENCE_FOLLOWERS)
    client.create_post("author", "in the club", place_id="club")
    client.create_post("friend", "a reply", reply_to="hello")
    client.create_post("friend", repost_of="hello")
    client.create_post("author", "taken down", external_id="down")
    client.take_down_post("down")
    client.create_post("waiting", "words of an account that waits to be erased")
    client.record_event("fan", "hello", homefeed.ACTION_LIKE)
    for name in ("was-for-followers", "was-for-friends"):
        client.update_post("diarist", name, audience=homefeed.AUDIENCE_PUBLIC)
    uploads = {name: post_picture(client, "author", name) for name in ("picture", "deleted picture")}
    post_picture(client, "erased", "words of an erased account")
    for viewer in ("fan", "friend", "waiting"):
        list(client.feed(viewer))
    erasure = client.delete_account("erased")
    wait_until(lambda: client.get_erasure(erasure).finished)
    return uploads, erasure


def write_without_a_worker(client):
    for number in range(3):
        client.create_post("author", f"unfinished in the club {number}", place_id="club")
    client.create_post("author", "a dead letter", external_id="dead letter")
    client.delete_post("author", "deleted picture")
    uploads = {"unbound picture": post_picture(client, "author", "unbound picture")}
    uploads["late picture"] = post_picture(client, "author", "late picture", is_late=True)
    return uploads, client.delete_account("waiting")


async def leave_more_unfinished(server):
    """A dead letter, and a batch of an import whose writer died between committing it and applying it."""
    with closing(open_at(server.data_dir, server.settings.get("store_url"))) as store:
        await store.outbox.bury((await store.posts.by_external_id(["dead letter"]))["dead letter"], "generated")
        author = (await store.accounts.intern(["stashed"]))["stashed"]
        post = Post(id_at(JUNE_2025 * 1000, IMPORT_GENERATORS.start), author, "stashed", Audience.FOLLOWERS, "stashed")
        change = Change(id_at(time.time_ns() // 10**6, 900), Stale(timelines=[author]))
        with patch.object(CqlOutbox, "_apply", side_effect=InterruptedError), suppress(InterruptedError):
            await store.imports.add_history(HistoryBatch(added=[post], narrowed=[post.id]), change)


def dump(keyspace):
    """For each table, each row's key, and its cells with their write timestamps and TTLs. Values are CQL's JSON."""
    tables = {}
    for name, table in sorted(keyspace.session.cluster.metadata.keyspaces[keyspace.name].tables.items()):
        key = [column.name for column in table.primary_key]
        cells = [column for column in table.columns if column not in key]
        selected = [f"toJson({column})" for column in key]
        selected += [f"toJson({cell}), maxwritetime({cell}), ttl({cell})" for cell in cells]
        tables[name] = []
        for row in keyspace.execute(f"SELECT {', '.join(selected)} FROM {name}"):
            found = zip(cells, *(row[len(key) + part :: 3] for part in range(3)), strict=True)
            # A set has a TTL for each member, and none of ours expires.
            kept = {
                cell: [value, set_back(written), ttl if isinstance(ttl, int) else 0]
                for cell, value, written, ttl in found
                if written is not None
            }
            tables[name].append({"key": dict(zip(key, row, strict=False)), "cells": kept})
    return tables


def set_back(written):
    """Most write timestamps are counters, but some come from the CQL server's own clock."""
    return written - SET_BACK_SECONDS * 10**6 if abs(written / 10**6 - time.time()) < 3600 else written


def write(kind, folder, keyspace=None):
    server = Server(folder / kind, **({"store_url": keyspace.url} if keyspace else {}))
    try:
        key, revoked = prepare(server, folder)
        uploads, erased = write_with_a_worker(server.start(api_key=key).client)
        server.stop()
        server.arguments = ("--role", "server")
        unfinished, waiting = write_without_a_worker(server.start().client)
        if not keyspace:
            asyncio.run(leave_more_unfinished(server))
            (OUT / "homefeed.backup").unlink(missing_ok=True)
            server.run("backup", OUT / "homefeed.backup")
        server.stop(signal.SIGKILL)
        if keyspace:
            asyncio.run(leave_more_unfinished(server))
            (OUT / "cql-cells.json.xz").write_bytes(lzma.compress(json.dumps(dump(keyspace), indent=0).encode()))
        with tarfile.open(OUT / f"{kind}-data.tar.xz", "w:xz") as archive:
            for path in sorted(server.data_dir.rglob("*")):
                name = path.relative_to(server.data_dir)
                if path.is_file() and name.suffix not in (".log", ".lock") and name.parts[0] != "feast":
                    with path.open("rb") as file:
                        entry = tarfile.TarInfo(str(name))
                        entry.size, entry.mtime = path.stat().st_size, JUNE_2025
                        archive.addfile(entry, file)

        # What the release itself answers, once it has finished what was left.
        server.arguments = ()
        client = server.start().client
        server.run("dead-letters", "retry")
        wait_until(lambda: client.get_erasure(waiting).finished)
        facts = {"key": key, "revoked_key": revoked, "erased": erased, "waiting": waiting}
        facts |= {"uploads": uploads | unfinished, "answers": answers_of(client)}
        (OUT / f"{kind}.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n")
    finally:
        server.stop()


def main():
    OUT.mkdir(exist_ok=True)
    (OUT / "posts.csv").write_text(FILES["posts.csv"])
    with tempfile.TemporaryDirectory() as scratch, new_keyspace(sys.argv[2]) as keyspace:
        folder = Path(scratch)
        for name, content in (FILES | {"sitecustomize.py": SETTING_BACK}).items():
            (folder / name).write_text(content)
        os.environ["PYTHONPATH"] = scratch
        runpy.run_path(str(folder / "sitecustomize.py"), run_name="clock")
        write("sqlite", folder)
        write("cql", folder, keyspace)


main()
