"""Steady reads and writes by a small community, spread over the servers, and written into a ledger."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count, product
from time import monotonic

import homefeed
from homefeed.v1.feed_pb2 import Degradation
from tests.drills.ledger import Audit, Ledger, Page, Post, Session, Write

_VIEWERS, _AUTHORS, _READERS = 6, 12, 3
_WRITE_SECONDS, _READ_SECONDS = 0.08, 0.1
_MOST_WRITING = 50
_ORDERS = (homefeed.FEED_ORDER_RANKED, homefeed.FEED_ORDER_RANKED, homefeed.FEED_ORDER_CHRONOLOGICAL)


class Traffic:
    def __init__(self, name, clients, slower):
        self.name, self.ledger, self._slower = name, Ledger(), slower
        # As behind a load balancer, a drill takes out the client of a server that it has killed.
        self.clients = list(clients)
        self.viewers = [f"{name}-viewer-{number}" for number in range(_VIEWERS)]
        self.authors = [f"{name}-author-{number}" for number in range(_AUTHORS)]
        self.failed_reads, self.failed_writes, self.degradations = Counter(), Counter(), Counter()
        self.restarts = 0
        self._random, self._numbers, self._is_running = random.Random(name), count(), False

    @asynccontextmanager
    async def running(self):
        """On leaving, sessions are paged to their ends and writes are waited for."""
        # The last two authors are left to be followed under way.
        await asyncio.gather(*(self.follow(*pair) for pair in product(self.viewers, self.authors[:-2])))
        await asyncio.gather(*(self.post(author) for author in self.authors * 2))
        self.failed_writes.clear()
        self._is_running = True
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_writing(group))
            for _ in range(_READERS):
                group.create_task(self._keep_reading())
            yield
            self._is_running = False

    async def post(self, author, client=None):
        """Returns its name, if it was acknowledged."""
        name = f"{self.name}-post-{next(self._numbers)}"
        post = self.ledger.posts[name] = Post(author, Write())
        if made := await self._write(post.write, (client or self._any()).create_post(author, name, external_id=name)):
            post.id = made.post_id
        return name if made else None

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
        return await self._write(write, self._any().record_event(viewer, name, homefeed.ACTION_LIKE))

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
        names = [item.post.external_id for item in page.items]
        session.pages.append(Page(sent, monotonic(), names, page.next_since_id, said, not page.next_cursor))
        return page, session

    async def audit(self):
        client, names, likes, feeds = self.clients[0], list(self.ledger.posts), {}, {}
        for start in range(0, len(names), 100):
            posts = await client.batch_get_posts("auditor", names[start : start + 100])
            likes |= {post.external_id: post.like_count for post in posts}
        for viewer in {viewer for viewer, _ in self.ledger.follows}:
            pages = client.feed(viewer, order=homefeed.FEED_ORDER_CHRONOLOGICAL, page_size=200, peek=True).pages()
            feeds[viewer] = [item.post.external_id async for page in pages for item in page.items]
        return Audit(likes, feeds)

    def _any(self):
        return self._random.choice(self.clients)

    async def _write(self, write, call):
        write.sent = min(write.sent, monotonic())
        try:
            answer = await call
        except homefeed.HomefeedError as error:
            self.failed_writes[error.status.name] += 1
            return None
        write.acknowledged = min(write.acknowledged, monotonic())
        return answer or True

    def _next_write(self):
        """The first two authors and their posts are left to the drills."""
        ledger, chance = self.ledger, self._random.random()
        viewer, author = self._random.choice(self.viewers), self._random.choice(self.authors[2:])
        is_free = (viewer, author) not in ledger.blocks
        live = [name for name, post in ledger.posts.items() if post.author == author and post.id]
        name = self._random.choice([name for name in live if name not in ledger.deletes] or [None])
        if chance < 0.12 and name:
            return self.delete(name)
        if chance < 0.15 and is_free and (viewer, author) in ledger.follows:
            return self.block(viewer, author, self._random.choice(["block", "mute"]))
        if chance < 0.35 and is_free and (viewer, author) not in ledger.follows:
            return self.follow(viewer, author)
        if chance < 0.35 and is_free and name:
            return self.like(viewer, name)
        return self.post(author)

    async def _keep_writing(self, group):
        room = asyncio.Semaphore(_MOST_WRITING)
        while self._is_running:
            await room.acquire()
            group.create_task(self._next_write()).add_done_callback(lambda _: room.release())
            await asyncio.sleep(_WRITE_SECONDS * self._slower)

    async def _keep_reading(self):
        while self._is_running:
            session, order, cursor = Session(self._random.choice(self.viewers)), self._random.choice(_ORDERS), ""
            while True:
                page, session = await self.page(session, order=order, cursor=cursor, page_size=15)
                await asyncio.sleep(_READ_SECONDS * self._slower)
                if not (page.next_cursor if page else self._is_running):
                    break
                cursor = page.next_cursor if page else cursor
