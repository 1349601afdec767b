"""The work that follows the storing of a post: attaching finished uploads, and creating pointers.

A pointer is an extra feed entry that stands for the post. There are three uses. A post in a page or group gets one for
that account's followers. A post whose media became ready late gets one with a fresh ID, for viewers who have already
polled past its own. And a post that `PutPost` stored under its original time gets one that only polls see, since it
keeps that old position in every feed.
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

# Polls are told only of backdated posts younger than this. An older one is treated like an imported post.
_NEWS = DAY


@dataclass
class PointerEntries:
    posts: Posts
    committer: Committer
    # `readiness` reports the state of a post's uploads, and `discard` deletes their files.
    readiness: Callable[[Post], Awaitable[UploadResults]]
    discard: Callable[[Post], Awaitable[None]]

    async def recheck(self, post_id: int) -> None:
        """Commits an outbox row that makes a worker run `follow_up` for this post."""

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
        # A deleted post gets this pointer too, since it may be undeleted later.
        place_pointer = await self._point_at_own_time(post, change.enters_place) if change.enters_place else 0
        if post.deleted:
            return
        edit = Edit(upload_results=await self.readiness(post))
        if (media := edit.edited_media(post)) != post.media:
            post = replace(post, media=media)
            if not post.is_pending:
                stale = Stale(posts=[post.id])
                late_author = post.author if post.is_late else 0

                async def write(ready: int) -> None:
                    await self.posts.edit(post.id, edit, 0, Change(ready, stale, late_author, follow_up=post.id))

                await self.committer.commit(stale, write)
        if change.is_backdated:
            if time_of(change.id) - post.created < _NEWS:
                if change.author:
                    await self._point(post, post.author, post.author_id, announces=post.id)
                if place_pointer and change.enters_place == post.place:
                    await self._point(post, post.place, post.place_id, announces=place_pointer)
        # A change names an author only if it created the post or made it ready. A plain recheck must create no pointer:
        # it may run after the idempotency key that prevents a duplicate has expired.
        elif change.author and not post.is_pending:
            if post.is_late:
                await self._point(post, post.author, post.author_id)
            if post.place:
                await self._point(post, post.place, post.place_id)

    async def _point(self, post: Post, account: int, account_id: str, announces: int = 0) -> None:
        # The key begins with a control character, which callers' keys can't hold, so it collides with none of theirs.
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
