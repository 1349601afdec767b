"""An account's uploads: from a presigned URL to a checked file."""

import asyncio
import secrets

from msgspec.structs import replace

from feed_server.community.accounts.profiles import check_active
from feed_server.media.formats import HEAD_BYTES, SERVED, TAKEN, check_file_size, kind_of, real_type
from feed_server.media.images.pool import RenderPool
from feed_server.media.presigned_urls import PRESIGNED_LIFETIME, Presigner
from feed_server.media.quota import Quota
from feed_server.media.state import (
    ORIGINAL,
    WAITING,
    Upload,
    UploadState,
    folder,
    listed_key,
    new_id,
    no_such_upload,
    owner,
    unused_folder,
    unused_key,
)
from feed_server.media.upload_cleanup import UploadCleanup
from feed_storage.caches import Caches
from feed_storage.errors import Exhausted, Invalid, NotAllowed
from feed_storage.records.clock import SECOND
from feed_storage.records.media import MediaKind, Rendition
from feed_storage.tasks import Tasks

MOST_UNUSED = 100
MOST_FINISHING_FOR_ACCOUNT = 64
_MOST_FINISHING = 1024


class Uploads:
    def __init__(
        self, caches: Caches, cleanup: UploadCleanup, presigner: Presigner, quota: Quota, pool: RenderPool, tasks: Tasks
    ) -> None:
        self._accounts, self._profiles = caches.accounts, caches.profiles
        self._cleanup, self._presigner, self._quota = cleanup, presigner, quota
        self._records, self._blobs, self._clock = cleanup.records, cleanup.blobs, cleanup.clock
        self._pool, self._tasks = pool, tasks
        self._finishing: dict[str, asyncio.Task[Upload | None]] = {}

    async def create(self, account_id: str, content_type: str, size: int) -> tuple[Upload, str]:
        """Also returns the URL to PUT the file to."""
        check_file_size(kind := kind_of(content_type), size)
        account = (await self._accounts.intern([account_id]))[account_id]
        check_active("account_id", await self._profiles.one(account))
        if len(await self._blobs.list(unused_folder(account), limit=MOST_UNUSED)) == MOST_UNUSED:
            raise NotAllowed(f"account_id: has its limit of {MOST_UNUSED} uploads without a post; each lasts a day")
        await self._quota.reserve(account, size)
        upload = Upload(new_id(account), kind, size, self._clock())
        await self._cleanup.look_again(upload.id)
        await self._blobs.put(unused_key(upload.id), b"")
        await self._records.add(upload)
        return upload, await self._presigner.url_to_put(
            folder(upload.id) + ORIGINAL, size, PRESIGNED_LIFETIME // SECOND
        )

    async def get(self, account_id: str, upload_id: str) -> Upload:
        upload = await self._records.get(upload_id)
        if owner(upload_id) != await self._accounts.find(account_id):
            raise no_such_upload()
        return upload

    async def finish(self, account_id: str, upload_id: str) -> Upload:
        """The work outlasts a caller that stops waiting, and a repeat joins it."""
        upload = await self.get(account_id, upload_id)
        check_active("account_id", await self._profiles.one(account := owner(upload_id)))
        if upload_id not in self._finishing:
            if sum(owner(other) == account for other in self._finishing) >= MOST_FINISHING_FOR_ACCOUNT:
                raise Exhausted(f"account_id: has {MOST_FINISHING_FOR_ACCOUNT} uploads being finished; try again")
            if len(self._finishing) >= _MOST_FINISHING:
                raise Exhausted("too many uploads are being finished; try again")
            self._finishing[upload_id] = self._tasks.start(self._finish(upload))
            self._finishing[upload_id].add_done_callback(lambda _: self._finishing.pop(upload_id))
        if not (finished := await asyncio.shield(self._finishing[upload_id])):
            raise no_such_upload()
        if finished.state is UploadState.FAILED:
            raise Invalid(f"upload_id: the upload has failed: {finished.cause}")
        return finished

    async def _finish(self, upload: Upload) -> Upload | None:
        content_type, renditions = "", tuple[Rendition, ...]()
        try:
            if upload.state is UploadState.UPLOADING:
                content_type = await self._checked_type(upload)
                if upload.kind is MediaKind.IMAGE:
                    renditions = await self._render(upload)
                else:
                    await self._blobs.put(listed_key(WAITING, upload.created, upload.id), b"")
        except Invalid as fault:
            return await self._cleanup.fail(upload.id, UploadState.UPLOADING, str(fault))
        except FileNotFoundError:
            # Another server may have finished it, and deleted the original.
            if (await self._records.get(upload.id)).state is UploadState.UPLOADING:
                raise NotAllowed("upload_id: its file has not arrived; PUT it to upload_url first") from None
        state = UploadState.READY if renditions else UploadState.PROCESSING
        return await self._cleanup.advance(
            upload.id,
            UploadState.UPLOADING,
            lambda now: replace(now, state=state, content_type=content_type, renditions=renditions),
        )

    async def _checked_type(self, upload: Upload) -> str:
        key = folder(upload.id) + ORIGINAL
        if (size := await self._blobs.size(key)) is None:
            raise FileNotFoundError
        if size != upload.size:
            raise Invalid(f"the file has {size:,} bytes, and size_bytes announced {upload.size:,}")
        if (content_type := real_type(await self._start(upload, HEAD_BYTES))) not in TAKEN[upload.kind]:
            raise Invalid(f"the file's content is none of {', '.join(TAKEN[upload.kind])}")
        return content_type

    async def _render(self, upload: Upload) -> tuple[Rendition, ...]:
        account = owner(upload.id)
        made = await self._pool.render(account, lambda: self._start(upload, upload.size))
        # Renditions replace the original, and a small file can make larger ones.
        await self._quota.add(account, sum(len(each.content) for each in made) - upload.size)
        renditions = []
        for name, content_type, width, height, content in made:
            # A key is written once, so a call that loses a race can't change what is being served.
            key = f"{folder(upload.id)}{name}-{secrets.token_hex(8)}.{SERVED[content_type]}"
            await self._blobs.put(key, content)
            renditions.append(Rendition(name, key, content_type, width, height))
        return tuple(renditions)

    async def _start(self, upload: Upload, length: int) -> bytes:
        if (content := await self._blobs.part(folder(upload.id) + ORIGINAL, 0, length)) is None:
            raise FileNotFoundError
        return content
