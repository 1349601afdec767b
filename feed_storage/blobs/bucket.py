"""Blobs in an S3-compatible bucket."""

import asyncio
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from feed_storage.blobs.contract import CHUNK_BYTES, check_key
from feed_storage.errors import Invalid, Unavailable

T = TypeVar("T")

_CONNECTIONS = 16
_PAGE = 1000
_CONFIG = Config(
    signature_version="s3v4",
    connect_timeout=2,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=_CONNECTIONS,
    # Many S3-compatible servers refuse the checksums that boto3 would add.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# Without this, boto3 presigns for AWS's global host, which the newer regions refuse. Other servers, which may also be
# named in AWS_ENDPOINT_URL, expect the bucket in the path.
_REGIONAL_HOST = Config(s3={"addressing_style": "virtual"})


class BucketBlobs:
    """`url` is `s3://bucket/prefix`. Credentials, and the region if none is given, come from where boto3 looks."""

    def __init__(self, url: str, endpoint: str | None = None, region: str | None = None) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        try:
            session = boto3.Session(region_name=region)
            self._client = session.client("s3", endpoint_url=endpoint, config=_CONFIG)
            if not endpoint and self._client.meta.endpoint_url.endswith(".amazonaws.com"):
                self._client.close()
                self._client = session.client("s3", config=_CONFIG.merge(_REGIONAL_HOST))
        except (BotoCoreError, ValueError) as error:
            raise Invalid(f"setting blob_url: {error}") from error
        # Its own threads, so that a bucket that hangs holds up nothing else.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "bucket")

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._client.close()

    async def put(self, key: str, content: bytes) -> None:
        await self._call(lambda: self._client.put_object(Bucket=self._bucket, Key=self._name(key), Body=content))

    async def put_stream(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        # One PUT from a file without a name. The parts of a multipart upload would outlast a process that is killed.
        with tempfile.SpooledTemporaryFile(4 * CHUNK_BYTES) as spool:
            async for chunk in chunks:
                await asyncio.to_thread(spool.write, chunk)
            spool.seek(0)
            await self._call(lambda: self._client.put_object(Bucket=self._bucket, Key=self._name(key), Body=spool))

    async def get(self, key: str) -> bytes | None:
        return await self._found(
            lambda: self._client.get_object(Bucket=self._bucket, Key=self._name(key))["Body"].read()
        )

    async def get_stream(self, key: str) -> AsyncIterator[bytes]:
        if found := await self._found(lambda: self._client.get_object(Bucket=self._bucket, Key=self._name(key))):
            with closing(found["Body"]) as body:
                while chunk := await self._call(lambda: body.read(CHUNK_BYTES)):
                    yield chunk
            yield b""

    async def size(self, key: str) -> int | None:
        head = await self._found(lambda: self._client.head_object(Bucket=self._bucket, Key=self._name(key)))
        return head["ContentLength"] if head else None

    async def part(self, key: str, start: int, length: int) -> bytes | None:
        def read() -> bytes:
            span = f"bytes={start}-{start + length - 1}"
            try:
                return self._client.get_object(Bucket=self._bucket, Key=self._name(key), Range=span)["Body"].read()
            except ClientError as error:
                if _code(error) == "InvalidRange":
                    return b""
                raise

        return await self._found(read)

    async def list(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        def keys() -> list[str]:
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket,
                Prefix=self._name(prefix),
                StartAfter=self._name(max(after, prefix)),
                PaginationConfig={"MaxItems": limit, "PageSize": min(limit, _PAGE)} if limit else {},
            )
            return [found["Key"].removeprefix(self._prefix) for page in pages for found in page.get("Contents", ())]

        return await self._call(keys)

    async def total_size(self, prefix: str) -> int:
        def add_up() -> int:
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._name(prefix))
            return sum(found["Size"] for page in pages for found in page.get("Contents", ()))

        return await self._call(add_up)

    async def delete(self, key: str) -> None:
        await self._call(lambda: self._client.delete_object(Bucket=self._bucket, Key=self._name(key)))

    async def clear(self, prefix: str) -> None:
        while keys := await self.list(prefix, limit=_CONNECTIONS * 4):
            await asyncio.gather(*map(self.delete, keys))

    async def drop_drafts(self, prefix: str) -> None:
        """A bucket keeps nothing of a PUT that broke off."""

    async def url_to_put(self, key: str, size: int, seconds: int) -> str:
        """The size is signed, so the bucket takes no other."""
        asked = {"Bucket": self._bucket, "Key": self._name(key), "ContentLength": size}
        return await self._call(partial(self._client.generate_presigned_url, "put_object", asked, seconds))

    async def url_to_get(self, key: str, seconds: int) -> str:
        """The type is the signer's, not the one that the uploader named."""
        asked = {"Bucket": self._bucket, "Key": self._name(key), "ResponseContentType": "application/octet-stream"}
        return await self._call(partial(self._client.generate_presigned_url, "get_object", asked, seconds))

    def _name(self, key: str) -> str:
        return self._prefix + check_key(key)

    async def _found(self, request: Callable[[], T]) -> T | None:
        def ask() -> T | None:
            try:
                return request()
            except ClientError as error:
                # An answer to HEAD has no body to name the error in.
                if _code(error) in ("NoSuchKey", "404"):
                    return None
                raise

        return await self._call(ask)

    async def _call(self, request: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, request)
        except (BotoCoreError, ClientError) as error:
            cause = _code(error) if isinstance(error, ClientError) else type(error).__name__
            advice = "check blob_url, blob_endpoint and the AWS credentials"
            raise Unavailable(f"the bucket {self._bucket} can't be used ({cause}): {advice}") from error


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
