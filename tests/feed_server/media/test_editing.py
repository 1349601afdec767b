"""A post's media through `UpdatePost`, and through the versions of `PutPost`."""

from dataclasses import replace

import pytest
from msgspec import structs

import homefeed
from feed_server.app.media import open_attachments, open_pointer_entries, open_upload_cleanup
from feed_server.media.attachments import Attachments
from feed_server.media.requested import uploaded_media
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import DAY, HOUR
from homefeed import NewMedia
from tests.in_process import replaced
from tests.serving import unique
from tests.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def put(app, author):
    """Puts a version of the author's one post."""

    async def put(version, *uploads, **options):
        media = [NewMedia(upload_id=upload) for upload in uploads]
        return (await app.client.put_post(f"post of {author}", version, author, media=media, **options)).post

    return put


async def statuses(app, viewer, post):
    return [await app.status(media.renditions[0].url) for media in (await app.once_visible(viewer, post)).media]


async def is_deleted(app, author, upload):
    async def has_no_files():
        return not await app.core.blobs.list(f"media/{await app.core.caches.accounts.find(author)}/{upload}/")

    await eventually(has_no_files)
    return not await app.core.store.documents.get(f"upload/{upload}")


async def test_descriptions_are_edited_even_while_an_upload_is_not_ready(app, author, viewer):
    first, second = await app.finished(author), await app.sent(author)
    post, texts = await app.post_with(author, first, second), ["山" * 1500, "A ridge"]
    edited = await app.client.update_post(author, post.post_id, media_descriptions=texts)
    assert [media.description for media in edited.media] == texts
    for wrong in (["one"], ["a" * 5001, ""]):
        with pytest.raises(homefeed.InvalidArgument, match="media_descriptions"):
            await app.client.update_post(author, post.post_id, media_descriptions=wrong)
    await app.client.finish_upload(author, second)
    await app.client.update_post(author, post.post_id, text="Only the text")
    assert [media.description for media in (await app.once_visible(viewer, post)).media] == texts
    assert await statuses(app, viewer, post) == [200, 200]


async def test_a_version_keeps_the_uploads_that_it_names_and_deletes_the_others(app, author, viewer, put):
    kept, dropped, added = [await app.finished(author) for _ in range(3)]
    post = await put(1, kept, dropped)
    assert await put(1, kept, dropped) == post
    await put(2, added, kept)
    assert await is_deleted(app, author, dropped)
    await put(1, kept, dropped)
    assert await statuses(app, viewer, post) == [200, 200]
    assert await app.status(post.media[1].renditions[0].url) == 404
    with pytest.raises(homefeed.FailedPrecondition, match="another post"):
        await app.client.put_post(unique("other")[0], 1, author, media=[NewMedia(upload_id=kept)])

    narrowed = await put(3, dropped, kept, audience=homefeed.AUDIENCE_FOLLOWERS)
    assert (narrowed.audience, len(narrowed.media)) == (homefeed.AUDIENCE_FOLLOWERS, 1)
    await put(4, deleted=True)
    assert await is_deleted(app, author, kept)
    with pytest.raises(homefeed.NotFound, match="deleted with its post"):
        await put(5, kept)
    await put(5, await app.finished(author))
    assert await statuses(app, viewer, post) == [200]


async def test_a_version_names_the_upload_of_a_post_that_was_created(app, author, viewer, put):
    upload = await app.finished(author)
    post = await app.post_with(author, upload, external_id=f"post of {author}")
    assert (await put(1, upload, text="Edited")).text == "Edited"
    assert await statuses(app, viewer, post) == [200]


async def test_a_reply_keeps_its_upload_for_as_long_as_it_waits(app, author, viewer, put):
    [parent], upload, dropped = unique("parent"), await app.finished(author), await app.finished(author)
    await put(1, upload, dropped, reply_to=parent)
    await put(2, upload, reply_to=parent)
    await app.delivered(await app.post(author))
    await replace(open_upload_cleanup(app.core), clock=lambda: app.clock() + DAY + HOUR).sweep()
    later = replace(open_attachments(app.core), clock=lambda: app.clock() + 2 * DAY)
    async with later.attach_to_version(author, [uploaded_media(upload, "")], f"post of {author}", None) as media:
        assert media[0].renditions
    await app.client.put_post(parent, 1, author)
    assert await statuses(app, viewer, await put(2, upload, reply_to=parent)) == [200]


@pytest.mark.parametrize("is_deleted_between", [False, True])
async def test_a_post_reaches_its_group_when_a_version_replaces_the_upload_that_it_waited_for(
    app, author, put, is_deleted_between
):
    group, member = unique("group", "member")
    await app.client.update_account(group, kind=homefeed.ACCOUNT_KIND_GROUP)
    await app.client.follow(member, group)
    post = await put(1, await app.sent(author), place_id=group)
    if is_deleted_between:
        await put(2, deleted=True)
    await put(3, await app.finished(author), place_id=group)
    assert await eventually(lambda: app.newest_first(member)) == [post.post_id]


async def test_an_upload_that_becomes_ready_does_not_undo_a_newer_version(app, author, viewer, put):
    old, new = await app.sent(author), await app.finished(author)
    post, readiness = await put(1, old), Attachments.readiness
    await app.delivered([post.post_id])
    is_overtaken = False

    async def overtaken(self, post):
        nonlocal is_overtaken
        results = await readiness(self, post)
        if results.get(old) and not is_overtaken:
            is_overtaken = True
            await put(2, new)
        return results

    # The worker has bound its own method, so this follow-up is run by hand.
    with replaced(Attachments, "readiness", overtaken):
        announcer = open_pointer_entries(app.core)
    ready = (await open_attachments(app.core).records.get(new)).renditions
    await open_attachments(app.core).records.change(old, lambda upload: structs.replace(upload, renditions=ready))
    await announcer.follow_up(Change(0, Stale(), follow_up=post.post_id))
    [stored] = (await app.core.store.posts.get([post.post_id])).values()
    assert (is_overtaken, [media.upload_id for media in stored.media]) == (True, [new])


async def test_a_post_loses_an_upload_that_was_deleted_just_as_a_version_named_it(app, author, viewer, put):
    post = await put(1, await app.finished(author), await app.finished(author))
    [stored] = (await app.core.store.posts.get([post.post_id])).values()
    await open_attachments(app.core).discard(structs.replace(stored, media=stored.media[:1]))
    await open_pointer_entries(app.core).follow_up(Change(0, Stale(), follow_up=post.post_id))
    assert await statuses(app, viewer, post) == [200]
