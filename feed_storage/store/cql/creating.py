"""Creates a post that must claim unique names.

The attempt is saved in the redo log first, so that any writer that meets one of its claims can finish it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct, msgpack
from msgspec.structs import replace

from feed_storage.errors import Conflict
from feed_storage.records.activity import Activity
from feed_storage.records.changes import Change
from feed_storage.records.clock import DAY
from feed_storage.records.ids import MAX_ID, PUT_GENERATORS, generator_of
from feed_storage.records.posts import Idempotency, Post
from feed_storage.store.cql.actions import CqlActions
from feed_storage.store.cql.claims import EXTERNAL, KEY_SECONDS, PAST_ID, Claim, Claims, key_name, names_of, repost_name
from feed_storage.store.cql.database import Database
from feed_storage.store.cql.import_turns import ImportTurns
from feed_storage.store.cql.outbox import CqlOutbox
from feed_storage.store.cql.post_rows import PostRows, read_posts
from feed_storage.store.cql.redo_log import RedoLog

OTHER_CONTENT = "idempotency_key: this key was used for a post with other content"


class Attempt(Struct, frozen=True):
    post: Post
    activity: Sequence[Activity]
    idempotency: Idempotency | None
    change: Change

    @property
    def name(self) -> bytes:
        return b"post %d" % self.change.id

    def late(self) -> "Attempt":
        """The watermark may have passed its ID by now, so the outbox is asked to give it a fresh entry."""
        if self.post.original or self.change.is_backdated:
            return self
        return replace(self, post=replace(self.post, is_late=True), change=replace(self.change, follow_up=self.post.id))


@dataclass
class Creator:
    database: Database
    claims: Claims
    redo_log: RedoLog
    rows: PostRows
    actions: CqlActions
    outbox: CqlOutbox
    imports: ImportTurns

    async def create(self, attempt: Attempt) -> int:
        if not (attempt.idempotency or attempt.post.original or attempt.post.external_id):
            return await self._write(attempt)
        await self.redo_log.put(attempt.name, msgpack.encode(attempt), KEY_SECONDS)
        return await self._carry_on(attempt)

    async def post_of(self, claim: Claim) -> Post | None:
        """The claim's post, after completing or aborting the write that made the claim.

        Without a post, the claim is void.
        """
        if post := await self._read(claim.post):
            return post
        if logged := await self.redo_log.get(claim.holder):
            with suppress(Conflict):
                await self._carry_on(msgpack.decode(logged, type=Attempt).late())
        else:
            await self.imports.end(claim.holder)
        return await self._read(claim.post)

    async def win(self, name: str, claim: Claim, now: int = 0) -> Claim:
        """Takes the name unless another post has it. Returns the claim that stands."""
        held = await self.claims.take(name, claim)
        while not held or held.holder != claim.holder:
            if held and not 0 < held.expires <= now:
                post = await self.post_of(held)
                if post and (held.expires or name in names_of(post)):
                    break
            held = await self.claims.take(name, claim, instead_of=held)
        return held

    async def _carry_on(self, attempt: Attempt) -> int:
        try:
            stored = await self._claim_and_write(attempt)
        except Conflict:
            await self.redo_log.drop(attempt.name)
            raise
        await self.redo_log.drop(attempt.name)
        return stored

    async def _claim_and_write(self, attempt: Attempt) -> int:
        """Claims names in a fixed order, so that finishing another writer's attempt never leads back to our own."""
        post, idempotency, claim = attempt.post, attempt.idempotency, Claim(attempt.post.id, attempt.name)
        if idempotency:
            key = key_name(post.author, idempotency.key)
            keyed = await self.win(
                key, claim._replace(digest=idempotency.digest, expires=post.created + DAY), post.created
            )
            if keyed.digest != idempotency.digest:
                raise Conflict(OTHER_CONTENT)
            if keyed.post != post.id:
                return keyed.post
        if generator_of(post.id) in PUT_GENERATORS:
            await self._claim_id(post, claim)
        if post.reposts and not post.deleted:
            repost = await self.win(repost_name(post.author, post.original), claim)
            if repost.post != post.id:
                if idempotency:
                    await self.claims.take(key, keyed._replace(post=repost.post), instead_of=keyed)
                return repost.post
        if post.external_id and (await self.win(EXTERNAL + post.external_id, claim)).post != post.id:
            raise Conflict("external_id: another post has this ID")
        return await self._write(attempt)

    async def _claim_id(self, post: Post, claim: Claim) -> None:
        """No lease protects an ID in the past. The claim only has to last until the post is written."""
        held = await self.win(f"{PAST_ID}{post.id}", claim._replace(expires=MAX_ID))
        if held.holder != claim.holder:
            raise Conflict("post_id: another post has this ID")

    async def _write(self, attempt: Attempt) -> int:
        activity = self.actions.arriving(attempt.activity, attempt.activity, attempt.change.id)
        await self.outbox.commit(self.rows.adding(attempt.post) + activity, attempt.change)
        return attempt.post.id

    async def _read(self, post: int) -> Post | None:
        return (await read_posts(self.database, [post])).get(post)
