"""A small generated history in a real store, and requests against it."""

import random
from dataclasses import dataclass

import numpy as np

from feature_store.request import FeatureRequest
from feed_server.app.core import Core
from feed_storage.records import activity
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import HOUR, MINUTE
from feed_storage.records.ids import id_at
from feed_storage.records.posts import Post
from tests.histories import on_material, replayed

START = 1_700_000_000_000
NOW = START + 48 * HOUR
ACCOUNTS = ["viewer", "author-1", "author-2", "7"]
ACTIONS = ["impression", "click", "dwell", "like", "unlike", "hide", "bookmark"]


@dataclass
class Community:
    core: Core
    numbers: dict[str, int]
    posts: list[Post]
    events: int = 0

    async def act(self, name, action, post):
        await self.core.store.actions.record([self.event(name, action, post)], None)

    async def act_at_random(self, count):
        rng = random.Random(self.events)
        events = [self.event(rng.choice(ACCOUNTS), rng.choice(ACTIONS), rng.choice(self.posts)) for _ in range(count)]
        await self.core.store.actions.record(events, None)
        return events

    def event(self, name, action, post):
        self.events += 1
        time, key = START + HOUR + self.events * 1000, activity.activity_key(self.events)
        return activity.done_to(post, action, self.numbers[name], time, key, dwell_ms=self.events % 9 * 1000)

    async def request(self, viewer="viewer", posts=None, now=NOW, context=None):
        number = self.numbers.get(viewer, -1)
        following = (await self.core.store.ties.graph(number)).following
        return FeatureRequest.of(number, viewer, now, self.posts if posts is None else posts, following, context or {})

    async def replayed(self, viewer="viewer"):
        number, posts = self.numbers[viewer], [post.id for post in self.posts]
        return await on_material(self.core, lambda material: replayed(material.past, number, NOW, posts))


async def found_community(core):
    """Six posts, by `author-1`, `author-2` and `7` in turn. The last three reply to the first."""
    numbers, posts = await core.store.accounts.intern(ACCOUNTS), []
    for n in range(6):
        name, parent = ACCOUNTS[1 + n % 3], posts[0] if n >= 3 else None
        thread = {"ancestors": (parent.id,), "target_author": parent.author} if parent else {}
        post = Post(id_at(START + n * MINUTE), numbers[name], name, external_id=f"post-{n}", **thread)
        await core.store.posts.create(post, activity.of_creating(post, parent), None, Change(post.id, Stale()))
        posts.append(post)
    await core.store.ties.follow(numbers["viewer"], [numbers["author-1"]], Change(id_at(START - 1), Stale()))
    return Community(core, numbers, posts)


def assert_same(actual, expected):
    """Decayed counts are rounded differently in different batches."""
    np.testing.assert_allclose(actual, np.asarray(expected, np.float32), rtol=1e-6)
