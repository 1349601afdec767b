"""One contract for a directory and a bucket, and what lives in them."""

import random
import resource
import socket
from urllib.parse import unquote

import pytest

from feed_server.app.core import open_blobs, open_core
from feed_server.app.ranking import open_registry
from feed_server.app.settings import Settings
from feed_storage.blobs import FileBlobs
from feed_storage.blobs.contract import CHUNK_BYTES
from feed_storage.blobs.event_log import erase_viewers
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
    assert (await blobs.total_size("a/"), await blobs.total_size("c/")) == (3, 0)
    await blobs.clear("a/")
    await blobs.clear("a/")
    assert (await blobs.list("a/"), await blobs.list("ab/")) == ([], ["ab/4"])


async def test_a_blob_is_streamed_in_and_out_in_chunks(blobs):
    async def pieces(content):
        for start in range(0, len(content), 700_000):
            yield content[start : start + 700_000]

    for content in (b"", random.Random(1).randbytes(5 * CHUNK_BYTES + 1)):
        await blobs.put_stream("a/1", pieces(content))
        chunks = [chunk async for chunk in blobs.get_stream("a/1")]
        assert (b"".join(chunks), chunks[-1]) == (content, b"")
        assert max(map(len, chunks)) <= CHUNK_BYTES
    assert [chunk async for chunk in blobs.get_stream("a/2")] == []


async def test_erasing_removes_a_killed_writers_draft_and_spares_a_live_one(tmp_path):
    blobs, abandoned = FileBlobs(tmp_path), tmp_path / "log/ranked/.0123456789abcdef"

    async def chunks():
        yield bytes(CHUNK_BYTES)
        abandoned.write_bytes(b"a viewer's rows")
        await erase_viewers(blobs, {1}, "")

    await blobs.put_stream("log/ranked/1", chunks())
    assert [path.name for path in abandoned.parent.iterdir()] == ["1"]


async def test_a_stream_that_breaks_off_leaves_no_file(tmp_path):
    async def chunks():
        yield b"half"
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await FileBlobs(tmp_path).put_stream("a/1", chunks())
    assert list((tmp_path / "a").iterdir()) == []


async def test_a_write_that_the_disk_refuses_is_unavailable_and_leaves_no_file(tmp_path):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limit[1]))
    try:
        with pytest.raises(Unavailable, match="can't be written to"):
            await FileBlobs(tmp_path).put("a/1", bytes(2**24 + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert list((tmp_path / "a").iterdir()) == []


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
@pytest.mark.parametrize(
    ("name", "endpoint", "start"),
    [
        ("photos", "", "https://photos.s3.eu-central-2.amazonaws.com/a/1?"),
        ("my.photos", "", "https://s3.eu-central-2.amazonaws.com/my.photos/a/1?"),
        ("photos", "http://localhost:9000", "http://localhost:9000/photos/a/1?"),
    ],
)
async def test_a_presigned_url_is_for_the_buckets_region(s3_endpoint, monkeypatch, variable, name, endpoint, start):
    """Signing makes no request."""
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv(variable, "eu-central-2")
    if endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    with open_blobs(Settings(blob_url=f"s3://{name}")) as blobs:
        for url in (await blobs.url_to_put("a/1", 9, 60), await blobs.url_to_get("a/1", 60)):
            assert url.startswith(start)
            assert "/eu-central-2/s3/aws4_request" in unquote(url)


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
