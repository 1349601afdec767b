"""An open-loop load: calls go out at random times at a set rate, whether or not the earlier ones were answered."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import cycle
from random import Random
from time import monotonic
from typing import Any, NamedTuple

import homefeed
from feed_tools.simulation.load_population import Population
from feed_tools.simulation.load_steps import MOST_ARRIVAL_SECONDS, Step
from feed_tools.simulation.topics import TOPICS
from homefeed.v1.feed_pb2 import GetFeedResponse

MIX = {"first_page": 60, "later_page": 15, "events": 15, "post": 5, "follow": 5}
GROWTH = 1.4

_CONNECTIONS = 16
_MOST_UNANSWERED = 5000
_REMEMBERED_PAGES = 200
# Looking for a post is itself load, so only a few a second are looked for.
_FOLLOW_A_POST_EVERY = 0.25
_LOOK_SECONDS = 0.1


@asynccontextmanager
async def connections(
    address: str, count: int = _CONNECTIONS, **options: Any
) -> AsyncIterator[list[homefeed.AsyncClient]]:
    """Clients that don't retry, since that would hide errors."""
    async with AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(homefeed.AsyncClient(address, retry=False, **options)) for _ in range(count)
        ]


class _Shown(NamedTuple):
    viewer: str
    page: GetFeedResponse


class Load:
    def __init__(self, clients: Sequence[homefeed.AsyncClient], population: Population) -> None:
        self._clients, self._population, self._random = cycle(clients), population, Random(1)
        self._viewers, self._authors = list(population.following), sorted(population.follower)
        # A separate generator, so that the schedule doesn't depend on the order in which responses arrive.
        self._schedule = Random(2)
        self._texts = TOPICS[0].texts()
        self._shown: deque[_Shown] = deque(maxlen=_REMEMBERED_PAGES)
        self._to_continue: deque[_Shown] = deque(maxlen=_REMEMBERED_PAGES)
        self._added_follows: dict[str, str] = {}
        self._followed_a_post = 0.0

    async def warm(self) -> None:
        """Fills the caches, and opens sessions for the first later pages and events."""
        for viewer in [*self._viewers, *self._viewers]:
            self._remember(viewer, await next(self._clients).feed_page(viewer))

    async def rising(self, first: float, most: float, seconds: float, growth: float = GROWTH) -> AsyncIterator[Step]:
        """Ends past `most`, or once two rates in a row have missed the conditions."""
        rate, missed = first, 0
        while rate <= most and missed < 2:
            yield (step := await self.step(rate, seconds))
            rate, missed = max(round(rate * growth), rate + 1), 0 if step.is_met else missed + 1

    async def step(self, rate: float, seconds: float) -> Step:
        step, start = Step(rate, seconds), monotonic()
        unanswered: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            due = start
            while (due := due + self._schedule.expovariate(rate)) < start + seconds:
                await asyncio.sleep(due - monotonic())
                [kind] = self._schedule.choices(list(MIX), list(MIX.values()))
                step.calls[kind] += 1
                step.lateness.append(max(monotonic() - due, 0))
                if len(unanswered) >= _MOST_UNANSWERED:
                    step.errors["NotSent"] += 1
                    continue
                unanswered.add(task := tasks.create_task(self._send(kind, step, start, due)))
                task.add_done_callback(unanswered.discard)
        return step

    async def _send(self, kind: str, step: Step, start: float, due: float) -> None:
        client, post = next(self._clients), None
        try:
            if kind == "post":
                post = await client.create_post(self._random.choice(self._authors), self._random.choice(self._texts))
            elif kind == "follow":
                await self._follow(client)
            elif kind == "events":
                await self._react(client, step)
            else:
                await self._read(client, step, is_later=kind == "later_page")
        except homefeed.HomefeedError as error:
            step.errors[type(error).__name__] += 1
        step.latencies.append(max(monotonic() - due, 0))
        step.seconds = max(step.seconds, monotonic() - start)
        if post and due > self._followed_a_post + _FOLLOW_A_POST_EVERY:
            self._followed_a_post = due
            await self._until_arrived(client, post)
            step.arrivals.append(monotonic() - due)

    async def _read(self, client: homefeed.AsyncClient, step: Step, is_later: bool) -> None:
        viewer, cursor = self._random.choice(self._viewers), ""
        if is_later and self._to_continue:
            viewer, before = self._to_continue.pop()
            cursor = before.next_cursor
        step.pages += 1
        page = await client.feed_page(viewer, cursor=cursor)
        if page.served_order != homefeed.FEED_ORDER_RANKED:
            step.fallbacks += 1
        elif page.degradations:
            step.degraded += 1
        self._remember(viewer, page)

    def _remember(self, viewer: str, page: GetFeedResponse) -> None:
        if page.items:
            self._shown.append(_Shown(viewer, page))
        if page.next_cursor and page.served_order == homefeed.FEED_ORDER_RANKED:
            self._to_continue.append(_Shown(viewer, page))

    async def _react(self, client: homefeed.AsyncClient, step: Step) -> None:
        viewer, page = self._random.choice(self._shown)
        post = self._random.choice(page.items).post.post_id
        refused = await client.record_events(
            homefeed.Event(viewer_id=viewer, post_id=post, action=action, request_id=page.request_id)
            for action in (homefeed.ACTION_IMPRESSION, homefeed.ACTION_CLICK, homefeed.ACTION_LIKE)
        )
        if refused:
            step.errors["RefusedEvent"] += 1

    def _follow(self, client: homefeed.AsyncClient) -> Awaitable[None]:
        """A viewer's next turn undoes it, so that the network keeps its size."""
        viewer = self._random.choice(self._viewers)
        if viewer in self._added_follows:
            return client.unfollow(viewer, self._added_follows.pop(viewer))
        known = self._population.following[viewer]
        others = [author for author in self._authors if author != viewer and author not in known]
        if not others:
            return client.follow(viewer, min(known))
        self._added_follows[viewer] = self._random.choice(others)
        return client.follow(viewer, self._added_follows[viewer])

    async def _until_arrived(self, client: homefeed.AsyncClient, post: homefeed.Post) -> None:
        """Gives up once the post is well overdue."""
        follower, give_up = self._population.follower[post.author_id], monotonic() + 2 * MOST_ARRIVAL_SECONDS
        while monotonic() < give_up:
            with suppress(homefeed.HomefeedError):
                if (await client.feed_page(follower, since_id=post.post_id - 1, max_id=post.post_id, peek=True)).items:
                    return
            await asyncio.sleep(_LOOK_SECONDS)
