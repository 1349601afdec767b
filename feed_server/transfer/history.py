"""Turns a stretch of post and event rows into the records that the live calls would have written."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from feed_server.transfer.post_ids import PostIds
from feed_server.transfer.report import Adjustment, Outcome
from feed_server.transfer.shift import Calendar
from feed_storage.records.activity import LIKE, UNLIKE, dated_key, done_to, of_creating, of_deleting
from feed_storage.records.changes import Stale
from feed_storage.records.media import Media
from feed_storage.records.posts import Audience, Post
from feed_storage.truth.contract import Store
from feed_storage.truth.imports import HistoryBatch

IN_ORDER = """
    SELECT coalesce(events.account, posts.account), coalesce(events.post, posts.post),
        coalesce(events.time, posts.time), action, coalesce(dwell_ms, 0),
        text, audience, attributes, media, target, is_repost, deleted
    FROM steps
    LEFT JOIN posts ON posts.line = iif(is_event, NULL, steps.line)
    LEFT JOIN events ON events.line = iif(is_event, steps.line, NULL)
    ORDER BY step"""


class Step(NamedTuple):
    """A row of `IN_ORDER`: an event if it has an action, and otherwise a post."""

    account: str
    post: str
    time: int
    action: str | None
    dwell_ms: int
    text: str
    audience: int
    attributes: str
    media: str
    target: str | None
    is_repost: bool
    deleted: int | None


class Plan:
    """What one transaction will write, worked out from the store as it is now."""

    def __init__(self, store: Store, calendar: Calendar, accounts: dict[str, int]) -> None:
        self.batch = HistoryBatch()
        self.events = 0
        self.posts: Counter[Outcome] = Counter()
        self.adjusted: Counter[Adjustment] = Counter()
        self._store, self._calendar, self._accounts = store, calendar, accounts
        self._ids = PostIds(store.imports)
        self._by_id: dict[int, Post] = {}
        self._named: dict[str, Post] = {}
        self._stored: set[int] = set()
        # By account and original: whether a repost is live, where this batch has changed that.
        self._reposts: dict[tuple[int, int], bool] = {}

    async def add(self, steps: Sequence[Step]) -> None:
        await self._read_posts({step.post for step in steps} | {step.target for step in steps if step.target})
        new = (step for step in steps if step.post not in self._named and not step.action)
        await self._ids.prepare({self._calendar.place(step.time) for step in new})
        for step in steps:
            if step.action:
                self._add_event(step, step.action)
            elif step.post in self._named:
                self._apply_removals(step, self._named[step.post])
            else:
                await self._add_post(step)

    @property
    def takes_away(self) -> bool:
        return bool(self.batch.deleted) or not self._stored.isdisjoint(self.batch.narrowed)

    def stale(self) -> Stale:
        posts = self.batch.added + self.batch.deleted
        liked = {row.post for row in self.batch.activity if row.action in (LIKE, UNLIKE)}
        actors = sorted({row.actor for row in self.batch.activity})
        return Stale(
            posts=sorted({post.id for post in posts}.union(self.batch.narrowed)),
            counts=sorted(liked.union(post.parent or post.original for post in posts if post.target_author)),
            timelines=sorted({post.author for post in posts}),
            reactions=actors,
            seen=actors,
        )

    async def _read_posts(self, external_ids: set[str]) -> None:
        posts = self._store.posts
        found = await posts.get((await posts.by_external_id(external_ids)).values())
        targets = {post.original or post.parent for post in found.values() if post.target_author}
        self._by_id = found | await posts.get(targets - found.keys())
        self._named = {post.external_id: post for post in found.values()}
        self._stored = set(self._by_id)

    def _meant_by(self, external_id: str) -> Post:
        post = self._named[external_id]
        return self._by_id[post.original] if post.original else post

    def _time(self, step: Step, target: Post | None) -> int:
        time = self._calendar.place(step.time)
        if self._calendar.is_future(step.time):
            self.adjusted[Adjustment.FUTURE] += 1
        elif target and time < target.created:
            self.adjusted[Adjustment.EARLY] += 1
        return max(time, target.created) if target else time

    def _add_event(self, step: Step, action: str) -> None:
        post = self._meant_by(step.post)
        key = dated_key(step.time, "import", step.account, step.post, action, step.dwell_ms)
        actor = self._accounts[step.account]
        self.batch.activity.append(done_to(post, action, actor, self._time(step, post), key, step.dwell_ms))
        self.events += 1

    async def _add_post(self, step: Step) -> None:
        author = self._accounts[step.account]
        target = self._meant_by(step.target) if step.target else None
        original = target.id if target and step.is_repost else 0
        # Kept as deleted, so that rows can name it, and a repeat can't bring it in once the first is undone.
        second = bool(original) and not step.deleted and not await self._claim_repost(author, original)
        deleted = second or bool(step.deleted)
        post = Post(
            id=await self._ids.take(self._time(step, target)),
            author=author,
            author_id=step.account,
            audience=Audience(step.audience),
            text="" if deleted else step.text,
            attributes="" if deleted else step.attributes,
            external_id=step.post,
            ancestors=(*target.ancestors, target.id) if target and not original else (),
            original=original,
            target_author=target.author if target else 0,
            deleted=deleted,
            media=msgspec.json.decode(step.media, type=tuple[Media, ...]) if step.media and not deleted else (),
        )
        self._named[step.post] = self._by_id[post.id] = post
        self.batch.added.append(post)
        self.posts[Outcome.SECOND_REPOST if second else Outcome.ADDED] += 1
        if not second:
            self.batch.activity += of_creating(post, target)
        if step.deleted:
            self._note_deletion(post, step.deleted)
        elif post.audience is Audience.FOLLOWERS:
            self.batch.narrowed.append(post.id)

    async def _claim_repost(self, account: int, original: int) -> bool:
        live = self._reposts.get((account, original))
        if live is None and original in self._stored:
            reaction = (await self._store.history.reactions_to(account, [original])).get(original)
            live = bool(reaction and reaction.repost)
        self._reposts[account, original] = True
        return not live

    def _apply_removals(self, step: Step, post: Post) -> None:
        if post.deleted:
            return
        if step.deleted:
            self.batch.deleted.append(post)
            self.posts[Outcome.DELETED] += 1
            self._note_deletion(post, step.deleted)
            if post.original:
                self._reposts[post.author, post.original] = False
        elif step.audience in (Audience.FOLLOWERS, Audience.FRIENDS):
            self.batch.narrowed.append(post.id)
            if step.audience == Audience.FRIENDS:
                self.batch.for_friends.add(post.id)

    def _note_deletion(self, post: Post, time: int) -> None:
        target = self._by_id.get(post.original or post.parent)
        self.batch.activity += of_deleting(post, target, max(post.created, self._calendar.place(time)))
