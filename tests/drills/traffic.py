"""Steady reads and writes by a small community, spread over the servers, and written into a ledger."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count, product
from time import monotonic
from typing import NamedTuple

import homefeed
from feed_storage.store.cql.database import side_by_side
from homefeed.v1.feed_pb2 import Degradation
from tests.drills.ledger import Audit, Counts, Ledger, Page, Post, Session, Write

_VIEWERS, _AUTHORS, _READERS = 6, 12, 3
# Apart from those that the drills make, so that the feeds never run empty.
_MOST_BLOCKS = 12
_AUDITOR = "auditor"
_ORDERS = (homefeed.FEED_ORDER_RANKED, homefeed.FEED_ORDER_RANKED, homefeed.FEED_ORDER_CHRONOLOGICAL)
_ACTIONS = {"impression": homefeed.ACTION_IMPRESSION, "click": homefeed.ACTION_CLICK, "dwell": homefeed.ACTION_DWELL}


class Pace(NamedTuple):
    write_seconds: float = 0.08
    read_seconds: float = 0.1
    most_writing: int = 50
    # The share of writes that are batches of events. A batch has some pages, with an event for each post.
    batch_share: float = 0.1
    batch_pages: int = 1
    page_size: int = 20
    # For each click, and each dwell.
    impressions: int = 8

    def slower(self, times):
        return self._replace(write_seconds=self.write_seconds * times, read_seconds=self.read_seconds * times)


class Traffic:
    def __init__(self, name, clients, pace):
        self.name, self.ledger, self._pace = name, Ledger(), pace
        # As behind a load balancer, a drill takes out the client of a server that it has killed.
        self.clients = list(clients)
        self.viewers = [f"{name}-viewer-{number}" for number in range(_VIEWERS)]
        self.authors = [f"{name}-author-{number}" for number in range(_AUTHORS)]
        # It is closed, and has every author but only half of the viewers.
        self.group = f"{name}-group"
        self.failed_reads, self.failed_writes, self.degradations = Counter(), Counter(), Counter()
        # The writes, events and pages that have succeeded.
        self.done = Counter()
        self.restarts = 0
        # The acknowledged posts that the traffic may delete or act on, and each repost by its author and original.
        self._live, self._reposts = [], {}
        self.random, self._numbers, self._is_running = random.Random(name), count(), False

    @asynccontextmanager
    async def running(self):
        """On leaving, sessions are paged to their ends and writes are waited for."""
        await self._any().update_account(self.group, kind=homefeed.ACCOUNT_KIND_GROUP, protected=True)
        await asyncio.gather(*(self._any().follow(member, self.group) for member in (*self.authors, _AUDITOR)))
        await asyncio.gather(*(self.follow(viewer, self.group) for viewer in self.viewers[: _VIEWERS // 2]))
        # The last two authors are left to be followed under way.
        most = self._pace.most_writing
        await side_by_side(lambda pair: self.follow(*pair), product(self.viewers, self.authors[:-2]), most)
        posts = await side_by_side(self.post, self.authors * 2, most)
        # So that even the shortest drill has one of each.
        await asyncio.gather(
            self.post(self.authors[2], parent=posts[3]),
            self.post(self.authors[2], original=posts[-1]),
            self.post(self.authors[-1], group=self.group),
            self.record_events(self.viewers[0]),
        )
        self.failed_writes.clear()
        self._is_running = True
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_writing(group))
            for _ in range(_READERS):
                group.create_task(self._keep_reading())
            yield
            self._is_running = False

    async def post(self, author, client=None, *, parent="", original="", group=""):
        """Returns its name, if it was acknowledged."""
        name = f"{self.name}-post-{next(self._numbers)}"
        post = self.ledger.posts[name] = Post(author, Write(), 0, parent, original, group)
        if original:
            self._reposts[author, original] = name
        targets = {"reply_to": parent or None, "repost_of": original or None, "place_id": group}
        call = (client or self._any()).create_post(author, "" if original else name, external_id=name, **targets)
        if not (made := await self._write(post.write, call)):
            return None
        post.id = made.post_id
        if not original:
            self.ledger.events["", post.id, "post"] = post.write
        # The first two authors and their posts are left to the drills.
        if author in self.authors[2:]:
            self._live.append(name)
        return name

    async def delete(self, name):
        post, write = self.ledger.posts[name], self.ledger.deletes.setdefault(name, Write())
        return await self._write(write, self._any().delete_post(post.author, post.id))

    async def follow(self, viewer, author):
        write = self.ledger.follows.setdefault((viewer, author), Write())
        return await self._write(write, self._any().follow(viewer, author))

    async def block(self, viewer, author, how="block"):
        write = self.ledger.blocks.setdefault((viewer, author), Write())
        return await self._write(write, getattr(self._any(), how)(viewer, author))

    async def like(self, viewer, name):
        write = self.ledger.likes.setdefault((viewer, name), Write())
        self.ledger.events[viewer, self.ledger.posts[name].id, "like"] = write
        return await self._write(write, self._any().record_event(viewer, name, homefeed.ACTION_LIKE, request_id=viewer))

    async def record_events(self, viewer):
        """A batch is usually sent again if it fails, and now and then even if it doesn't."""
        pace, keys = self._pace, []
        live = [post.id for name in self._live if not (post := self.ledger.posts[name]).original]
        for _ in range(pace.batch_pages):
            request = f"{self.name}-{next(self._numbers)}"
            posts = self.random.sample(live, min(pace.page_size, len(live)))
            actions = self.random.choices(list(_ACTIONS), (pace.impressions, 1, 1), k=len(posts))
            keys += ((request, post, action) for post, action in zip(posts, actions, strict=True))
        events = [
            homefeed.Event(
                event_id=f"{request}-{post}",
                viewer_id=viewer,
                post_id=post,
                action=_ACTIONS[action],
                dwell_ms=1500 if action == "dwell" else 0,
                request_id=request,
            )
            for request, post, action in keys
        ]
        self.ledger.events |= dict.fromkeys(keys, Write())
        write = Write()
        while events:
            if refused := await self._write(write, self._any().record_events(events), "batches"):
                # One that is refused, as for a post that the viewer can't see, stays in doubt.
                left_out = () if refused is True else {each.index for each in refused}
                kept = [key for index, key in enumerate(keys) if index not in left_out]
                self.done["events"] += sum(self.ledger.events[key] is not write for key in kept)
                self.ledger.events |= dict.fromkeys(kept, write)
            if self.random.random() > (0.05 if refused else 0.7):
                return

    async def page(self, session, client=None, **options):
        """Returns the response, if there was one, and the session that it belongs to."""
        sent = monotonic()
        try:
            page = await (client or self._any()).feed_page(session.viewer, **options)
        except homefeed.HomefeedError as error:
            self.failed_reads[error.status.name] += 1
            return None, session
        if page.session_restarted:
            self.restarts += 1
            session = Session(session.viewer)
        if not session.pages:
            self.ledger.sessions.append(session)
        said = frozenset(Degradation.Name(each).removeprefix("DEGRADATION_") for each in page.degradations)
        self.degradations.update(said)
        # A probe's post has no external ID, and can be recommended.
        names = [item.post.external_id or str(item.post.post_id) for item in page.items]
        beside = [item.parent.external_id for item in page.items if item.HasField("parent")]
        beside += [self._reposts.get((by, item.post.external_id)) for item in page.items for by in item.reposted_by]
        session.pages.append(Page(sent, monotonic(), names, page.next_since_id, said, not page.next_cursor, beside))
        self.done["pages"] += 1
        return page, session

    async def audit(self):
        client, counts, feeds = self.clients[0], {}, {}
        names = [name for name, post in self.ledger.posts.items() if not post.original]
        for start in range(0, len(names), 100):
            for post in await client.batch_get_posts(_AUDITOR, names[start : start + 100]):
                counts[post.external_id] = Counts(post.like_count, post.reply_count, post.repost_count)
        for viewer in {viewer for viewer, _ in self.ledger.follows}:
            pages = client.feed(viewer, order=homefeed.FEED_ORDER_CHRONOLOGICAL, page_size=200, peek=True).pages()
            feeds[viewer] = [item.post.external_id async for page in pages for item in page.items]
        return Audit(counts, feeds)

    def _any(self):
        return self.random.choice(self.clients)

    async def _write(self, write, call, kind="writes"):
        write.sent = min(write.sent, monotonic())
        try:
            answer = await call
        except homefeed.HomefeedError as error:
            self.failed_writes[error.status.name] += 1
            return None
        write.acknowledged = min(write.acknowledged, monotonic())
        self.done[kind] += 1
        return answer or True

    async def _write_something(self):
        ledger, choice, chance = self.ledger, self.random.choice, self.random.random()
        viewer, author, name = choice(self.viewers), choice(self.authors[2:]), choice(self._live)
        post, pair = ledger.posts[name], (viewer, author)
        is_plain = not (post.parent or post.original or post.group)
        if self.random.random() < self._pace.batch_share:
            return await self.record_events(viewer)
        if chance < 0.12 and len(self._live) > 1:
            self._live.remove(name)
            return await self.delete(name)
        if chance < 0.15 and ledger.is_following(*pair, monotonic()) and len(ledger.blocks) < _MOST_BLOCKS:
            return await self.block(*pair, choice(["block", "mute"]))
        if chance < 0.17 and viewer == self.viewers[0]:
            return await self.block(viewer, self.group, "unfollow")
        if chance < 0.35 and pair not in ledger.follows:
            return await self.follow(*pair)
        if chance < 0.35 and not post.original:
            return await self.like(viewer, name)
        if chance < 0.45 and is_plain:
            return await self.post(author, parent=name)
        if chance < 0.55 and is_plain and author != post.author and (author, name) not in self._reposts:
            return await self.post(author, original=name)
        return await self.post(author, group=self.group if chance > 0.9 else "")

    async def _keep_writing(self, group):
        room = asyncio.Semaphore(self._pace.most_writing)
        while self._is_running:
            await room.acquire()
            group.create_task(self._write_something()).add_done_callback(lambda _: room.release())
            await asyncio.sleep(self._pace.write_seconds)

    async def _keep_reading(self):
        while self._is_running:
            session, order, cursor = Session(self.random.choice(self.viewers)), self.random.choice(_ORDERS), ""
            while True:
                page, session = await self.page(session, order=order, cursor=cursor, page_size=15)
                await asyncio.sleep(self._pace.read_seconds)
                if not (page.next_cursor if page else self._is_running):
                    break
                cursor = page.next_cursor if page else cursor
