"""What follows from a post once it is stored: its media, and entries for it other than its own.

A pointer is an entry with a fresh ID that stands for the post. One brings it to the followers of its page or
group. One brings a post whose media was late to those who have already polled past its own ID.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from feed_server.writing.committer import Committer
from feed_storage.records.changes import Change, Stale
from feed_storage.records.entries import Entries
from feed_storage.records.media import Media
from feed_storage.records.posts import Edit, Idempotency, Post
from feed_storage.truth.contract import Posts


@dataclass
class Announcer:
    posts: Posts
    committer: Committer
    # A post's media as they now stand, and the removal of a deleted post's files.
    readiness: Callable[[Post], Awaitable[tuple[Media, ...]]]
    discard: Callable[[Post], Awaitable[None]]

    async def recheck(self, post_id: int) -> None:
        """Returns once the outbox is sure to look at the post again."""

        async def write(change: int) -> None:
            await self.posts.edit(post_id, Edit(), 0, Change(change, Stale(), follow_up=post_id))

        await self.committer.commit(Stale(), write)

    async def follow_up(self, change: Change) -> None:
        """The outbox runs this at least once, and repeating it does no harm."""
        post = (await self.posts.get([change.follow_up]))[change.follow_up]
        if post.deleted:
            if change.uploads:
                await self.discard(replace(post, media=change.uploads))
            return
        if post.uploads and (media := await self.readiness(post)) != post.media:
            post = replace(post, media=media)
            if not post.is_pending:
                stale, edit = Stale(posts=[post.id]), Edit(media=media)

                async def write(ready: int) -> None:
                    await self.posts.edit(post.id, edit, 0, Change(ready, stale, post.author, follow_up=post.id))

                await self.committer.commit(stale, write)
        # Only the changes that made it or made it ready name its author. A recheck may come after the key that
        # keeps a pointer single has expired.
        if change.author and not post.is_pending:
            if post.is_late:
                await self._point(post, post.author, post.author_id)
            if post.place:
                await self._point(post, post.place, post.place_id)

    async def _point(self, post: Post, account: int, account_id: str) -> None:
        # No caller's key can hold a control character.
        stale, once = Stale(timelines=[account]), Idempotency(f"\x1f{post.id}", b"")

        async def write(entry: int) -> None:
            pointer = Post(entry, account, account_id, original=post.id, target_author=post.author, is_pointer=True)
            await self.posts.create(pointer, [], once, Change(entry, stale, account, Entries.of([pointer]).pack()))

        await self.committer.commit(stale, write)
