"""Writes to a store as the server would, with IDs from a clock that the test moves."""

import secrets
from operator import attrgetter

from feed_storage.activity.opening import open_log
from feed_storage.records.activity import done_to, of_creating, of_deleting
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import DAY, system_clock
from feed_storage.records.entries import Entries
from feed_storage.records.ids import id_at
from feed_storage.records.posts import Edit, Idempotency, Post
from tests.feed_storage.activity.records import records_of, whole


class Ticking:
    """Starts well in the past, since a CQL store trusts no time that is ahead of its own."""

    def __init__(self):
        self.now = system_clock() - 1000 * DAY

    def __call__(self):
        return self.now


class Acting:
    def __init__(self, store, clock, generator=1, log_of=open_log):
        self.store, self.clock, self.generator, self.log_of = store, clock, generator, log_of

    def next_id(self):
        self.clock.now += 1
        return id_at(self.clock.now, self.generator)

    def change(self, author=0):
        return Change(self.next_id(), Stale(), author)

    async def account(self, name):
        return (await self.store.accounts.intern([name]))[name]

    async def draft(self, name="author", reply_to=None, repost_of=None, **fields):
        target = reply_to or repost_of
        author = await self.account(name)
        return Post(
            *(self.next_id(), author, name),
            ancestors=(*reply_to.ancestors, reply_to.id) if reply_to else (),
            original=repost_of.id if repost_of else 0,
            target_author=target.author if target else 0,
            **fields,
        )

    async def create(self, post, target=None, key=None, digest=b"content"):
        change = Change(post.id, Stale(), post.author, Entries.of([post]).pack())
        return await self.store.posts.create(
            post, of_creating(post, target), Idempotency(key, digest) if key else None, change
        )

    async def post(self, name="author", reply_to=None, repost_of=None, key=None, **fields):
        post = await self.draft(name, reply_to, repost_of, **fields)
        assert await self.create(post, reply_to or repost_of, key) == post.id
        return post

    async def edit(self, post, **fields):
        await self.store.posts.edit(post.id, Edit(**fields), self.clock(), self.change())

    async def delete(self, post, target=None):
        await self.store.posts.delete(post, of_deleting(post, target, self.clock()), self.change())

    def event(self, actor, action, post, time=None, key=None):
        self.clock.now += 1
        return done_to(post, action, actor, time or self.clock(), key or secrets.token_bytes(16))

    async def do(self, *event, **options):
        await self.store.actions.record([self.event(*event, **options)], self.change())

    async def follow(self, account, *targets):
        return await self.store.ties.follow(account, targets, self.change())

    async def block(self, account, target):
        await self.store.ties.block(account, target, self.change())

    async def end(self, tie, account, target):
        await self.store.ties.end(tie, account, target, self.change())

    async def actions(self):
        """Of the whole log. Each partition has an order of its own, so they are in order of time."""
        return [row.action for row in sorted(records_of(await whole(self.log_of(self.store))), key=attrgetter("time"))]

    async def pending(self):
        return (await self.store.outbox.pending(100_000)).tolist()
