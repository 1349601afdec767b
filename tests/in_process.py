"""The whole server on the test's own event loop, for tests that must move its clock or hold up one of its parts."""

import asyncio
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import pytest

import homefeed
from feed_server.app.core import Core, open_core
from feed_server.app.serving import serve
from feed_server.app.settings import Settings
from feed_storage.records.clock import system_clock
from tests.waiting import PATIENCE, PATIENT, eventually


@dataclass
class MovableClock:
    ahead: int = 0
    frozen: int = 0

    def __call__(self):
        return self.frozen or system_clock() + self.ahead


@dataclass
class App:
    core: Core
    clock: MovableClock
    address: str
    client: homefeed.AsyncClient

    async def post(self, author, count=1, **options):
        """Returns the IDs, newest first."""
        made = await asyncio.gather(*(self.client.create_post(author, **options) for _ in range(count)))
        return sorted((post.post_id for post in made), reverse=True)

    async def delivered(self, posts):
        async def has_passed():
            return (await self.client.feed_page("nobody", since_id=1, peek=True)).next_since_id >= max(posts)

        await eventually(has_passed)
        return posts

    async def pages(self, viewer, **options):
        return [page async for page in self.client.feed(viewer, **{"peek": True, **options}).pages()]

    async def feed(self, viewer, **options):
        """The post IDs of a whole session, exactly as they came."""
        return ids(*await self.pages(viewer, **options))

    async def newest_first(self, viewer, **options):
        return await self.feed(viewer, order=homefeed.FEED_ORDER_CHRONOLOGICAL, **options)

    async def key(self, kind, account):
        return getattr(self.core.redis.keys, kind) % await self.core.caches.accounts.find(account)


@asynccontextmanager
async def running(data_dir, clock=None, **settings):
    clock, settings = clock or MovableClock(), Settings(data_dir=data_dir, grpc_port=0, **PATIENT | settings)
    async with (
        open_core(settings, clock) as core,
        serve(core) as address,
        homefeed.AsyncClient(address, timeout=PATIENCE, retry=False) as client,
    ):
        yield App(core, clock, address, client)


def ids(*pages):
    return [item.post.post_id for page in pages for item in page.items]


@contextmanager
def replaced(owner, name, method):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, method)
        yield


@contextmanager
def held(owner, name):
    """Calls of a real async method get their answers only after the block. Yields an event: one is waiting."""
    method, waiting, released = getattr(owner, name), asyncio.Event(), asyncio.Event()

    async def late(*arguments, **options):
        answer = await method(*arguments, **options)
        waiting.set()
        await released.wait()
        return answer

    try:
        with replaced(owner, name, late):
            yield waiting
    finally:
        released.set()
