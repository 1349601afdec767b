import pytest

import homefeed
from feed_server import limits
from feed_server.community.posts import writing as posts
from feed_storage.records.ids import time_of
from homefeed import AUDIENCE_FOLLOWERS, AUDIENCE_PUBLIC
from tests.in_process import running
from tests.serving import unique

TEXTS = ["", 'a\x00b "quoted" \\ \r\n\u2028 🙂 مرحبا', "x" * limits.TEXT_BYTES]


@pytest.mark.parametrize("text", TEXTS, ids=["empty", "awkward", "longest"])
@pytest.mark.parametrize("attributes", ["", ' { "b": 1.50, "a": [12345678901234567890123, 1e999, "\\u00e9]"] }\n'])
def test_text_attributes_and_ids_are_kept_exactly(server, text, attributes):
    client, (author, name) = server.client, unique('007 "é" {x}', "1e3'")
    post = client.create_post(author, text, attributes=attributes, external_id=name)
    assert (post.author_id, post.text, post.attributes, post.external_id) == (author, text, attributes, name)
    assert (post.audience, post.create_time.ToMilliseconds()) == (AUDIENCE_PUBLIC, time_of(post.post_id))
    assert client.get_post("viewer", name) == client.get_post("viewer", post.post_id) == post
    client.delete_post(author, name)


def test_an_update_changes_what_it_names_and_nothing_else(server):
    client, [author] = server.client, unique("author")
    post = client.create_post(author, "old", attributes="{}", audience=AUDIENCE_FOLLOWERS)
    assert client.update_post(author, post.post_id, audience=0) == post
    edited = client.update_post(author, post.post_id, text="")
    assert (edited.text, edited.attributes, edited.audience) == ("", "{}", AUDIENCE_FOLLOWERS)
    assert edited.HasField("update_time") and edited.create_time == post.create_time
    assert [item.post for item in client.feed(author, since_id=1)] == [edited]
    edited = client.update_post(author, post.post_id, attributes="", audience=AUDIENCE_PUBLIC)
    assert edited.attributes == "" and client.get_post("viewer", post.post_id) == edited


def test_a_card_has_the_parent_the_counts_and_what_the_viewer_did(server):
    client, (viewer, author, name) = server.client, unique("viewer", "author", "name")
    parent = client.create_post(author, "question", external_id=name)
    reply = client.create_post(author, "answer", reply_to=name)
    repost = client.create_post(viewer, repost_of=reply.post_id)
    client.record_event(viewer, repost.post_id, homefeed.ACTION_LIKE)
    [item] = client.feed(viewer, since_id=1)
    assert (item.entry_id, item.reposted_by, repost.repost_of_post_id) == (repost.post_id, [viewer], reply.post_id)
    assert (item.parent.text, item.parent.reply_count, item.post.reply_to_post_id) == ("question", 1, parent.post_id)
    assert (item.post.text, item.post.like_count, item.post.repost_count) == ("answer", 1, 1)
    assert (item.post.viewer_liked, item.post.viewer_reposted, item.post.viewer_repost_id) == (
        True,
        True,
        item.entry_id,
    )
    assert list(client.feed(viewer, since_id=1, exclude_replies=True)) == []
    assert list(client.feed(viewer, since_id=1, exclude_reposts=True)) == []


async def test_a_thread_has_a_greatest_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(posts, "THREAD_DEPTH", 3)
    async with running(tmp_path) as app:
        last = None
        for _ in range(4):
            [last] = await app.post("author", reply_to=last)
        with pytest.raises(homefeed.FailedPrecondition, match=r"^reply_to_post_id: .* 3 levels"):
            await app.post("author", reply_to=last)
