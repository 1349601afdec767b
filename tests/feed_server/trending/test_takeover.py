"""Trends and guardrails count each event once when a partition passes from one worker to another."""

import pytest
from msgspec import msgpack

from feed_server.app.writing import open_writing
from feed_server.community.accounts.leaving import Leaving
from feed_server.community.posts.writing import Draft
from feed_server.workers.trending.reading import TrendReader
from feed_storage.activity.contract import UPKEEP
from feed_storage.errors import Unavailable
from tests.feed_server.experiments.world import VIEWERS, World
from tests.in_process import replaced


async def post_tag(core, authors):
    writing = await open_writing(core)
    for author in authors:
        await writing.posts.create(Draft(author, text="#unheardof"), "")
    await core.activity.settle()


async def trending(core, *workers):
    for worker in workers:
        await worker.follow()
        await worker.trends.publish()
    hashtags, _ = await TrendReader(core.caches, core.clock).read("viewer", 10)
    return {each.name: each.accounts for each in hashtags}


async def refuse(*_):
    raise Unavailable("generated")


@pytest.mark.parametrize("dies", ["before saving", "before committing", "after committing"])
async def test_the_next_worker_counts_each_event_once(core, dies):
    world = World(core)
    await world.apply()
    await world.visit(VIEWERS[:5], lambda _: ["hide"])
    await post_tag(core, VIEWERS[:3])
    first, second = world.worker(), world.worker()
    assert await trending(core, first, second) == {"unheardof": 3}
    if dies == "before committing":
        with replaced(first.consumer, "commit", refuse), pytest.raises(Unavailable):
            await first.upkeep.save()
    elif dies == "after committing":
        await first.upkeep.save()
        assert await core.activity.committed(UPKEEP) == await core.activity.ends()
    await first.crash()

    await world.visit(VIEWERS[3:7], lambda _: ["hide"])
    await post_tag(core, VIEWERS[2:5])
    assert await trending(core, second) == {"unheardof": 5}
    assert await second.rows() == (9, 9)


async def test_a_batch_that_one_follower_fails_on_is_not_counted_twice_by_another(core):
    world = World(core)
    await world.apply()
    await world.visit(VIEWERS[:5], lambda _: ["hide"])
    await post_tag(core, VIEWERS[:3])
    worker = world.worker()
    with replaced(core.store.posts, "get", refuse), pytest.raises(Unavailable):
        await worker.follow()
    assert (await trending(core, worker), await worker.rows()) == ({"unheardof": 3}, (5, 5))


async def test_a_checkpoint_holds_no_text_and_loses_a_deleted_account(core):
    async def saved():
        await trending(core, worker)
        await worker.upkeep.save()
        [key] = await core.blobs.list("checkpoints/trends/")
        checkpoint = await core.blobs.get(key)
        assert b"unheardof" not in checkpoint
        (_, recent, *_), _ = msgpack.decode(checkpoint)
        return {account for _, account, *_ in recent}

    worker = World(core).worker()
    await post_tag(core, ["stays", "leaves"])
    numbers = await core.caches.accounts.intern(["stays", "leaves"])
    assert await saved() == set(numbers.values())
    # This post is still on its way to the worker when the account is deleted.
    await post_tag(core, ["leaves"])
    await Leaving(core.caches, core.committer).delete("leaves")
    assert await saved() == {numbers["stays"]}
