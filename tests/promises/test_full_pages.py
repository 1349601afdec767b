"""Full pages: a page is short only at the end or after a bounded scan, and only an empty cursor is the end."""

import pytest

from feed_server.feeds import filling
from homefeed import AUDIENCE_FOLLOWERS, FEED_ORDER_CHRONOLOGICAL, FEED_ORDER_RANKED
from homefeed.v1.feed_pb2 import DEGRADATION_SCAN_LIMIT
from tests.in_process import ids
from tests.serving import unique

ORDERS = [FEED_ORDER_RANKED, FEED_ORDER_CHRONOLOGICAL]


async def test_full_pages_behind_200_hidden_posts(app, monkeypatch):
    await app.client.batch_follow("viewer", ["author", "replier"])
    visible = await app.post("author", 5)
    # Only reading their parent tells that these are hidden.
    [parent] = await app.post("stranger")
    await app.delivered(await app.post("replier", 200, reply_to=parent))
    await app.client.update_post("stranger", parent, audience=AUDIENCE_FOLLOWERS)
    for order in ORDERS:
        for limit, sizes in ((1, [1] * 5), (20, [5])):
            pages = await app.pages("viewer", order=order, page_size=limit)
            assert ([len(page.items) for page in pages], sorted(ids(*pages))) == (sizes, sorted(visible))

    monkeypatch.setattr(filling, "SCAN_LIMIT", 50)
    first, *rest = await app.pages("viewer", order=FEED_ORDER_CHRONOLOGICAL)
    assert (ids(first), list(first.degradations)) == ([], [DEGRADATION_SCAN_LIMIT])
    assert (ids(*rest), list(rest[-1].degradations)) == (visible, [])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("limit", "sizes"), [(1, [1, 1, 1, 1]), (2, [2, 2]), (3, [3, 1]), (4, [4]), (5, [4])])
def test_full_pages_and_no_empty_one_after_an_exactly_full_one(server, order, limit, sizes):
    [viewer] = unique("viewer")
    for _ in range(4):
        server.client.create_post(viewer)
    pages = server.client.feed(viewer, order=order, page_size=limit, exclude_recommendations=True).pages()
    assert [len(page.items) for page in pages] == sizes


async def test_full_pages_are_20_by_default_and_200_at_most(app):
    await app.post("viewer", 205)
    for limit, size in ((0, 20), (201, 200), (2**31 - 1, 200)):
        assert len((await app.client.feed_page("viewer", page_size=limit)).items) == size
        assert len((await anext(app.client.list_posts("viewer", "viewer", page_size=limit).pages())).posts) == size
