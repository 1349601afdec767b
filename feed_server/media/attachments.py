"""What ties uploads to posts: from a post's creation to its deletion, or its account's."""

import secrets
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from hashlib import blake2b

from msgspec.structs import replace

from feed_server.media.quota import forget_usage
from feed_server.media.settling import remove_files
from feed_server.media.state import State, Upload, UploadBook, account_folder, is_id, no_such_upload, owner, unused_key
from feed_storage.blobs import Blobs
from feed_storage.caches.accounts import AccountNumbers
from feed_storage.errors import FeedError, NotAllowed, Unavailable
from feed_storage.records.clock import DAY, Clock
from feed_storage.records.media import Media
from feed_storage.records.posts import Post


@dataclass(frozen=True)
class Attachments:
    accounts: AccountNumbers
    book: UploadBook
    blobs: Blobs
    clock: Clock

    @asynccontextmanager
    async def attach(self, author_id: str, requested: Sequence[Media], key: str) -> AsyncIterator[tuple[Media, ...]]:
        """Holds the uploads for the post that the block stores, or for a repeat with the same idempotency key."""
        claim = blake2b(key.encode(), digest_size=16).digest() if key else secrets.token_bytes(16)
        newly_claimed: list[str] = []
        try:
            yield tuple([await self._claim(author_id, media, claim, newly_claimed) for media in requested])
        except FeedError as refusal:
            # After an outage, nobody knows whether the post was stored.
            for upload_id in () if isinstance(refusal, Unavailable) else newly_claimed:
                await self.book.change(upload_id, lambda upload: upload if upload.post else replace(upload, claim=b""))
            raise

    async def readiness(self, post: Post) -> tuple[Media, ...]:
        """Tells each upload its post, and returns the post's media as they now stand."""
        return tuple([await self._bind(post, media) if media.upload_id else media for media in post.media])

    async def discard(self, post: Post) -> None:
        for upload_id in _upload_ids([post]):
            if not await self.book.change(upload_id, lambda upload: None if upload.post in (0, post.id) else upload):
                await remove_files(self.blobs, upload_id)

    async def erase(self, account: int, posts: Iterable[Post]) -> None:
        """All of the account's files and uploads, with or without a post. Safe to repeat."""
        keys = await self.blobs.list(account_folder(account))
        for upload_id in {part for key in keys for part in key.split("/") if is_id(part)}.union(_upload_ids(posts)):
            await self.book.change(upload_id, lambda _: None)
        await self.blobs.clear(account_folder(account))
        await forget_usage(self.book.documents, account)

    async def _claim(self, author_id: str, media: Media, claim: bytes, newly_claimed: list[str]) -> Media:
        if not media.upload_id:
            return media

        def claimed(upload: Upload) -> Upload:
            # An idempotency key lasts a day; after that, the same key makes another post.
            if upload.claim == claim and self.clock() < upload.claimed + DAY:
                return upload
            if upload.claim or upload.post:
                raise NotAllowed("media.upload_id: the upload belongs to another post; upload the file again")
            if upload.state is State.FAILED:
                raise NotAllowed(f"media.upload_id: the upload has failed: {upload.cause}")
            return replace(upload, claim=claim, claimed=self.clock())

        author, before = await self.accounts.find(author_id), await self.book.find(media.upload_id)
        if not (before and owner(before.id) == author and (upload := await self.book.change(before.id, claimed))):
            raise no_such_upload()
        if not before.claim:
            newly_claimed.append(upload.id)
        return replace(media, kind=upload.kind, renditions=upload.renditions)

    async def _bind(self, post: Post, media: Media) -> Media:
        upload = await self.book.change(media.upload_id, lambda upload: replace(upload, post=upload.post or post.id))
        if not upload:
            return media
        await self.blobs.delete(unused_key(upload.id))
        return replace(media, renditions=upload.renditions if upload.post == post.id else ())


def _upload_ids(posts: Iterable[Post]) -> list[str]:
    return [media.upload_id for post in posts for media in post.media if media.upload_id]
