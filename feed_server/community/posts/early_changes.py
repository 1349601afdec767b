"""Remembers a delete or a narrower audience that arrives before its post, and applies it when the post comes."""

from feed_server.community.committer import Committer
from feed_server.community.posts.copy_applier import CopyApplier
from feed_server.community.posts.post_changes import delete_post, edit_post
from feed_storage.records.clock import Clock
from feed_storage.records.posts import Audience, Edit, Post
from feed_storage.store.contract import Store
from feed_storage.store.removals import Removals


class EarlyChanges:
    def __init__(self, store: Store, committer: Committer, clock: Clock) -> None:
        self._posts, self._committer, self._clock = store.posts, committer, clock
        self.removals, self.applier = Removals(store), CopyApplier(store, committer, clock)

    async def remember_delete(self, author_id: str, external_id: str) -> None:
        await self.removals.note_deleted(author_id, external_id, self._clock())
        await self.applier.delete_waiting(author_id, external_id)

    async def remember_audience(self, author_id: str, external_id: str, audience: Audience) -> None:
        await self.removals.note_audience(author_id, external_id, audience)

    async def catch_up(self, post: Post) -> bool:
        """For a post that `CreatePost` has just stored: applies what came meanwhile. Returns whether it changed."""
        removal = await self.removals.of_post(post.author_id, post.external_id)
        if is_narrowed := removal.audience > post.audience:
            await edit_post(self._posts, self._committer, post, Edit(audience=Audience(removal.audience)), 0)
        if removal.deleted:
            await delete_post(self._posts, self._committer, post, self._clock())
        await self.applier.apply([post.external_id])
        return is_narrowed or bool(removal.deleted)
