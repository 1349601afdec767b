"""A private reply or repost of a post in the feed leaves no sign: no entry, reposter, hint or explanation."""

import pytest

from homefeed import AUDIENCE_FRIENDS, AUDIENCE_ONLY_ME
from tests.in_process import running
from tests.promises.ranker_faults import failing


async def signs(app, post, since):
    """All that the viewer, who follows `quiet`, can learn of what was done to a post of their feed."""
    client = app.client
    items = [item for page in await app.pages("viewer") for item in page.items]
    why = await client.explain_post("viewer", post)
    watch = client.watch_feed("viewer", since_id=since)
    hint = await anext(watch)
    await watch.aclose()
    return (
        {
            item.post.post_id: (item.entry_id, item.source, item.recommendation_reason, *item.reposted_by)
            for item in items
        },
        await app.newest_first("viewer"),
        (why.source, why.recommendation_reason),
        hint,
        [each.post_id async for each in client.list_posts("viewer", "quiet")],
        [each.post_id async for each in client.list_replies("viewer", post)],
    )


@pytest.mark.parametrize(("author", "is_reposted_openly"), [("open", False), ("stranger", False), ("stranger", True)])
async def test_a_followed_accounts_private_reply_and_repost_change_nothing(tmp_path, author, is_reposted_openly):
    async with running(tmp_path) as app:
        await app.client.batch_follow("viewer", ["quiet", "open"])
        [post] = await app.post(author)
        if is_reposted_openly:
            await app.post("open", repost_of=post)
        await app.delivered(await app.post("open"))
        before = await signs(app, post, since=post)
        assert post in before[0]
        for audience in (AUDIENCE_ONLY_ME, AUDIENCE_FRIENDS):
            await app.post("quiet", reply_to=post, audience=audience)
            [repost] = await app.delivered(await app.post("quiet", repost_of=post, audience=audience))
            assert await signs(app, post, since=post) == before
            await app.client.delete_post("quiet", repost)


async def test_a_fallback_keeps_a_recommendation_that_was_privately_reposted(app):
    await app.client.batch_follow("viewer", ["quiet", "open"])
    hidden, shared = await app.post("stranger", 2)
    await app.post("quiet", repost_of=hidden, audience=AUDIENCE_ONLY_ME)
    await app.delivered(await app.post("open", repost_of=shared))
    with failing():
        pages = await app.pages("viewer", page_size=1)
    items = [(item.post.post_id, *item.reposted_by) for page in pages for item in page.items]
    assert items == [(shared, "open"), (hidden,)]


async def test_the_cause_of_a_posts_absence_does_not_tell_of_a_private_repost(app):
    await app.client.follow("viewer", "quiet")
    [post] = await app.post("stranger")
    await app.client.set_recommendations("viewer", False)
    before = await app.client.explain_post("viewer", post)
    await app.delivered(await app.post("quiet", repost_of=post, audience=AUDIENCE_ONLY_ME))
    assert (await app.client.explain_post("viewer", post)).cause == before.cause
