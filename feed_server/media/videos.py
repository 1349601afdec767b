"""What an outside transcoder does: find the videos that wait, store its renditions, and say how it went."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from feed_server import limits
from feed_server.community.accounts.profiles import check_active
from feed_server.media.formats import HEAD_BYTES, SERVED, check_file_size, kind_of, real_type
from feed_server.media.presigned_urls import PRESIGNED_LIFETIME, Presigner
from feed_server.media.quota import Quota
from feed_server.media.requested import check_sides
from feed_server.media.state import ORIGINAL, WAITING, Upload, UploadState, folder, listed_id, no_such_upload, owner
from feed_server.media.upload_cleanup import UploadCleanup
from feed_storage.caches.cache import Cache
from feed_storage.errors import Invalid, NotAllowed
from feed_storage.records.clock import SECOND
from feed_storage.records.media import MediaKind, Rendition
from feed_storage.records.profiles import Profile

MOST_RENDITIONS = 10

_NAME = re.compile(r"[a-z0-9_-]{1,32}")
_FILE = re.compile(rf"[0-9a-f]{{16}}\.({'|'.join(SERVED.values())})")
_CURSOR = re.compile(r"([0-9]{13}\.[0-9a-f-]{1,64})?")


@dataclass(frozen=True)
class Videos:
    cleanup: UploadCleanup
    presigner: Presigner
    profiles: Cache[Profile]
    quota: Quota

    async def waiting(self, limit: int, cursor: str) -> tuple[list[tuple[Upload, str]], str]:
        """Oldest first, each with the URL of its original; and the next cursor. A suspended account's wait unlisted."""
        if not _CURSOR.fullmatch(cursor):
            raise Invalid("cursor: not one that this call gave")
        blobs, found = self.cleanup.blobs, []
        keys = await blobs.list(WAITING, WAITING + cursor, limit)
        for key in keys:
            upload = await self.cleanup.records.find(upload_id := listed_id(key))
            if upload and upload.state is UploadState.PROCESSING:
                if (await self.profiles.one(owner(upload_id))).is_gone:
                    continue
                url = await self.presigner.url_to_get(folder(upload_id) + ORIGINAL, PRESIGNED_LIFETIME // SECOND)
                found.append((upload, url))
            elif not upload or upload.state is not UploadState.UPLOADING:
                await self.cleanup.settle(upload_id, upload)
                await blobs.delete(key)
        return found, keys[-1].removeprefix(WAITING) if len(keys) == limit else ""

    async def create_file(self, upload_id: str, content_type: str, size: int) -> tuple[str, str]:
        """The name of a new file for a rendition, and the URL to PUT it to."""
        if content_type not in SERVED:
            raise Invalid(f"content_type: must be one of {', '.join(SERVED)}")
        check_file_size(kind_of(content_type), size)
        if (await self._video(upload_id)).state is not UploadState.PROCESSING:
            raise NotAllowed("upload_id: the video has been dealt with already")
        check_active("upload_id", await self.profiles.one(owner(upload_id)))
        await self.quota.add(owner(upload_id), size)
        await self.cleanup.look_again(upload_id)
        file = f"{secrets.token_hex(8)}.{SERVED[content_type]}"
        return file, await self.presigner.url_to_put(folder(upload_id) + file, size, PRESIGNED_LIFETIME // SECOND)

    async def finish(self, upload_id: str, made: Sequence[Rendition], cause: str) -> Upload:
        """A rendition's location is a file from `create_file`, or a URL. The first call decides."""
        limits.check_count("renditions", made, MOST_RENDITIONS)
        if bool(made) == bool(limits.check_size("failure", cause, limits.ID_BYTES)):
            raise Invalid("renditions: give these or a failure")
        is_waiting = (await self._video(upload_id)).state is UploadState.PROCESSING
        if made:
            check_active("upload_id", await self.profiles.one(owner(upload_id)))
        renditions = tuple([await self._checked(upload_id, each) for each in made if is_waiting])
        await self.cleanup.look_again(upload_id)
        state = UploadState.FAILED if cause else UploadState.READY
        upload = await self.cleanup.advance(
            upload_id, UploadState.PROCESSING, lambda now: replace(now, state=state, renditions=renditions, cause=cause)
        )
        if not upload:
            raise no_such_upload()
        return upload

    async def _video(self, upload_id: str) -> Upload:
        upload = await self.cleanup.records.get(upload_id)
        if upload.kind is not MediaKind.VIDEO or upload.state is UploadState.UPLOADING:
            raise NotAllowed("upload_id: not a video that waits for a transcoder")
        return upload

    async def _checked(self, upload_id: str, rendition: Rendition) -> Rendition:
        if not _NAME.fullmatch(rendition.name):
            raise Invalid("renditions.name: must be 1 to 32 lower-case letters, digits, hyphens or underscores")
        check_sides("renditions", rendition.width, rendition.height)
        if "://" in rendition.location:
            limits.check_url("renditions.url", rendition.location)
            limits.check_optional_id("renditions.content_type", rendition.content_type)
            return rendition
        key = folder(upload_id) + rendition.location
        head = await self.cleanup.blobs.part(key, 0, HEAD_BYTES) if _FILE.fullmatch(rendition.location) else None
        if head is None:
            raise Invalid("renditions.file: must come from CreateVideoFile for this video, and have been PUT")
        if not key.endswith(f".{SERVED.get(content_type := real_type(head))}"):
            raise Invalid(f"renditions.file: the content of {rendition.location} is not of the type announced for it")
        return replace(rendition, location=key, content_type=content_type)
