"""The iterators, over pages that a server sends only when something has gone wrong."""

import pytest

from homefeed import AsyncPager, Degradation, FeedItem, GetFeedResponse, Pager, Post
from homefeed.paging import EachPostOnce


def page(post_ids, next_cursor="", **fields):
    items = [FeedItem(post=Post(post_id=post_id)) for post_id in post_ids]
    return GetFeedResponse(items=items, next_cursor=next_cursor, **fields)


@pytest.fixture(params=["sync", "async"])
def read(request):
    """Returns the post IDs that an iterator makes of the pages, which are given by cursor."""

    async def read(pages):
        async def fetch(cursor):
            return pages.pop(cursor)

        if request.param == "sync":
            return [item.post.post_id for item in Pager(pages.pop, "", EachPostOnce())]
        return [item.post.post_id async for item in AsyncPager(fetch, "", EachPostOnce())]

    return read


async def test_only_an_empty_cursor_ends_the_feed(read):
    assert await read({"": page([], "a"), "a": page([1], "b"), "b": page([], "c"), "c": page([2, 3])}) == [1, 2, 3]


@pytest.mark.parametrize(
    "warning", [{"session_restarted": True}, {"degradations": [Degradation.DEGRADATION_REPOSTS_MAY_REPEAT]}]
)
async def test_no_post_comes_twice_on_any_page_after_the_server_forgot_the_session(read, warning):
    assert await read({"": page([1, 2], "a"), "a": page([3, 1], "b", **warning), "b": page([2, 3, 4])}) == [1, 2, 3, 4]


async def test_a_repeat_that_the_server_gave_no_reason_for_is_not_covered_up(read):
    assert await read({"": page([1], "a"), "a": page([1])}) == [1, 1]


def test_a_page_is_fetched_only_when_needed_and_again_if_that_failed():
    pages = {"": page([1, 2], "a")}
    feed = Pager(pages.pop, "", EachPostOnce())
    assert feed.last_page is None
    assert [next(feed).post.post_id, next(feed).post.post_id] == [1, 2]
    with pytest.raises(KeyError):
        next(feed)
    pages["a"] = page([3])
    assert [item.post.post_id for item in feed] == [3]
    assert list(feed) == []
