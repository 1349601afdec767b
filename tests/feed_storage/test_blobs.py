"""One contract for a directory and a bucket, and what lives in them."""

import socket

import pytest

from feed_server.app.blobs import open_blobs
from feed_server.app.core import open_core
from feed_server.app.models import open_registry
from feed_server.app.settings import Settings
from feed_storage.blobs import FileBlobs
from feed_storage.errors import Unavailable
from tests.ranker.made import version_of
from tests.waiting import PATIENT


@pytest.fixture
def blobs(tmp_path, blob_settings):
    with open_blobs(Settings(data_dir=tmp_path, **blob_settings)) as blobs:
        yield blobs


async def test_a_blob_is_written_read_replaced_and_deleted(blobs):
    key = "a/ü +%/1"
    for content in (b"", b"old", b"0123456789"):
        await blobs.put(key, content)
        assert (await blobs.get(key), await blobs.size(key)) == (content, len(content))
    assert await blobs.list("a/") == [key]
    assert [await blobs.part(key, start, 3) for start in (0, 8, 10)] == [b"012", b"89", b""]
    await blobs.delete(key)
    await blobs.delete(key)
    assert [await blobs.get(key), await blobs.size(key), await blobs.part(key, 0, 1)] == [None] * 3
    with pytest.raises(ValueError, match="out of the directory"):
        await blobs.get("a/../../b")


async def test_a_prefix_is_listed_in_pages_and_cleared_alone(blobs):
    for key in ("a/b/2", "a/3", "a/1", "ab/4"):
        await blobs.put(key, b"x")
    assert await blobs.list("a/") == ["a/1", "a/3", "a/b/2"]
    assert await blobs.list("a/", limit=2) == ["a/1", "a/3"]
    assert await blobs.list("a/", after="a/1", limit=5) == ["a/3", "a/b/2"]
    await blobs.clear("a/")
    await blobs.clear("a/")
    assert (await blobs.list("a/"), await blobs.list("ab/")) == ([], ["ab/4"])


async def test_a_stream_that_breaks_off_leaves_no_file(tmp_path):
    async def chunks():
        yield b"half"
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await FileBlobs(tmp_path).put_stream("a/1", chunks())
    assert list((tmp_path / "a").iterdir()) == []


async def test_a_bucket_that_is_missing_or_down_is_not_taken_for_empty(s3_endpoint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for endpoint, cause in ((s3_endpoint, "NoSuchBucket"), (down, "Connect")):
            settings = Settings(blob_url="s3://no-such-bucket", blob_endpoint=endpoint)
            with open_blobs(settings) as blobs, pytest.raises(Unavailable, match=f"{cause}.*check blob_url"):
                await blobs.get("a/1")


async def test_models_live_in_the_bucket(tmp_path, bucket):
    settings, version = Settings(data_dir=tmp_path, **PATIENT, **bucket()), version_of("first")
    async with open_core(settings) as core:
        await open_registry(core).publish(version, "test")
        with open_blobs(settings) as others:
            assert await others.list("models/")
            assert not (tmp_path / "models").exists()
            assert await open_registry(core).load("first") == version
            await open_registry(core).remove("first", "test")
            assert await others.list("models/") == []
