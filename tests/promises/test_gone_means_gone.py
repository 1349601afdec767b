"""Gone means gone: no request that starts after a removal shows what it took away, by any path."""

import asyncio
from dataclasses import dataclass
from itertools import product

import pytest

import homefeed
from candidates.hydration import PostHydrator
from candidates.viewer import load_viewer
from feed_server.app.core import open_core
from feed_storage.caches import Caches
from feed_storage.errors import Unavailable
from feed_storage.redis.private import private_url
from homefeed import (
    ACCOUNT_KIND_GROUP,
    AUDIENCE_FOLLOWERS,
    AUDIENCE_FRIENDS,
    FEED_ORDER_CHRONOLOGICAL,
    FEED_ORDER_RANKED,
)
from homefeed.v1.feed_pb2 import DEGRADATION_RANKER_FAILED, DEGRADATION_REDIS_UNAVAILABLE
from tests.in_process import held, ids, replaced, running
from tests.promises.ranker_faults import failing
from tests.promises.redis_faults import IMPATIENT, command, frozen, restart_from_dump
from tests.serving import unique
from tests.waiting import eventually

REMOVALS = {
    "none": lambda client, cell: asyncio.sleep(0),
    "block": lambda client, cell: client.block(cell.viewer, cell.author),
    "blocked-by": lambda client, cell: client.block(cell.author, cell.viewer),
    "mute": lambda client, cell: client.mute(cell.viewer, cell.author),
    "delete": lambda client, cell: client.delete_post(cell.author, cell.target),
    "narrow": lambda client, cell: client.update_post(cell.author, cell.target, audience=AUDIENCE_FOLLOWERS),
    "unfriend": lambda client, cell: client.unfollow(cell.author, cell.viewer),
    "close-group": lambda client, cell: client.update_account(cell.group, protected=True),
    "leave-group": lambda client, cell: client.unfollow(cell.viewer, cell.group),
    "take-down": lambda client, cell: client.take_down_post(cell.target),
    "suspend": lambda client, cell: client.suspend_account(cell.author),
    "delete-account": lambda client, cell: client.delete_account(cell.author),
    # It was never there to take away.
    "pending-media": lambda client, cell: asyncio.sleep(0),
}
# What is taken away is a post, a reply, the original of a repost, or the parent of a reply.
KINDS = ("post", "reply", "repost", "parent")
ROUTES = ("pushed", "pulled", "recommended")


@dataclass
class Cell:
    removal: str
    kind: str
    route: str

    async def build(self, app, root):
        name = f"{self.removal}-{self.kind}-{self.route}"
        self.viewer, self.author = f"viewer-{name}", f"author-{name}"
        carrier = f"carrier-{name}" if self.kind in ("repost", "parent") else self.author
        for follower in {"pushed": [self.viewer], "pulled": [self.viewer, "fan"], "recommended": []}[self.route]:
            await app.client.follow(follower, carrier)
        await app.newest_first(self.viewer)
        self.group, options = f"group-{name}", {"reply_to": root if self.kind == "reply" else None}
        if self.removal.endswith("group"):
            await app.client.update_account(self.group, kind=ACCOUNT_KIND_GROUP)
            options["place_id"] = self.group
        if self.removal == "pending-media":
            created = await app.client.create_upload(self.author, "image/jpeg", 100)
            options["media"] = [homefeed.NewMedia(upload_id=created.upload.upload_id)]
        [self.target] = [self.entry] = await app.post(self.author, **options)
        if carrier != self.author:
            link = "repost_of" if self.kind == "repost" else "reply_to"
            [self.entry] = await app.post(carrier, **{link: self.target})
        self.post = self.target if self.kind == "repost" else self.entry
        await self._restrict(app.client)
        # It leads the first page, and so leaves the post to a later one.
        [own] = await app.post(self.viewer, audience=AUDIENCE_FOLLOWERS)
        return own

    async def _restrict(self, client):
        """To friends or to members, of whom the viewer is one. That takes a repost away already."""
        if self.removal == "unfriend":
            await asyncio.gather(client.follow(self.viewer, self.author), client.follow(self.author, self.viewer))
            await client.update_post(self.author, self.target, audience=AUDIENCE_FRIENDS)
        if self.removal == "leave-group":
            await client.follow(self.viewer, self.group)
            await client.update_account(self.group, protected=True)
        is_hidden = {"unfriend": self.kind == "repost", "leave-group": self.kind == "repost", "pending-media": True}
        assert bool(await client.batch_get_posts(self.viewer, [self.entry])) != is_hidden.get(self.removal, False), self

    @property
    def stays(self):
        is_follower = self.route != "recommended" and self.kind in ("post", "reply")
        if self.removal in ("delete", "take-down", "suspend", "delete-account"):
            return self.kind == "parent"
        return {"none": True, "narrow": is_follower}.get(self.removal, False)

    async def page(self, app, **options):
        return await app.client.feed_page(self.viewer, peek=True, extra_candidates=[self.entry], **options)

    async def check(self, app, page, has_recommendations=True):
        assert not page.next_cursor
        assert (self.post in ids(page)) == (self.stays and (has_recommendations or self.route != "recommended")), self
        assert self.removal == "none" or self.target not in [item.parent.post_id for item in page.items], self
        assert bool(await app.client.batch_get_posts(self.viewer, [self.entry])) == self.stays, self


