"""Finishes uploads: tells their posts, deletes files that are no longer needed, and clears abandoned ones."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from feed_server.media.state import (
    DUE,
    WAITING,
    Upload,
    UploadRecords,
    UploadState,
    folder,
    listed_id,
    listed_key,
    owner,
    unused_key,
)
from feed_storage.blobs import Blobs
from feed_storage.records.clock import DAY, HOUR, Clock
from feed_storage.records.ids import id_at
from feed_storage.store.contract import Store

KEPT = DAY

_BATCH = 400
_AT_ONCE = 8
_NEVER_FINISHED = "it was not finished within a day"


async def remove_files(blobs: Blobs, upload_id: str) -> None:
    await blobs.clear(folder(upload_id))
    await blobs.delete(unused_key(upload_id))


@dataclass(frozen=True)
class UploadCleanup:
    records: UploadRecords
    blobs: Blobs
    store: Store
    clock: Clock
    # Makes a post look at its uploads again.
    recheck: Callable[[int], Awaitable[object]]

    async def look_again(self, upload_id: str, after: int = KEPT) -> None:
        """Schedules the upload for a later sweep.

        Call it before writing a file or handing out a URL to write one, so that neither a crash nor a late PUT can
        leave a file behind for good.
        """
        await self.blobs.put(listed_key(DUE, self.clock() + after, upload_id), b"")

    async def advance(self, upload_id: str, start: UploadState, end: Callable[[Upload], Upload]) -> Upload | None:
        """Moves the upload on from the state `start`.

        If two calls race, the first decides and the second does nothing.
        """
        upload = await self.records.change(upload_id, lambda upload: end(upload) if upload.state is start else upload)
        await self.settle(upload_id, upload)
        return upload

    async def fail(self, upload_id: str, start: UploadState, cause: str) -> Upload | None:
        return await self.advance(
            upload_id, start, lambda upload: replace(upload, state=UploadState.FAILED, cause=cause)
        )

    async def settle(self, upload_id: str, upload: Upload | None) -> None:
        """Deletes the files that the upload no longer needs, and tells its post if it is ready. Safe to repeat."""
        if not upload:
            await remove_files(self.blobs, upload_id)
        elif upload.state in (UploadState.READY, UploadState.FAILED):
            if upload.post and upload.renditions:
                await self.recheck(upload.post)
            served = {rendition.location for rendition in upload.renditions}
            for key in await self.blobs.list(folder(upload_id)):
                if key not in served:
                    await self.blobs.delete(key)
            # A server that was killed during a PUT leaves the start of the original, whose metadata may hold a
            # location.
            await self.blobs.drop_drafts(folder(upload_id))
            await self.blobs.delete(listed_key(WAITING, upload.created, upload_id))

    async def sweep(self) -> bool:
        """Returns whether more may be due."""
        due = [key for key in await self.blobs.list(DUE, limit=_BATCH) if key < listed_key(DUE, self.clock(), "")]

        async def work_through(keys: list[str]) -> None:
            for key in keys:
                await self._sweep(listed_id(key))
                await self.blobs.delete(key)

        async with asyncio.TaskGroup() as group:
            for worker in range(_AT_ONCE):
                group.create_task(work_through(due[worker::_AT_ONCE]))
        return len(due) == _BATCH

    async def _sweep(self, upload_id: str) -> None:
        upload = seen = await self.records.find(upload_id)
        if seen and not seen.post:
            if not (seen.claim and await self._post_may_come(seen)):
                upload = await self.records.change(upload_id, lambda now: None if now == seen else now)
            if upload:
                await self.look_again(upload_id, HOUR)
            else:
                await self.blobs.delete(listed_key(WAITING, seen.created, upload_id))
        elif seen and seen.state is UploadState.UPLOADING:
            await self.fail(upload_id, UploadState.UPLOADING, _NEVER_FINISHED)
            return
        await self.settle(upload_id, upload)

    async def _post_may_come(self, upload: Upload) -> bool:
        """Whether a post may still take this claimed upload.

        An upload learns of its post through the outbox, so it is kept while any change that could be that post is
        unfinished.
        """
        if upload.external_id and await self._is_named_by_version(upload):
            return True
        stored_by = upload.claimed + HOUR
        return (
            self.clock() < stored_by
            or bool((await self.store.outbox.pending(1) < id_at(stored_by)).any())
            or owner(upload.id) in await self.store.outbox.undelivered_authors()
        )

    async def _is_named_by_version(self, upload: Upload) -> bool:
        """A reply from `PutPost` waits for its parent for any length of time, and only then becomes a post."""
        copy = (await self.store.copies.get([upload.external_id])).get(upload.external_id)
        posts = await self.store.posts.get((await self.store.posts.by_external_id([upload.external_id])).values())
        holders = [copy.content if copy else None, *posts.values()]
        return any(media.upload_id == upload.id for holder in holders if holder for media in holder.media)
