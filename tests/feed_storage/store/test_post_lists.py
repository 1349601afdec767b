"""The post lists of both stores."""

import asyncio

from msgspec.structs import replace

from feed_storage.records.clock import DAY, SECOND
from feed_storage.records.entries import REPLY
from feed_storage.records.ids import MAX_ID
from feed_storage.records.post_lists import ANNOUNCEMENTS_KEPT, EVERY_POST, announcements_of
from feed_storage.records.posts import Audience, pointer_to
from feed_storage.store.imports import HistoryBatch
from feed_storage.store.sqlite.post_lists import SqlitePostLists
from tests.waiting import eventually

KEYS = ("public", "restricted", "language:", "language:en", "language:de", "tag:given", "tag:old", "tag:new")


async def newest(store, *keys, at_most=MAX_ID, limit=100):
    return (await store.post_lists.newest(keys, at_most, limit)).id.tolist()


async def lists_with(store, post):
    return {key for key in KEYS if post.id in await newest(store, key)}


async def tagged(act, **fields):
    return (await act.draft(language="en-GB", given_tags=("given",), **fields)).with_text("#Old")


async def test_edits_and_a_delete_move_a_post_between_lists(store, act):
    post = await tagged(act, audience=Audience.FOLLOWERS)
    await act.create(post)
    assert await store.posts.get([post.id]) == {post.id: post}
    assert await lists_with(store, post) == {"restricted", "tag:given", "tag:old"}
    await act.edit(post, text="#new", audience=Audience.PUBLIC)
    assert await lists_with(store, post) == {"public", "language:en", "tag:given", "tag:new"}
    await act.edit(post, language="de", given_tags=("new",))
    await act.edit(post, text="none")
    assert await lists_with(store, post) == {"public", "language:de", "tag:new"}
    await act.delete(post)
    assert await lists_with(store, post) == set()
    deleted = (await store.posts.get([post.id]))[post.id]
    assert (deleted.language, deleted.tags) == ("", ())


async def test_revisions_imports_and_erasure_keep_the_lists_in_step(store, act):
    post = await tagged(act, external_id="post")
    await store.imports.add_history(HistoryBatch(added=[post]), act.change())
    assert await lists_with(store, post) == {"public", "language:en", "tag:given", "tag:old"}
    edited = replace(post.with_text("#new"), language="")
    await store.imports.add_history(HistoryBatch(edited=[(post, edited)]), act.change())
    assert await lists_with(store, post) == {"public", "language:", "tag:given", "tag:new"}
    narrowed = replace(edited, audience=Audience.FRIENDS)
    await store.imports.add_history(HistoryBatch(edited=[(edited, narrowed)], deleted=[edited]), act.change())
    assert await lists_with(store, post) == set()
    undeleted = replace(post, revision=1)
    await store.posts.revise(undeleted, [], act.change())
    assert await lists_with(store, post) == {"public", "language:en", "tag:given", "tag:old"}
    await store.erasing.blank_posts(post.author, [undeleted], act.change())
    assert await lists_with(store, post) == set()


async def test_edits_that_race_leave_the_post_in_every_list_that_it_belongs_in(store, act, rival):
    post = await tagged(act, audience=Audience.FOLLOWERS)
    await act.create(post)
    await asyncio.gather(
        act.edit(post, audience=Audience.PUBLIC, text="none"), rival.edit(post, language="de", given_tags=("old",))
    )
    assert await lists_with(store, post) >= {"public", "language:de", "tag:old"}


async def test_several_lists_are_paged_together_back_to_the_first_post(store, act, clock):
    posts = []
    for number in range(24):
        clock.now += number % 4 * 5 * DAY
        tags = ("a", "b") if number % 3 else ("b",) if number % 2 else ()
        audience = Audience.PUBLIC if number % 5 else Audience.ONLY_ME
        posts.insert(0, await act.post(f"author-{number % 9}", given_tags=tags, audience=audience))
    await act.post(repost_of=posts[0], given_tags=("a",))
    for keys, wanted in ((("tag:a", "tag:b", "tag:none"), [post for post in posts if post.tags]), (EVERY_POST, posts)):
        ids, at_most = [post.id for post in wanted], MAX_ID
        for start in range(0, len(ids), 7):
            page = await newest(store, *keys, at_most=at_most, limit=7)
            assert page == ids[start : start + 7]
            at_most = page[-1] - 1
        assert await newest(store, *keys, at_most=at_most) == []
    assert await newest(store) == []


async def test_a_worker_keeps_a_list_of_its_own(store, act):
    first = await act.post()
    reply = await act.post("other", reply_to=first)
    await store.post_lists.add("feed:1", [first, reply])
    await store.post_lists.add("feed:1", [first])
    entries = await store.post_lists.newest(["feed:1"], MAX_ID, 5)
    assert entries.columns.T.tolist() == [
        [reply.id, reply.author, reply.id, reply.author, REPLY],
        [first.id, first.author, first.id, first.author, 0],
    ]
    await store.post_lists.drop("feed:1", [reply])
    assert await newest(store, "feed:1") == [first.id]
    await store.post_lists.clear("feed:1")
    assert await newest(store, "feed:1") == []
    await store.post_lists.add("feed:1", [reply])
    assert await newest(store, "feed:1") == [reply.id]
    assert await newest(store, "public") == [reply.id, first.id]


async def test_announcements_name_no_account_and_expire(store, act, clock, monkeypatch):
    post, lists, key = await tagged(act), store.post_lists, announcements_of("tag:old")
    await act.create(post)
    pointers = [pointer_to(post, act.next_id(), post.author, post.author_id) for _ in range(2)]
    await act.create(pointers[0])
    await lists.announce("tag:old", pointers)
    await lists.forget_announcements(clock.now + ANNOUNCEMENTS_KEPT - SECOND)
    entries = await lists.newest([key], MAX_ID, 5)
    assert entries.id.tolist() == [pointers[1].id, pointers[0].id]
    assert not entries.account.any() and not entries.author.any()

    if isinstance(lists, SqlitePostLists):
        await store.erasing.blank_posts(post.author, pointers[:1], act.change())
        assert await newest(store, key) == [pointers[1].id]
    else:
        # A CQL store goes by its own clock.
        monkeypatch.setattr("feed_storage.store.cql.post_lists.ANNOUNCEMENTS_KEPT", SECOND)
        await lists.announce("tag:old", pointers)
    await lists.forget_announcements(clock.now + ANNOUNCEMENTS_KEPT + SECOND)

    async def have_expired():
        return not await newest(store, key)

    await eventually(have_expired, every=0.1)
    assert await newest(store, "tag:old") == [post.id]
