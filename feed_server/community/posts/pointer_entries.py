"""What follows from a post once it is stored: its media, and entries for it other than its own.

A pointer is a further entry that stands for the post. One brings it to the followers of its page or group. One brings
a post whose media was late to those who have already polled past its own ID. A post that `PutPost` stored at its own
time keeps that place in every feed, so its late arrival is announced by a pointer that only polls see.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from feed_server.community.committer import Committer
from feed_server.community.posts.past_ids import past_id
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import DAY
from feed_storage.records.entries import Entries
from feed_storage.records.ids import time_of
from feed_storage.records.media import UploadResults
from feed_storage.records.posts import Edit, Idempotency, Post, pointer_to
from feed_storage.store.contract import Posts

# A post that is older than this when it arrives is history, as an imported one is, and polls don't get it.
_NEWS = DAY


@dataclass
class Announcer:
    posts: Posts
    committer: Committer
    # What has become of a post's uploads, and the removal of those that it has lost.
    readiness: Callable[[Post], Awaitable[UploadResults]]
    discard: Callable[[Post], Awaitable[None]]

    async def recheck(self, post_id: int) -> None:
        """Returns once the outbox is sure to look at the post again."""

        async def write(change: int) -> None:
            await self.posts.edit(post_id, Edit(), 0, Change(change, Stale(), follow_up=post_id))

        await self.committer.commit(Stale(), write)

    async def follow_up(self, change: Change) -> None:
        """The outbox runs this at least once, and repeating it does no harm."""
        post = (await self.posts.get([change.follow_up]))[change.follow_up]
        kept = {upload.upload_id for upload in post.uploads}
        if lost := tuple(upload for upload in change.uploads if upload.upload_id not in kept):
            await self.discard(replace(post, media=lost))
            # A newer version may have named one of them again meanwhile.
            post = (await self.posts.get([post.id]))[post.id]
        # Even for a deleted post, which may be undeleted.
        in_place = await self._point_at_own_time(post, change.enters_place) if change.enters_place else 0
        if post.deleted:
            return
        edit = Edit(upload_results=await self.readiness(post))
        if (media := edit.edited_media(post)) != post.media:
            post = replace(post, media=media)
            if not post.is_pending:
                stale = Stale(posts=[post.id])
                announcer = post.author if post.is_late else 0

                async def write(ready: int) -> None:
                    await self.posts.edit(post.id, edit, 0, Change(ready, stale, announcer, follow_up=post.id))

                await self.committer.commit(stale, write)
        if change.is_backdated:
            if time_of(change.id) - post.created < _NEWS:
                if change.author:
                    await self._point(post, post.author, post.author_id, announces=post.id)
                if in_place and change.enters_place == post.place:
                    await self._point(post, post.place, post.place_id, announces=in_place)
        # Only the changes that made it or made it ready name its author. A recheck may come after the key that
        # keeps a pointer single has expired.
        elif change.author and not post.is_pending:
            if post.is_late:
                await self._point(post, post.author, post.author_id)
            if post.place:
                await self._point(post, post.place, post.place_id)

    async def _point(self, post: Post, account: int, account_id: str, announces: int = 0) -> None:
        # No caller's key can hold a control character.
        once = Idempotency(f"\x1f{post.id}" + " for polls" * bool(announces), b"")
        await self._store(lambda change: pointer_to(post, change, account, account_id, announces), account, once)

    async def _point_at_own_time(self, post: Post, place: int) -> int:
        """Returns the ID of the pointer in this page or group."""
        wanted = pointer_to(post, 0, place, post.place_id if place == post.place else "")
        entry, is_stored = await past_id(self.posts, post.created, f"{post.id} {place}", post.id, like=wanted)
        if not is_stored:
            await self._store(lambda _: replace(wanted, id=entry), place, None)
        return entry

    async def _store(self, pointer_for: Callable[[int], Post], account: int, once: Idempotency | None) -> None:
        stale = Stale(timelines=[account])

        async def write(change: int) -> None:
            pointer = pointer_for(change)
            await self.posts.create(pointer, [], once, Change(change, stale, account, Entries.of([pointer]).pack()))

        await self.committer.commit(stale, write)
