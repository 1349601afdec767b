"""What ties uploads to posts: from a post's creation to its deletion, or its account's."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from hashlib import blake2b

from msgspec.structs import replace

from feed_server.media.quota import forget_usage
from feed_server.media.state import (
    Upload,
    UploadRecords,
    UploadState,
    account_folder,
    is_id,
    no_such_upload,
    owner,
    unused_key,
)
from feed_server.media.upload_cleanup import remove_files
from feed_storage.blobs import Blobs
from feed_storage.caches.accounts import AccountNumbers
from feed_storage.errors import FeedError, NotAllowed, Unavailable
from feed_storage.records.clock import DAY, Clock
from feed_storage.records.media import Media, Rendition, UploadResults
from feed_storage.records.posts import Post


@dataclass(frozen=True)
class Attachments:
    accounts: AccountNumbers
    records: UploadRecords
    blobs: Blobs
    clock: Clock

    def attach(
        self, author_id: str, requested: Sequence[Media], key: str
    ) -> AbstractAsyncContextManager[tuple[Media, ...]]:
        """Claims the uploads while the block stores their post.

        A repeat with the same idempotency key may reuse them.
        """
        claim = blake2b(key.encode(), digest_size=16).digest() if key else secrets.token_bytes(16)

        def is_held(upload: Upload) -> bool:
            # An idempotency key lasts a day; after that, the same key makes another post.
            return upload.claim == claim and self.clock() < upload.claimed + DAY

        return self._hold(author_id, requested, is_held, claim)

    @asynccontextmanager
    async def attach_to_version(
        self, author_id: str, requested: Sequence[Media], external_id: str, post: Post | None
    ) -> AsyncIterator[tuple[Media, ...]]:
        """`attach` for `PutPost`, where every version of a post may name its uploads again."""
        if post and not post.deleted:
            # An earlier version may have dropped one. Refusing this version could leave the post with a wider audience.
            requested = [media for media in requested if not await self.records.was_deleted(media.upload_id)]

        def is_held(upload: Upload) -> bool:
            is_posts = post and (upload.post == post.id or upload.id in _upload_ids([post]))
            return bool(is_posts) or upload.external_id == external_id

        async with self._hold(author_id, requested, is_held, secrets.token_bytes(16), external_id) as media:
            yield media

    async def readiness(self, post: Post) -> UploadResults:
        """Tells each upload its post, and returns what has become of those that are ready or deleted."""
        results: dict[str, tuple[Rendition, ...] | None] = {}
        for upload_id in _upload_ids([post]):
            upload = await self._bind(post, upload_id)
            if upload and upload.post == post.id and upload.renditions:
                results[upload_id] = upload.renditions
            elif not upload and await self.records.was_deleted(upload_id):
                # One version of the post dropped this upload, and it was deleted just as the next version named it
                # again.
                results[upload_id] = None
        return results

    async def discard(self, post: Post) -> None:
        for upload_id in _upload_ids([post]):
            if not await self.records.change(upload_id, lambda upload: None if upload.post in (0, post.id) else upload):
                await remove_files(self.blobs, upload_id)

    async def erase(self, account: int, posts: Iterable[Post]) -> None:
        """Deletes all of the account's files and uploads, with or without a post. Safe to repeat."""
        keys = await self.blobs.list(account_folder(account))
        for upload_id in {part for key in keys for part in key.split("/") if is_id(part)}.union(_upload_ids(posts)):
            await self.records.change(upload_id, lambda _: None)
        await self.blobs.clear(account_folder(account))
        await forget_usage(self.records.documents, account)

    @asynccontextmanager
    async def _hold(
        self,
        author_id: str,
        requested: Sequence[Media],
        is_held: Callable[[Upload], bool],
        claim: bytes,
        external_id: str = "",
    ) -> AsyncIterator[tuple[Media, ...]]:
        newly_claimed: list[str] = []

        def claimed(upload: Upload) -> Upload:
            if is_held(upload):
                return upload
            if upload.claim or upload.post:
                raise NotAllowed("media.upload_id: the upload belongs to another post; upload the file again")
            if upload.state is UploadState.FAILED:
                raise NotAllowed(f"media.upload_id: the upload has failed: {upload.cause}")
            return replace(upload, claim=claim, claimed=self.clock(), external_id=external_id)

        def released(upload: Upload) -> Upload:
            return upload if upload.post else replace(upload, claim=b"", external_id="")

        async def held(media: Media) -> Media:
            author, before = await self.accounts.find(author_id), await self.records.find(media.upload_id)
            if not (
                before and owner(before.id) == author and (upload := await self.records.change(before.id, claimed))
            ):
                raise no_such_upload()
            if not before.claim:
                newly_claimed.append(upload.id)
            return replace(media, kind=upload.kind, renditions=upload.renditions)

        try:
            yield tuple([await held(media) if media.upload_id else media for media in requested])
        except FeedError as refusal:
            # A refused post releases its uploads. After an outage they stay claimed, since the post may have been
            # stored.
            for upload_id in () if isinstance(refusal, Unavailable) else newly_claimed:
                await self.records.change(upload_id, released)
            raise

    async def _bind(self, post: Post, upload_id: str) -> Upload | None:
        if upload := await self.records.change(upload_id, lambda upload: replace(upload, post=upload.post or post.id)):
            await self.blobs.delete(unused_key(upload_id))
        return upload


def _upload_ids(posts: Iterable[Post]) -> list[str]:
    return [media.upload_id for post in posts for media in post.media if media.upload_id]