async def test_gone_means_gone_in_every_cell_of_the_matrix(tmp_path):
    cells = [Cell(*cell) for cell in product(REMOVALS, KINDS, ROUTES)]
    # Nobody else can repost a pending post, or reply to it.
    cells = [cell for cell in cells if cell.removal != "pending-media" or cell.kind in ("post", "reply")]
    async with running(tmp_path, celebrity_threshold=2, **IMPATIENT) as app:
        [root] = await app.post("root")
        await app.delivered(await asyncio.gather(*(cell.build(app, root) for cell in cells)))
        assert len(await app.core.store.outbox.celebrities()) == len(cells) / len(ROUTES)
        ranked = [await cell.page(app, page_size=1) for cell in cells]
        with failing():
            fallen_back = [await cell.page(app, page_size=1) for cell in cells]
        for cell in cells:
            await REMOVALS[cell.removal](app.client, cell)

        for cell, *first_pages in zip(cells, ranked, fallen_back, strict=True):
            for first, order in zip(first_pages, (FEED_ORDER_RANKED, FEED_ORDER_CHRONOLOGICAL), strict=True):
                page = await cell.page(app, cursor=first.next_cursor, page_size=200)
                assert (page.served_order, page.session_restarted) == (order, False)
                if cell.post not in ids(first):
                    await cell.check(app, page)
            await cell.check(app, await cell.page(app, page_size=200))
            with failing():
                await cell.check(app, page := await cell.page(app, page_size=200))
            assert DEGRADATION_RANKER_FAILED in page.degradations
        async with frozen(app):
            for cell in cells:
                await cell.check(app, page := await cell.page(app), has_recommendations=False)
                assert DEGRADATION_REDIS_UNAVAILABLE in page.degradations


@pytest.mark.parametrize("verb", ["block", "mute"])
def test_gone_means_gone_from_a_repeated_page_and_from_explanations(server, verb):
    client, (viewer, reposter, author) = server.client, unique("viewer", "reposter", "author")
    post = client.create_post(author).post_id
    repost = client.create_post(reposter, repost_of=post).post_id
    client.create_post(viewer)
    client.follow(viewer, reposter)
    options = {"exclude_recommendations": True, "peek": True}
    cursor = client.feed_page(viewer, page_size=1, **options).next_cursor
    assert ids(client.feed_page(viewer, cursor=cursor, **options)) == [post]
    getattr(client, verb)(viewer, author)
    assert ids(client.feed_page(viewer, cursor=cursor, **options)) == []
    assert list(client.list_posts(viewer, reposter)) == list(client.list_posts(viewer, author)) == []
    for read, name in product((client.get_post, client.explain_post), (post, repost)):
        with pytest.raises(homefeed.NotFound):
            read(viewer, name)


async def test_gone_means_gone_from_another_servers_mirror(tmp_path, redis):
    shared = {"redis_url": private_url(tmp_path)}
    async with running(tmp_path / "data", **shared) as app:
        deleted, narrowed, kept = await app.post("author", 3)
        [suspended] = await app.post("other")
        posts = [deleted, narrowed, suspended, kept]
        async with open_core(app.core.settings) as elsewhere:

            async def visible():
                known = PostHydrator(elsewhere.caches, await load_viewer(elsewhere.caches, "viewer"))
                await known.load(posts)
                return [post for post in posts if not known.visibility_denial(post)]

            async def is_mirrored():
                return await visible() == posts and len(elsewhere.redis.mirror.shelves[elsewhere.redis.keys.post]) == 4

            await eventually(is_mirrored)
            await app.client.delete_post("author", deleted)
            assert await visible() == posts[1:]
            await app.client.update_post("author", narrowed, audience=AUDIENCE_FOLLOWERS)
            assert await visible() == posts[2:]
            await app.client.suspend_account("other")
            assert await visible() == [kept]


