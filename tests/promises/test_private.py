"""Private: a post reaches only those whom it is for, and no write is a way round that."""

import pytest

import homefeed
from feed_server.api.access.caller import Scope
from homefeed import ACCOUNT_KIND_GROUP, ACTION_LIKE, AUDIENCE_FOLLOWERS, AUDIENCE_FRIENDS, AUDIENCE_ONLY_ME, Event
from tests.guarded import guarded
from tests.serving import unique


def readers(client, post, viewers):
    return [viewer for viewer in viewers if client.batch_get_posts(viewer, [post.post_id])]


def likes(client, viewer, post):
    return not client.record_events([Event(viewer_id=viewer, post_id=post.post_id, action=ACTION_LIKE)])


def test_private_are_all_the_posts_of_a_protected_author(server):
    client, viewers = server.client, unique("author", "follower", "stranger", "member", "group")
    author, follower, stranger, member, group = viewers
    client.update_account(group, kind=ACCOUNT_KIND_GROUP)
    client.follow(follower, author)
    client.follow(member, group)
    earlier, in_group = client.create_post(author), client.create_post(author, place_id=group)
    repost = client.create_post(follower, repost_of=earlier.post_id)
    reply = client.create_post(follower, reply_to=earlier.post_id)
    assert readers(client, repost, viewers) == viewers

    client.update_account(author, protected=True)

    for post in (earlier, in_group, reply, client.create_post(author)):
        assert readers(client, post, viewers) == [author, follower]
    assert readers(client, repost, viewers) == []
    assert earlier not in [item.post for item in client.feed(stranger, extra_candidates=[earlier.post_id], peek=True)]
    for target in (earlier, reply):
        with pytest.raises(homefeed.FailedPrecondition, match="only a public post"):
            client.create_post(follower, repost_of=target.post_id)
        with pytest.raises(homefeed.NotFound):
            client.create_post(stranger, reply_to=target.post_id)
    client.update_account(author, protected=False)
    assert readers(client, earlier, viewers) == viewers


@pytest.mark.parametrize("audience", [AUDIENCE_FOLLOWERS, AUDIENCE_FRIENDS, AUDIENCE_ONLY_ME, "protected"])
def test_private_replies_reach_the_author_whom_they_answer(server, audience):
    client, viewers = server.client, unique("starter", "asker", "replier")
    starter, asker, replier = viewers
    question = client.create_post(asker, reply_to=client.create_post(starter).post_id)
    client.update_account(replier, protected=audience == "protected")
    reply = client.create_post(replier, reply_to=question.post_id, audience=0 if audience == "protected" else audience)
    assert readers(client, reply, viewers) == ([replier] if audience == AUDIENCE_ONLY_ME else [asker, replier])


@pytest.mark.parametrize("how", ["removed from a closed group", "blocked by an open group", "blocked in a thread"])
def test_private_threads_take_nothing_more_from_one_who_is_kept_from_them(server, how):
    client, (host, leaver, member) = server.client, unique("host", "leaver", "member")
    if how == "blocked in a thread":
        own = client.create_post(leaver, "mine", reply_to=client.create_post(host).post_id)
    else:
        client.update_account(host, kind=ACCOUNT_KIND_GROUP, protected="closed" in how)
        for account in (leaver, member):
            client.follow(account, host)
        own = client.create_post(leaver, "mine", place_id=host)
    client.unfollow(leaver, host) if "removed" in how else client.block(host, leaver)
    later = client.create_post(member, reply_to=own.post_id)

    assert client.get_post(leaver, own.post_id).text == "mine"
    assert readers(client, later, [leaver, member]) == [member]
    assert not likes(client, leaver, own)
    with pytest.raises(homefeed.PermissionDenied, match="may only read or delete"):
        client.update_post(leaver, own.post_id, text="edited")
    with pytest.raises(homefeed.PermissionDenied, match="may only read or delete"):
        client.create_post(leaver, reply_to=own.post_id)
    assert client.update_post(leaver, own.post_id, audience=AUDIENCE_ONLY_ME).audience == AUDIENCE_ONLY_ME
    client.delete_post(leaver, own.post_id)


def test_private_is_a_post_that_was_taken_down_even_from_its_authors_writes(server):
    client, (author, external_id) = server.client, unique("author", "post")
    post = client.create_post(author, "secret", external_id=external_id, idempotency_key="key")
    client.take_down_post(post.post_id)
    for edit in ({}, {"text": "other"}, {"audience": AUDIENCE_FOLLOWERS}):
        with pytest.raises(homefeed.NotFound):
            client.update_post(author, post.post_id, **edit)
    repeated = client.create_post(author, "secret", external_id=external_id, idempotency_key="key")
    assert (repeated.post_id, repeated.text) == (post.post_id, "")
    assert client.put_post(external_id, 1, author, "put").post.text == ""
    assert readers(client, post, [author]) == []
    client.restore_post(post.post_id)
    assert client.get_post(author, post.post_id).text == "put"


async def test_private_posts_are_not_in_the_answer_to_a_key_that_may_only_write(tmp_path):
    async with guarded(tmp_path) as app:
        writer = app.client(api_key=await app.new_key("writer", Scope.WRITE))
        await app.backend.update_account("author", display_name="secret")
        original = await app.backend.create_post("other")
        await app.backend.create_post("author", "secret", repost_of=original.post_id)
        post = await app.backend.put_post(
            "1", 2, "author", "secret", attributes='"secret"', audience=AUDIENCE_FOLLOWERS
        )
        answers = [
            await writer.update_post("author", "1"),
            await writer.update_post("author", "1", audience=AUDIENCE_FRIENDS),
            (await writer.put_post("1", 1, "author")).post,
            await writer.create_post("author", repost_of=original.post_id),
            await writer.create_post("author", "sent"),
        ]
        assert "secret" not in str(answers)
        assert (answers[0].post_id, answers[-1].text) == (post.post.post_id, "sent")


async def test_private_are_viewers_addresses_from_a_host_that_an_author_chooses(tmp_path):
    async with guarded(tmp_path, token_media_hosts=["CDN.example.org"]) as app:
        author = app.client(token=await app.token("author"))
        await author.create_post("author", media=[homefeed.NewMedia(url="https://cdn.example.org/1.jpg")])
        for host in ("example.net", "cdn.example.org.example.net"):
            media = [homefeed.NewMedia(url=f"https://{host}/1.jpg")]
            with pytest.raises(homefeed.PermissionDenied, match="HOMEFEED_TOKEN_MEDIA_HOSTS"):
                await author.create_post("author", media=media)
            await app.backend.create_post("author", media=media)
