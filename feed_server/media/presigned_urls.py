"""Presigned URLs with which an upload's files are written and its original is read, with no other credential."""

from collections.abc import AsyncIterable, AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from feed_server.community.accounts.profiles import check_active
from feed_server.media.signing import Signer
from feed_server.media.state import ORIGINAL, UploadRecords, UploadState, folder, owner
from feed_storage.blobs import FileBlobs
from feed_storage.caches.cache import Cache
from feed_storage.errors import Invalid, NotAllowed
from feed_storage.records.clock import MINUTE, SECOND, Clock
from feed_storage.records.profiles import Profile

PRESIGNED_LIFETIME = 30 * MINUTE


class Presigner(Protocol):
    async def url_to_put(self, key: str, size: int, seconds: int) -> str: ...

    async def url_to_get(self, key: str, seconds: int) -> str: ...


@dataclass(frozen=True)
class OwnPresigner:
    """What a bucket would do, on our HTTP port, for media in the data directory."""

    files: FileBlobs
    records: UploadRecords
    profiles: Cache[Profile]
    signer: Signer
    clock: Clock
    base: str

    async def url_to_put(self, key: str, size: int, seconds: int) -> str:
        path = _path(*key.split("/")[-2:])
        return self.base + self.signer.sign("PUT", path, self.clock() + seconds * SECOND, size=size)

    async def url_to_get(self, key: str, seconds: int) -> str:
        return self.base + self.signer.sign("GET", _path(*key.split("/")[-2:]), self.clock() + seconds * SECOND)

    async def receive(self, upload_id: str, file: str, query: Mapping[str, str], body: AsyncIterable[bytes]) -> None:
        size = self.signer.check("PUT", _path(upload_id, file), query, "size")["size"]

        async def check_open() -> None:
            if (await self.records.get(upload_id)).state is not (
                UploadState.UPLOADING if file == ORIGINAL else UploadState.PROCESSING
            ):
                raise NotAllowed("upload_id: the upload is finished; create another")
            check_active("upload_id", await self.profiles.one(owner(upload_id)))

        async def checked() -> AsyncIterator[bytes]:
            received = 0
            async for chunk in body:
                if (received := received + len(chunk)) > size:
                    break
                yield chunk
            if received != size:
                raise Invalid(f"the body must be the {size:,} bytes that size_bytes announced")
            await check_open()

        await check_open()
        await self.files.put_stream(folder(upload_id) + file, checked())

    def key_to_get(self, upload_id: str, file: str, query: Mapping[str, str]) -> str:
        self.signer.check("GET", _path(upload_id, file), query)
        return folder(upload_id) + file


def _path(upload_id: str, file: str) -> str:
    return f"/uploads/{upload_id}/{file}"
