"""Creating, editing and deleting posts."""

import dataclasses
from dataclasses import dataclass
from hashlib import blake2b

from msgspec import msgpack
from msgspec.structs import replace

from candidates.known_posts import Card, KnownPosts
from feed_server.accounts.profiles import check_active
from feed_server.limits import THREAD_DEPTH
from feed_server.reading.posts import PostName, PostReader, resolve
from feed_server.writing.committer import Committer
from feed_storage.caches import Caches
from feed_storage.errors import Denied, NotAllowed
from feed_storage.records.activity import of_creating, of_deleting
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import Clock
from feed_storage.records.entries import Entries
from feed_storage.records.media import Media
from feed_storage.records.posts import Audience, Counts, Edit, Idempotency, Post, Reaction
from feed_storage.records.profiles import NO_PROFILE, Kind, Profile


@dataclass(frozen=True, slots=True)
class Draft:
    author_id: str
    text: str = ""
    audience: Audience = Audience.PUBLIC
    attributes: str = ""
    external_id: str = ""
    reply_to: PostName | None = None
    repost_of: PostName | None = None
    place_id: str = ""
    # The author posts by themselves, and not through a backend that has approved it.
    is_unapproved: bool = False
    media: tuple[Media, ...] = ()


def _digest(draft: Draft) -> bytes:
    """Of what the caller asked for, which doesn't include whether an upload has become ready since."""
    media = tuple(replace(each, renditions=()) if each.upload_id else each for each in draft.media)
    return blake2b(
        msgpack.encode(dataclasses.replace(draft, media=media, is_unapproved=False)), digest_size=16
    ).digest()


def _outdated_by(author: int, target: int) -> Stale:
    if not target:
        return Stale(timelines=[author])
    return Stale(timelines=[author], counts=[target], reactions=[author], seen=[author])


def _check_writable(known: KnownPosts, post_id: int, name: PostName, is_backend: bool) -> None:
    """A backend may write to a post that its user has muted. To a viewer token, that post doesn't exist."""
    is_seen, is_writable = not known.obstacle(post_id), not known.obstacle(post_id, to_write=True)
    if not (is_seen or (is_writable and is_backend)):
        raise name.not_found()
    if not is_writable:
        raise Denied(f"{name.field}: the author is kept from its thread or group, and may only read or delete it")


def _shown(known: KnownPosts, post_id: int) -> Card:
    """The answer to a write. It has no content if its author may not see the post, as after a takedown."""
    card = known.card(post_id)
    if known.obstacle(post_id):
        return Card(replace(card.post, text="", attributes="", media=(), place=0), Counts(), Reaction())
    return card


class PostWriter:
    def __init__(self, caches: Caches, reader: PostReader, committer: Committer, clock: Clock) -> None:
        self._caches, self._accounts, self._posts = caches, caches.accounts, caches.store.posts
        self._reader, self._committer, self._clock = reader, committer, clock

    async def create(self, draft: Draft, idempotency_key: str) -> Card:
        author = (await self._accounts.intern([draft.author_id]))[draft.author_id]
        profile = await self._caches.profiles.one(author)
        check_active("author_id", profile)
        digest = _digest(draft)
        idempotency = Idempotency(idempotency_key, digest) if idempotency_key else None
        name = draft.reply_to or draft.repost_of
        is_aimed = name or draft.place_id
        # A repeat gets its first answer even if the target has gone since.
        if is_aimed and idempotency and (earlier := await self._posts.created_with(author, idempotency, self._clock())):
            return await self._own(draft.author_id, earlier)
        target = await self._target(draft, name) if name else None
        place, place_profile = await self._place(draft, author) if draft.place_id else (0, NO_PROFILE)
        stale = _outdated_by(author, target.id if target else 0)

        async def write(post_id: int) -> tuple[Post, int]:
            post = Post(
                *(post_id, author, draft.author_id, draft.audience, draft.text, draft.attributes, draft.external_id),
                ancestors=(*target.ancestors, target.id) if target and draft.reply_to else (),
                original=target.id if target and draft.repost_of else 0,
                target_author=target.author if target else 0,
                place=place,
                place_id=draft.place_id,
                media=draft.media,
                is_late=not all(media.renditions for media in draft.media),
            )
            change = Change(post_id, stale, author, Entries.of([post]).pack(), post_id if place or post.uploads else 0)
            return post, await self._posts.create(post, of_creating(post, target), idempotency, change)

        post, stored = await self._committer.commit(stale, write)
        if stored != post.id:
            return await self._own(draft.author_id, stored)
        if post.media:
            # Whether its URLs need a signature depends on the posts above it too.
            return await self._own(draft.author_id, stored)
        return Card(post, Counts(), Reaction(), profile, place_profile)

    async def update(self, author_id: str, name: PostName, edit: Edit) -> Card:
        known, post = await self._owned(author_id, name)
        if post.deleted or post.taken_down:
            raise name.not_found()
        # Showing a post to fewer people harms nobody, and refusing it would leave the post where it is not wanted.
        if not (edit.audience and edit.audience > post.audience and edit == Edit(audience=edit.audience)):
            check_active("author_id", known.viewer.profile)
            _check_writable(known, post.id, name, is_backend=True)
        if edit == Edit():
            return _shown(known, post.id)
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

        async def write(change: int) -> None:
            follow_up = post.id if post.uploads else 0
            await self._posts.delete(post, activity, Change(change, stale, follow_up=follow_up, uploads=post.uploads))

        await self._committer.commit(stale, write, takes_away=True)

    async def take_down(self, name: PostName, is_down: bool) -> None:
        [post_id] = await resolve(self._caches, [name.value])
        post = (await self._posts.get([post_id])).get(post_id)
        if not post or post.deleted or post.is_pointer:
            raise name.not_found()
        stale, edit = Stale(posts=[post_id]), Edit(taken_down=is_down)
        await self._committer.commit(
            stale, lambda change: self._posts.edit(post_id, edit, 0, Change(change, stale)), takes_away=True
        )

    async def _place(self, draft: Draft, author: int) -> tuple[int, Profile]:
        place = await self._accounts.find(draft.place_id)
        profile, graph = await self._caches.profiles.one(place), await self._caches.graphs.one(author)
        if profile.kind is Kind.PERSON or profile.is_gone or place == author:
            raise NotAllowed("place_id: must be another account, and a page or a group")
        is_member = profile.kind is Kind.GROUP and place in graph.following
        if place in graph.barred or (not is_member and (profile.is_closed or draft.is_unapproved)):
            raise Denied("place_id: the author may not post there")
        return place, profile

    async def _target(self, draft: Draft, name: PostName) -> Post:
        known, post_id = await self._reader.open(draft.author_id, name)
        _check_writable(known, post_id, name, is_backend=not draft.is_unapproved)
        target = known.shown_by(post_id)
        if draft.repost_of and not known.is_public(target):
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
        return _shown(known, post_id)
