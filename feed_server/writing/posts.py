"""Creating, editing and deleting posts."""

from dataclasses import dataclass
from hashlib import blake2b

from msgspec import msgpack
from msgspec.structs import replace

from candidates.known_posts import Card, KnownPosts
from feed_server.limits import THREAD_DEPTH
from feed_server.reading.posts import PostName, PostReader
from feed_server.writing.committer import Committer
from feed_storage.caches import Caches
from feed_storage.errors import Denied, NotAllowed
from feed_storage.records.activity import of_creating, of_deleting
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import Clock
from feed_storage.records.entries import Entries
from feed_storage.records.posts import Audience, Counts, Edit, Idempotency, Post, Reaction


@dataclass(frozen=True, slots=True)
class Draft:
    author_id: str
    text: str = ""
    audience: Audience = Audience.PUBLIC
    attributes: str = ""
    external_id: str = ""
    reply_to: PostName | None = None
    repost_of: PostName | None = None


def _outdated_by(author: int, target: int) -> Stale:
    if not target:
        return Stale(timelines=[author])
    return Stale(timelines=[author], counts=[target], reactions=[author], seen=[author])


class PostWriter:
    def __init__(self, caches: Caches, reader: PostReader, committer: Committer, clock: Clock) -> None:
        self._accounts, self._posts = caches.accounts, caches.store.posts
        self._reader, self._committer, self._clock = reader, committer, clock

    async def create(self, draft: Draft, idempotency_key: str) -> Card:
        author = (await self._accounts.intern([draft.author_id]))[draft.author_id]
        digest = blake2b(msgpack.encode(draft), digest_size=16).digest()
        idempotency = Idempotency(idempotency_key, digest) if idempotency_key else None
        name = draft.reply_to or draft.repost_of
        # A repeat gets its first answer even if the target has gone since.
        if name and idempotency and (earlier := await self._posts.created_with(author, idempotency, self._clock())):
            return await self._own(draft.author_id, earlier)
        target = await self._target(draft, name) if name else None
        stale = _outdated_by(author, target.id if target else 0)

        async def write(post_id: int) -> tuple[Post, int]:
            post = Post(
                *(post_id, author, draft.author_id, draft.audience, draft.text, draft.attributes, draft.external_id),
                ancestors=(*target.ancestors, target.id) if target and draft.reply_to else (),
                original=target.id if target and draft.repost_of else 0,
                target_author=target.author if target else 0,
            )
            change = Change(post_id, stale, author, Entries.of([post]).pack())
            return post, await self._posts.create(post, of_creating(post, target), idempotency, change)

        post, stored = await self._committer.commit(stale, write)
        return Card(post, Counts(), Reaction()) if stored == post.id else await self._own(draft.author_id, stored)

    async def update(self, author_id: str, name: PostName, edit: Edit) -> Card:
        known, post = await self._owned(author_id, name)
        if post.deleted:
            raise name.not_found()
        if edit == Edit():
            return known.card(post.id)
        stale = Stale(posts=[post.id])
        await self._committer.commit(
            stale,
            lambda change: self._posts.edit(post.id, edit, self._clock(), Change(change, stale)),
            takes_away=edit.audience not in (None, Audience.PUBLIC),
        )
        return await self._own(author_id, post.id)

    async def delete(self, author_id: str, name: PostName) -> None:
        known, post = await self._owned(author_id, name)
        target = known.posts.get(post.parent or post.original)
        stale = replace(_outdated_by(post.author, post.parent or post.original), posts=[post.id])
        activity = of_deleting(post, target, self._clock())
        await self._committer.commit(
            stale, lambda change: self._posts.delete(post, activity, Change(change, stale)), takes_away=True
        )

    async def _target(self, draft: Draft, name: PostName) -> Post:
        target = await self._reader.shown_by(draft.author_id, name)
        if draft.repost_of and target.audience is not Audience.PUBLIC:
            raise NotAllowed(f"{name.field}: only a public post can be reposted")
        if draft.reply_to and len(target.ancestors) >= THREAD_DEPTH:
            raise NotAllowed(f"{name.field}: the thread is at its limit of {THREAD_DEPTH} levels; reply further up")
        return target

    async def _owned(self, author_id: str, name: PostName) -> tuple[KnownPosts, Post]:
        known, post_id = await self._reader.open(author_id, name)
        post = known.posts.get(post_id)
        if post and post.author == known.viewer.number:
            return known, post
        raise name.not_found() if known.obstacle(post_id) else Denied("author_id: the post is another account's")

    async def _own(self, author_id: str, post_id: int) -> Card:
        known, _ = await self._reader.open(author_id, PostName("post_id", post_id))
        return known.card(post_id)
