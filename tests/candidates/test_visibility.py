"""The rules for threads, mutes and hides, which the matrix in tests/promises doesn't reach."""

import pytest

import homefeed
from homefeed import AUDIENCE_FOLLOWERS
from tests.serving import unique


def visible(client, viewer, posts):
    return [post.post_id for post in client.batch_get_posts(viewer, posts)]


@pytest.mark.parametrize("removal", ["mute", "blocked-by", "narrow", "narrow-and-delete"])
def test_a_reply_is_hidden_by_any_ancestor_except_from_its_author(server, removal):
    client, (viewer, starter, other) = server.client, unique("viewer", "starter", "other")
    thread = [client.create_post(starter).post_id]
    for author in (other, other, viewer, other):
        thread.append(client.create_post(author, reply_to=thread[-1]).post_id)
    assert visible(client, viewer, thread) == thread
    if removal == "mute":
        client.mute(viewer, starter)
    elif removal == "blocked-by":
        client.block(starter, viewer)
    else:
        client.update_post(starter, thread[0], audience=AUDIENCE_FOLLOWERS)
    if removal == "narrow-and-delete":
        client.delete_post(starter, thread[0])
    assert visible(client, viewer, thread) == [thread[3]]
    [item] = client.feed(viewer, since_id=1)
    assert (item.post.post_id, item.HasField("parent")) == (thread[3], False)


def test_a_deleted_parent_alone_hides_nothing(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    parent = client.create_post(author).post_id
    reply = client.create_post(author, reply_to=parent).post_id
    client.delete_post(author, parent)
    assert visible(client, viewer, [parent, reply]) == [reply]


def test_a_mute_hides_a_post_from_get_post_and_works_one_way(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    own, theirs = (client.create_post(account).post_id for account in (viewer, author))
    client.mute(viewer, author)
    with pytest.raises(homefeed.NotFound):
        client.get_post(viewer, theirs)
    assert visible(client, author, [own]) == [own]
    client.unmute(viewer, author)
    assert visible(client, viewer, [theirs]) == [theirs]


def test_a_hidden_post_leaves_the_feed_only(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    post = client.create_post(author)
    client.follow(viewer, author)
    client.record_event(viewer, post.post_id, homefeed.ACTION_HIDE)
    assert list(client.feed(viewer, since_id=1)) == []
    assert [client.get_post(viewer, post.post_id)] == list(client.list_posts(viewer, author)) == [post]
