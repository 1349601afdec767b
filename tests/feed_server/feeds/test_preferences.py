"""Muted words, followed tags, languages and the choice about replies, through the API."""

from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import grpc
import pytest

import homefeed
from feed_server import limits
from feed_storage.records.clock import HOUR
from homefeed.v1.admin_pb2 import TracePostRequest
from homefeed.v1.admin_pb2_grpc import AdminServiceStub
from tests.in_process import ids, running


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path) as app:
        await app.client.follow("viewer", "author")
        yield app


async def rule_for(app, post, **fields):
    async with grpc.aio.insecure_channel(app.address) as channel:
        trace = await AdminServiceStub(channel).TracePost(TracePostRequest(viewer_id="viewer", post_id=post, **fields))
    return None if trace.shown else trace.rule


async def test_a_muted_word_is_in_force_in_an_open_session_until_it_ends(app):
    client = app.client
    picture = homefeed.NewMedia(url="https://example.com/a.jpg", description="A spoiler")
    [parent] = await app.post("author", text="Spoiler!")
    [secret] = await app.post("stranger", text="spoiler")
    muted = [
        parent,
        *await app.post("author", reply_to=parent),
        *await app.post("author", tags=["spoiler"]),
        *await app.post("author", media=[picture]),
        *await app.post("author", text="#Finale"),
    ]
    kept = await app.post("author", reply_to=secret) + await app.post("viewer", text="spoiler", reply_to=parent)
    kept += await app.post("author", text="spoilers of the finale")
    await client.delete_post("stranger", secret)
    await app.delivered(await app.post("author"))
    options = {"order": homefeed.FEED_ORDER_CHRONOLOGICAL, "peek": True}
    first = await client.feed_page("viewer", page_size=1, **options)

    await client.mute_word("viewer", "SPOILER", expire_time=datetime.now(UTC) + timedelta(hours=1))
    await client.mute_word("viewer", "#finale")
    assert ids(await client.feed_page("viewer", cursor=first.next_cursor, **options)) == kept[::-1]
    assert sorted(await app.feed("viewer")) == kept + ids(first)
    assert await rule_for(app, parent) == "muted_word"
    listed = [
        (each.word, each.HasField("expire_time")) async for each in client.list_muted_words("viewer", page_size=1)
    ]
    assert listed == [("#finale", False), ("SPOILER", True)]

    await client.unmute_word("viewer", "＃FINALE")
    app.clock.ahead += 2 * HOUR
    assert [each async for each in client.list_muted_words("viewer")] == []
    assert sorted(await app.newest_first("viewer")) == muted + kept + ids(first)


async def test_the_requests_languages_count_over_the_saved_ones(app):
    client = app.client
    posts = {
        language: (await app.post("author", language=language))[0] for language in ("", "en", "en-GB", "en-US", "enm")
    }
    await app.delivered(list(posts.values()))

    async def shown(*languages):
        feed = await app.newest_first("viewer", languages=languages)
        async with aclosing(client.watch_feed("viewer", since_id=1, languages=languages)) as hints:
            assert await anext(hints) == len(feed)
        return [language for language, post in posts.items() if post in feed]

    await client.set_languages("viewer", ["en_gb"])
    assert (await client.get_account("viewer")).languages == ["en-GB"]
    assert (await shown(), await shown("EN"), await shown("de")) == (["", "en", "en-GB"], list(posts)[:4], [""])
    assert (await rule_for(app, posts["enm"]), await rule_for(app, posts["enm"], languages=["enm"])) == (
        "language",
        None,
    )
    assert "languages" in (await client.explain_post("viewer", posts["en"], languages=["de"])).cause
    await client.set_languages("viewer", [])
    assert await shown() == list(posts)


async def test_replies_to_the_unfollowed_can_be_hidden(app):
    await app.client.follow("viewer", "friend")
    replies = {}
    for name in ("viewer", "friend", "author", "stranger"):
        [replies[name]] = await app.delivered(await app.post("author", reply_to=(await app.post(name))[0]))
    await app.client.set_reply_filter("viewer", True)
    assert (await app.client.get_account("viewer")).hide_replies_to_unfollowed
    assert [await rule_for(app, reply) for reply in replies.values()] == [None, None, None, "reply_to_unfollowed"]
    await app.client.set_reply_filter("viewer", False)
    assert replies["stranger"] in await app.newest_first("viewer")


async def test_tags_are_followed_in_any_spelling_up_to_the_limit(app, monkeypatch):
    monkeypatch.setattr(limits, "FOLLOWED_TAGS", 2)
    for tag in ("#İzmir", "b", "IZMIR"):
        await app.client.follow_tag("viewer", tag)
    with pytest.raises(homefeed.FailedPrecondition, match="tag: the account has its limit of 2"):
        await app.client.follow_tag("viewer", "c")
    await app.client.unfollow_tag("viewer", "#B")
    assert [tag async for tag in app.client.list_followed_tags("viewer")] == ["izmir"]
    assert [tag async for tag in app.client.list_followed_tags("author")] == []


async def test_what_could_never_match_is_refused(app):
    for word in ("", " ", "#", "?!", "a\0", "a" * 257):
        with pytest.raises(homefeed.InvalidArgument, match="word: "):
            await app.client.mute_word("viewer", word)
    with pytest.raises(homefeed.InvalidArgument, match="expire_time: must be in the future"):
        await app.client.mute_word("viewer", "word", expire_time=datetime(2020, 1, 1))
    with pytest.raises(homefeed.InvalidArgument, match="languages: 'English'"):
        await app.client.feed_page("viewer", languages=["English"])
