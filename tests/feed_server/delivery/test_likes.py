"""Likes have nothing to fan out, and leave the outbox by a shorter way than posts."""

import homefeed
from feed_storage.caches import Caches
from feed_storage.redis.connection import RedisDown
from tests.in_process import replaced
from tests.waiting import eventually


async def finished(app):
    async def is_empty():
        return not await app.core.store.outbox.size()

    await eventually(is_empty)


async def likes(app, post):
    return (await app.client.get_post("viewer", post)).like_count


async def test_likes_in_quick_succession_are_all_counted_and_finished(app):
    [post] = await app.delivered(await app.post("author"))
    for number in range(5):
        await app.client.record_event(f"fan-{number}", post, homefeed.ACTION_LIKE)
    await finished(app)
    assert await likes(app, post) == 5


async def test_the_relay_tells_redis_of_a_like_whose_call_could_not(app):
    [post] = await app.delivered(await app.post("author"))
    assert await likes(app, post) == 0

    async def refuse(*_):
        raise RedisDown("refused")

    with replaced(Caches, "forget", refuse):
        await app.client.record_event("fan", post, homefeed.ACTION_LIKE)
        assert await likes(app, post) == 0
    await finished(app)
    assert await likes(app, post) == 1
