"""Durable: what was acknowledged survives `kill -9` and the loss of everything in Redis."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

import homefeed
from feed_server.feeds import impressions
from feed_server.monitoring.losses import read_losses
from tests.waiting import eventually, wait_until


def test_durable_through_kill_9_in_the_midst_of_writes(own_server):
    client = own_server.start().client
    client.batch_follow("viewer", ["author", "muted", "blocked", "busy"])
    liked, hidden, *_ = [client.create_post(author).post_id for author in ("author", "author", "muted", "blocked")]
    client.record_event("viewer", liked, homefeed.ACTION_LIKE)
    client.record_event("viewer", hidden, homefeed.ACTION_HIDE)
    client.mute("viewer", "muted")
    client.block("viewer", "blocked")
    acknowledged, unanswered = [], []

    def write(writer):
        with homefeed.Client(own_server.address, timeout=None, retry=False) as own, suppress(homefeed.Unavailable):
            for turn in count():
                acknowledged.append(own.create_post("busy", idempotency_key=f"{writer}-{turn}").post_id)
        unanswered.append(f"{writer}-{turn}")

    with ThreadPoolExecutor(4) as threads:
        threads.map(write, range(4))
        wait_until(lambda: len(acknowledged) > 40)
        own_server.stop(signal.SIGKILL)

    # The private Redis went with the server. A call that got no answer is repeated, and counts once.
    client = own_server.start().client
    acknowledged += [client.create_post("busy", idempotency_key=key).post_id for key in unanswered]
    assert len(unanswered) == 4
    expected = sorted([liked, *acknowledged], reverse=True)
    assert [post.post_id for post in client.list_posts("viewer", "busy")] == expected[:-1]
    wait_until(lambda: [item.post.post_id for item in client.feed("viewer", since_id=1)] == expected)
    post = client.get_post("viewer", liked)
    assert (post.viewer_liked, post.like_count) == (True, 1)
    with pytest.raises(homefeed.FailedPrecondition):
        client.follow("blocked", "viewer")


async def test_durable_excepts_impressions_whose_losses_are_counted(app, monkeypatch):
    monkeypatch.setattr(impressions, "_WAITING_PAGES", 0)
    await app.post("viewer", 5)
    await app.newest_first("viewer", page_size=3, peek=False)
    losses = await eventually(lambda: read_losses(app.core.store.documents))
    assert losses["impressions"] == 3
