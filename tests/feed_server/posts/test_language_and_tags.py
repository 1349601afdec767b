import pytest

import homefeed
from feed_server.limits import check_language
from feed_storage.errors import Invalid
from feed_storage.records.entries import Entries
from tests.waiting import eventually


async def cached(app, tag):
    await app.client.get_post("nobody", app.anchor)
    return Entries.unpack(*await app.core.caches.tag_lists.newest([tag])).id.tolist()


@pytest.fixture
async def app(app):
    # Reading it brings the mirror up to date, as any request does.
    app.anchor = (await app.client.create_post("somebody")).post_id
    return app


@pytest.mark.parametrize(
    ("given", "usual"),
    [
        ("en_US", "en-US"),
        ("ZH-hant-tw", "zh-Hant-TW"),
        ("es-419", "es-419"),
        ("iw", "he"),
        ("und", ""),
        ("", ""),
        ("de-CH-1901", "de-CH-1901"),
        ("th-TH-u-nu-thai-x-a", "th-TH-u-nu-thai-x-a"),
        ("zh-yue", "zh-yue"),
    ],
)
def test_a_language_is_put_in_its_usual_form(given, usual):
    assert check_language("language", given) == usual


@pytest.mark.parametrize("language", ["English", "e", "en-", "en,de", "en US", "en\n", "日本語", "en" + "-abcde" * 20])
def test_what_is_no_language_is_refused(language):
    with pytest.raises(Invalid, match="language: "):
        check_language("language", language)


async def test_an_edit_of_the_text_keeps_the_callers_tags_and_follows_the_hashtags(app):
    client = app.client
    assert await cached(app, "old") == await cached(app, "new") == []
    post = await client.create_post("author", "#Old #both", language="pt_br", tags=["#Both", " Machine  Learning"])
    assert (post.language, post.tags) == ("pt-BR", ["both", "machine learning", "old"])
    assert await client.get_post("viewer", post.post_id) == post
    assert await cached(app, "old") == [post.post_id]

    edited = await client.update_post("author", post.post_id, text="#new")
    assert (edited.language, edited.tags) == ("pt-BR", ["both", "machine learning", "new"])
    assert (await cached(app, "old"), await cached(app, "new")) == ([], [post.post_id])
    assert (await client.update_post("author", post.post_id, tags=["c++"])).tags == ["c++", "new"]
    cleared = await client.update_post("author", post.post_id, tags=[], language="")
    assert (cleared.language, cleared.tags) == ("", ["new"])
    await client.delete_post("author", post.post_id)
    assert await cached(app, "new") == []


async def test_each_version_of_a_put_post_has_its_own(app, monkeypatch):
    monkeypatch.setattr("feed_server.workers.erasure.eraser.PAUSE", 0)
    put = app.client.put_post
    post = (await put("post", 1, "author", "#one", language="en", tags=["given"])).post
    assert (post.language, post.tags, await cached(app, "one")) == ("en", ["given", "one"], [post.post_id])
    await put("post", 2, "author", deleted=True)
    assert await cached(app, "one") == await cached(app, "two") == []
    post = (await put("post", 3, "author", "#two")).post
    assert (post.language, post.tags, await cached(app, "two")) == ("", ["two"], [post.post_id])

    async def is_erased():
        return await cached(app, "two") == []

    await app.client.delete_account("author")
    await eventually(is_erased)


async def test_bad_tags_are_refused_and_a_key_goes_with_its_tags(app):
    for tags in ([""], ["#"], ["a" * 101], ["a\0"], [f"tag{number}" for number in range(101)]):
        with pytest.raises(homefeed.InvalidArgument, match="tags: "):
            await app.client.create_post("author", tags=tags)
    await app.client.create_post("author", tags=["a"], idempotency_key="key")
    with pytest.raises(homefeed.AlreadyExists):
        await app.client.create_post("author", tags=["b"], idempotency_key="key")
