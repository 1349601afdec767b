"""Backups of a system that is in trouble: with unfinished work, large files, a full disk, or a killed command."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import pytest

import homefeed
from feed_server.app.core import open_blobs, open_core
from feed_server.app.settings import Settings
from feed_server.app.upkeep import open_eraser
from feed_server.app.writing import open_writing
from feed_server.community.posts.writing import Draft
from feed_server.workers.erasure import eraser
from feed_storage.blobs import FileBlobs
from feed_storage.errors import Conflict, NotAllowed
from feed_storage.records.clock import system_clock
from feed_storage.store.sqlite import SqliteStore
from feed_tools.backup import file
from feed_tools.backup.restoring import check, restore
from feed_tools.backup.taking import back_up
from tests.archives import sqlite_history
from tests.pictures import photo
from tests.serving import Server
from tests.waiting import PATIENT

SECRET = "words that must not outlast their author"
MIB = 1 << 20
# Runs a command, which kills itself once it has written the first chunk of a picture or video.
KILLED = """
import os, signal
from feed_tools.cli import main
from feed_tools.backup import restoring, taking

def dying(chunks_of):
    async def chunks(*arguments):
        async for chunk in chunks_of(*arguments):
            yield chunk
            if len(chunk) >= 1 << 20:
                os.kill(os.getpid(), signal.SIGKILL)
    return chunks

