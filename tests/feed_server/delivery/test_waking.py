"""Workers learn of other processes' changes from `Progress`, without polling for them."""

from feed_server.app import workers
from feed_server.app.core import open_core
from feed_storage.records.changes import Change, Stale
from feed_storage.records.entries import Entries
from feed_storage.records.posts import Post
from tests.in_process import running


async def test_another_processs_post_wakes_the_relay_and_the_fan_out(tmp_path, monkeypatch):
    for interval in ("_UNWOKEN_SECONDS", "_SWEEP_SECONDS"):
        monkeypatch.setattr(workers, interval, 3600)
    # So that only a missing wake can fail it, however slow the machine.
    monkeypatch.setattr("feed_server.workers.delivery.relay._FRESH", 3_600_000)
    async with running(tmp_path) as app, open_core(app.core.settings) as other:
        await app.client.follow("viewer", "author")
        earlier = await app.delivered(await app.post("author"))
        assert await app.newest_first("viewer") == earlier
        author = await other.caches.accounts.find("author")

        async def write(post_id):
            post = Post(post_id, author, "author")
            change = Change(post_id, Stale(timelines=[author]), author, Entries.of([post]).pack())
            return await other.store.posts.create(post, [], None, change)

        posts = await app.delivered([await other.committer.commit(Stale(), write)])
        assert await app.newest_first("viewer") == posts + earlier