async def test_gone_means_gone_when_fan_out_finishes_after_the_delete(app):
    await app.client.follow("viewer", "author")
    await app.delivered(kept := await app.post("author"))
    await app.feed("viewer")
    with held(app.core.store.ties, "followers") as fanning_out:
        [post] = await app.post("author")
        await fanning_out.wait()
        await app.client.delete_post("author", post)
    await app.delivered([post])
    assert post.to_bytes(8, "little") in command(app, "GET", await app.key("feed", "viewer"))
    assert await app.feed("viewer") == await app.newest_first("viewer") == kept


async def test_gone_means_gone_when_a_backfill_lands_after_the_unfollow(app):
    reposted, other = await app.post("author", 2)
    await app.client.batch_follow("viewer", ["author", "friend"])
    await app.delivered(await app.post("friend", repost_of=reposted))
    with held(app.core.store.posts, "timeline") as backfilling:
        reading = asyncio.create_task(app.newest_first("viewer"))
        await backfilling.wait()
        await app.client.unfollow("viewer", "author")
    await reading
    assert await app.feed("viewer") == await app.newest_first("viewer") == [reposted]
    missed = await app.delivered(await app.post("author"))
    await app.client.follow("viewer", "author")
    assert await app.newest_first("viewer") == [*missed, reposted, other]
    await app.client.unfollow("viewer", "author")
    assert await app.feed("viewer") == [reposted]


async def test_gone_means_gone_though_a_slow_reader_fills_the_cache_afterwards(app):
    [post] = await app.post("author")
    posts, outbox = Caches(app.core.redis, app.core.store).posts, app.core.store.outbox
    with held(posts, "load") as has_read:
        reading = asyncio.create_task(posts.one(post))
        await has_read.wait()
        await app.client.delete_post("author", post)
        await app.delivered(await app.post("other"))
        assert not await outbox.size()
    assert not (await reading).deleted
    assert await app.client.batch_get_posts("viewer", [post]) == []


async def test_gone_means_gone_when_redis_comes_back_with_old_data(app):
    await app.client.batch_follow("viewer", ["author", "muted", "unfollowed"])
    kept, deleted = await app.post("author", 2)
    await app.delivered(await app.post("muted") + await app.post("unfollowed"))
    first = await app.client.feed_page("viewer", page_size=1, peek=True)
    assert len(await app.feed("viewer")) == 4
    command(app, "SAVE")
    await app.client.delete_post("author", deleted)
    await app.client.mute("viewer", "muted")
    await app.client.unfollow("viewer", "unfollowed")
    [newer] = await app.delivered(await app.post("author"))
    await restart_from_dump(app)
    assert await app.newest_first("viewer") == sorted(await app.feed("viewer"), reverse=True) == [newer, kept]
    assert set(await app.feed("viewer", cursor=first.next_cursor)) <= {newer, kept}


async def test_gone_means_gone_so_a_delete_that_redis_missed_says_so_and_is_finished(tmp_path):
    async with running(tmp_path, **IMPATIENT) as app:
        kept, deleted = await app.post("author", 2)
        assert await app.newest_first("author") == [kept, deleted]
        async with frozen(app):
            assert await app.newest_first("author") == [kept, deleted]
            with pytest.raises(homefeed.Unavailable, match="stored"):
                await app.client.delete_post("author", deleted)
            assert await app.newest_first("author") == [kept]
        assert await app.newest_first("author") == [kept]
        await app.client.delete_post("author", deleted)


async def test_gone_means_gone_so_a_read_that_cannot_check_fails(app):
    [post] = await app.post("author")

    async def unreachable(*_):
        raise Unavailable("the store is down")

    with replaced(app.core.caches.graphs, "load", unreachable):
        for read in (app.client.feed_page("viewer"), app.client.get_post("viewer", post)):
            with pytest.raises(homefeed.Unavailable):
                await read