taking._chunks, restoring._content = dying(taking._chunks), dying(restoring._content)
main()
"""
ON_A_FULL_DISK = """
import resource
from feed_tools.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
main()
"""


def run(program, data_dir, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, env=Server(data_dir).env, capture_output=True, text=True, check=False)


def holders(folder):
    return [path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def new_store(folder):
    folder.mkdir(exist_ok=True)
    return closing(SqliteStore(folder))


@pytest.fixture
async def with_files(tmp_path):
    """A data directory with a small file and a large one, and its backup."""
    blobs = FileBlobs(tmp_path / "data")
    with new_store(blobs.directory) as store:
        await store.accounts.intern(["author"])
        await blobs.put("media/1/a", SECRET.encode())
        await blobs.put("media/1/b", SECRET.encode() * 60_000)
        await back_up(sqlite_history(store, blobs), tmp_path / "backup")
    return blobs.directory, tmp_path / "backup"


def test_work_that_no_worker_had_done_is_done_after_a_restore(own_server, tmp_path):
    def post_picture(name):
        created = client.create_upload("author", "image/jpeg", len(picture := photo((30, 40))))
        urlopen(Request(created.upload_url, picture, method="PUT")).close()
        upload_id = client.finish_upload("author", created.upload.upload_id).upload_id
        client.create_post("author", name, external_id=name, media=[homefeed.NewMedia(upload_id=upload_id)])
        return upload_id

    own_server.arguments = ("--role", "server")
    client = own_server.start().client
    client.update_account("group", kind=homefeed.ACCOUNT_KIND_GROUP)
    client.follow("member", "group")
    posts = [client.create_post("author", "hello", place_id="group").post_id for _ in range(20)]
    client.put_post("put", 1, "author", "hello", place_id="group", create_time=datetime(2024, 1, 1, tzinfo=UTC))
    posts.append(client.get_post("author", "put").post_id)
    kept, deleted = post_picture("kept"), post_picture("deleted")
    client.delete_post("author", "deleted")
    own_server.stop(signal.SIGKILL)
    assert own_server.report("backup", tmp_path / "backup")["posts"] == 23

    restored = Server(tmp_path / "restored")
    assert "The backup has no API keys" in restored.run("restore", tmp_path / "backup").stdout
    with restored:
        feed = restored.client.feed("member", order=homefeed.FEED_ORDER_CHRONOLOGICAL, exclude_recommendations=True)
        assert sorted(item.post.post_id for item in feed) == sorted(posts)
        assert restored.client.get_upload("author", kept).post_id == restored.client.get_post("author", "kept").post_id
    assert [bool(list(restored.data_dir.glob(f"media/*/{upload}/*"))) for upload in (kept, deleted)] == [True, False]


async def test_an_erasure_that_ends_during_a_backup_is_done_again(core, tmp_path, monkeypatch):
    async def erase(core):
        worker = open_eraser(core)
        while await worker.step():
            pass

    monkeypatch.setattr(eraser, "PAUSE", 0)
    writing, get_stream = await open_writing(core), FileBlobs.get_stream
    await writing.leaving.delete("erased before")
    await erase(core)
    author = (await writing.posts.create(Draft("author", SECRET), "")).post.author
    await core.blobs.put(f"media/{author}/file", SECRET.encode())

    async def then_erasing(blobs, key):
        async for chunk in get_stream(blobs, key):
            yield chunk
        await writing.leaving.delete("author")
        await erase(core)

    monkeypatch.setattr(FileBlobs, "get_stream", then_erasing)
    assert (await back_up(core.history, tmp_path / "backup"))["erasures"] == 1
    with new_store(tmp_path / "restored") as store:
        await restore(sqlite_history(store, FileBlobs(tmp_path / "restored")), tmp_path / "backup", system_clock)
    assert holders(tmp_path / "restored")
    async with open_core(Settings(data_dir=tmp_path / "restored", **PATIENT)) as restored:
        await erase(restored)
    assert not holders(tmp_path / "restored")


@pytest.mark.parametrize("version", [1, 2])
async def test_a_large_file_is_never_held_whole(store, tmp_path, monkeypatch, version):
    # Half of it compresses well, and the key's length takes a byte of its own.
    key, content = "media/1/" + "é" * 40, random.Random(1).randbytes(12 * MIB) + bytes(12 * MIB)
    old, new, path = FileBlobs(tmp_path / "old"), FileBlobs(tmp_path / "new"), tmp_path / "backup"
    await old.put(key, content)
    if version == 1:
        with monkeypatch.context() as patch:
            patch.setattr(file, "FORMAT_VERSION", 1)
            patch.setattr(file, "RECORDS", {})
            with file.writing(path) as writer:
                writer.frame("blobs", [(key, content)])
                writer.frame("blobs", [("media/1/short", content[:MIB])])
    tracemalloc.start()
    try:
        if version == 2:
            await back_up(sqlite_history(store, old), path)
        await restore(sqlite_history(store, new), path, system_clock)
        assert tracemalloc.get_traced_memory()[1] < len(content) / 2
    finally:
        tracemalloc.stop()
    assert await new.get(key) == content
    assert await new.get("media/1/short") == (content[:MIB] if version == 1 else None)


async def test_files_go_into_a_bucket_and_come_out_of_it(with_files, bucket, tmp_path):
    _, path = with_files
    with open_blobs(Settings(**bucket())) as blobs, new_store(tmp_path / "restored") as store:
        counts = await restore(sqlite_history(store, blobs), path, system_clock)
        assert await back_up(sqlite_history(store, blobs), tmp_path / "again") == counts
    assert list(file.read(tmp_path / "again")) == list(file.read(path))


def test_a_killed_backup_leaves_no_file(with_files, tmp_path):
    (tmp_path / "backups").mkdir()
    assert run(KILLED, with_files[0], "backup", tmp_path / "backups/new").returncode == -signal.SIGKILL
    assert list((tmp_path / "backups").iterdir()) == []


def test_a_system_that_cannot_name_the_draft_copies_it(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    monkeypatch.setattr(tempfile, "_O_TMPFILE_WORKS", False)
    # Two backups to one name, of which the inner one ends first.
    path = tmp_path / "backup"
    with pytest.raises(Conflict, match="exists already"), file.writing(path), file.writing(path) as first:
        first.add("accounts", [(1, "author")])
        assert list(tmp_path.iterdir()) == []
    assert check(tmp_path / "backup")["accounts"] == 1
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0


async def test_the_next_restore_removes_the_files_of_a_killed_one(with_files, tmp_path):
    (data_dir, path), restored = with_files, tmp_path / "restored"
    await FileBlobs(restored).put("media/2/there before", b"")
    assert run(KILLED, restored, "restore", path).returncode == -signal.SIGKILL
    assert len(holders(restored)) == 2

    await FileBlobs(data_dir).clear("media/")
    with new_store(data_dir) as store:
        await back_up(sqlite_history(store, FileBlobs(data_dir)), tmp_path / "later")
    for each in restored.glob("store.sqlite*"):
        each.unlink()
    with new_store(restored) as store:
        await restore(sqlite_history(store, FileBlobs(restored)), tmp_path / "later", system_clock)
    assert not holders(restored)
    assert await FileBlobs(restored).list("media/") == ["media/2/there before"]


def test_a_full_disk_gets_a_message(with_files, tmp_path):
    data_dir, path = with_files
    failed = run(ON_A_FULL_DISK, data_dir, "backup", tmp_path / "new")
    assert (failed.returncode, failed.stderr.strip()) == (1, f"error: can't write {tmp_path / 'new'}: File too large")
    assert not (tmp_path / "new").exists()
    failed = run(ON_A_FULL_DISK, tmp_path / "restored", "restore", path)
    assert failed.returncode == 1
    assert "(File too large). The restore has not finished" in failed.stderr.splitlines()[-1]


def test_a_newer_backup_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        with file.writing(tmp_path / "backup"):
            pass
    with pytest.raises(NotAllowed, match=r"has format 3.*upgrade homefeed"):
        check(tmp_path / "backup")
