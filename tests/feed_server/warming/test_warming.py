from feed_server.app.writing import open_writing
from feed_server.community.accounts.leaving import Leaving
from feed_server.community.posts.writing import Draft
from feed_server.workers.warming.visits import Visits
from feed_server.workers.warming.warmer import Warmer
from feed_storage.activity.contract import Batch
from feed_storage.records.activity import Activity
from feed_storage.records.clock import DAY, HOUR, MINUTE
from feed_storage.redis.feeds import StoredFeed

NOW = 20_000 * DAY + 7 * HOUR + 55 * MINUTE
# The hour of each viewer's visits, and how many days ago they were.
HABITS = {
    "daily": (8, range(1, 8)),
    "still-warm": (8, range(1, 8)),
    "often": (8, [1, 3, 5]),
    "sometimes": (8, [2, 4]),
    "once": (8, [1]),
    "evenings": (20, range(1, 8)),
    "gone": (8, range(20, 30)),
}


async def note(visits, partitions, viewers):
    """`viewers` gives the number and the partition of each."""
    for partition in partitions:
        records = [
            Activity(b"", (NOW // DAY - day) * DAY + HABITS[viewer][0] * HOUR, number, "impression", 1, 1, 1)
            for viewer, (number, its_partition) in viewers.items()
            for day in HABITS[viewer][1]
            if its_partition == partition
        ]
        await visits.open(partition, len({each for _, each in viewers.values()}), None)
        await visits.take([Batch(partition, 0, len(records), records, range(len(records)))])
        await visits.checkpoint(partition)


async def test_missing_feeds_of_those_who_usually_come_next_hour_are_rebuilt_within_the_budget(core):
    writing, redis, visits = await open_writing(core), core.redis, Visits(core.blobs, lambda: NOW)
    post = (await writing.posts.create(Draft("author"), "")).post
    for viewer in HABITS:
        await writing.ties.follow(viewer, "author")
    numbers = await core.caches.accounts.intern(HABITS)
    await note(visits, [0], {viewer: (numbers[viewer], 0) for viewer in HABITS})
    await redis.call("SET", redis.keys.feed % numbers["still-warm"], "untouched")

    async def warm(budget):
        rebuilt = await Warmer(core.caches, core.progress, visits, lambda: NOW, budget).step()
        feeds = await redis.get_many([redis.keys.feed % numbers[viewer] for viewer in HABITS])
        return rebuilt, {viewer: feed for viewer, feed in zip(HABITS, feeds, strict=True) if feed}

    rebuilt, feeds = await warm(budget=2)
    assert (rebuilt, set(feeds), feeds["still-warm"]) == (2, {"daily", "often", "still-warm"}, b"untouched")
    assert StoredFeed.unpack(feeds["daily"]).entries.id.tolist() == [post.id]
    assert (await warm(budget=100))[0] == 0, "the hour's budget is spent, whichever worker asks"

    await redis.call("FLUSHALL")
    assert set((await warm(budget=100))[1]) == {"daily", "still-warm", "often", "sometimes"}


async def test_each_worker_warms_its_own_partitions_on_their_share_of_the_budget_and_no_deleted_account(core):
    writing, redis = await open_writing(core), core.redis
    placed = {"daily": 0, "sometimes": 0, "still-warm": 1, "often": 1}
    for viewer in placed:
        await writing.ties.follow(viewer, "author")
    numbers = await core.caches.accounts.intern(placed)
    await Leaving(core.caches, core.committer).mark(numbers["still-warm"])
    for partition, expected in enumerate([{"daily"}, {"daily", "often"}]):
        visits = Visits(core.blobs, lambda: NOW)
        await note(visits, [partition], {viewer: (numbers[viewer], placed[viewer]) for viewer in placed})
        assert await Warmer(core.caches, core.progress, visits, lambda: NOW, 2).step() == 1
        assert {
            viewer for viewer in placed if await redis.call("EXISTS", redis.keys.feed % numbers[viewer])
        } == expected
