"""A server on a real cluster of three primaries and three replicas."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import redis

import homefeed
from feed_storage.redis.slots import SLOTS, slot_of, tag_for
from homefeed.v1 import feed_pb2
from tests.promises.machine import hold_to_the_promises
from tests.redis_servers import RedisCluster
from tests.serving import Server, unique
from tests.waiting import wait_until

NEWEST_FIRST = {"order": homefeed.FEED_ORDER_CHRONOLOGICAL}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clustered") / "data", redis_url=cluster.url, redis_timeout_ms=3000) as server:
        yield server


def keys(cluster, pattern):
    return {key: node for node in cluster.running if node.is_primary for key in node.call("KEYS", pattern)}


def texts(server, viewer, **options):
    return [item.post.text for item in server.client.feed(viewer, exclude_recommendations=True, **options)]


def is_healthy(server):
    return not server.client.feed_page("nobody", peek=True).degradations


def audience(server, viewers):
    """An author, and followers who each have a stored feed."""
    author, *followers = unique("author", *(f"viewer{number}" for number in range(viewers)))
    for viewer in followers:
        server.client.follow(viewer, author)
    server.delivered(server.client.create_post(author, "first"))
    for viewer in followers:
        assert texts(server, viewer) == ["first"]
    return author, followers


def test_slots_are_those_that_redis_computes(cluster):
    for key in (b"plain", b"a{tag}b", b"{}empty{x}", b"open{only", b"}{a}{b}", b"\xff{\x00}", b"x" + tag_for(9000)):
        assert slot_of(key) == cluster.nodes[0].call("CLUSTER", "KEYSLOT", key)
    assert [slot_of(tag_for(slot)) for slot in (0, SLOTS - 1)] == [0, SLOTS - 1]


def test_fan_out_reaches_feeds_on_every_node_and_pages_are_ranked(server, cluster):
    wait_until(lambda: is_healthy(server))
    author, viewers = audience(server, 12)
    posts = [server.client.create_post(author, f"post {number}") for number in range(30)]
    server.delivered(posts[-1])

    feeds = keys(cluster, "*:f:*")
    assert len(set(feeds.values())) == 3
    assert sum(node.call("STRLEN", key) == 32 + 31 * 16 for key, node in feeds.items()) >= 12
    assert len(set(keys(cluster, "*:queue:*").values())) > 1
    for viewer in viewers:
        page = server.client.feed_page(viewer, page_size=7)
        assert (page.served_order, list(page.degradations)) == (homefeed.FEED_ORDER_RANKED, [])
        assert sorted(texts(server, viewer, page_size=7)) == sorted(["first", *(post.text for post in posts)])
    assert len(set(keys(cluster, "*:x:*").values())) == 3


def test_sessions_deliveries_and_deletes_go_on_while_slots_move(server, cluster):
    wait_until(lambda: is_healthy(server))
    client = server.client
    author, [viewer] = audience(server, 1)
    posts = [client.create_post(author, f"post {number}") for number in range(12)]
    server.delivered(posts[-1])
    before = keys(cluster, "*:snapshot:*")
    page = client.feed_page(viewer, page_size=3, exclude_recommendations=True)
    shown = [item.post.text for item in page.items]
    doomed = next(post for post in posts if post.text not in shown)
    [snapshot] = keys(cluster, "*:snapshot:*").keys() - before.keys()
    client.get_post(viewer, doomed.post_id)
    [cached] = keys(cluster, f"*:p:{doomed.post_id}")

    def next_page(page):
        page = client.feed_page(viewer, page_size=3, exclude_recommendations=True, cursor=page.next_cursor)
        assert not page.session_restarted
        shown.extend(item.post.text for item in page.items)
        return page

    handovers = []
    for slot in {slot_of(snapshot), slot_of(cached)}:
        target = next(node for node in cluster.running if node.is_primary and node is not cluster.owner(slot))
        handovers.append(cluster.begin_moving(slot, target))
    client.delete_post(author, doomed.post_id)
    server.delivered(client.create_post(author, "while moving"))
    page = next_page(page)
    for finish in handovers:
        finish()
    while page.next_cursor:
        page = next_page(page)

    assert sorted(shown) == sorted(["first", *(post.text for post in posts if post is not doomed)])
    assert texts(server, viewer, **NEWEST_FIRST)[0] == "while moving"


def test_a_promoted_replica_that_missed_changes_is_brought_up_to_date_and_not_emptied(server, cluster):
    wait_until(lambda: is_healthy(server))
    client = server.client
    before = keys(cluster, "*:f:*")
    author, viewers = audience(server, 9)
    feeds = {key: node for key, node in keys(cluster, "*:f:*").items() if key not in before}

    doomed = [client.create_post(author, "doomed") for _ in range(9)]
    server.delivered(doomed[-1])
    assert texts(server, viewers[0]).count("doomed") == 9
    feed, primary = next(iter(feeds.items()))
    replica = cluster.replica_of(primary)
    header = primary.call("GETRANGE", feed, 0, 31)
    wait_until(lambda: replica.call("ROLE")[4] >= primary.call("ROLE")[1] - 200)

    # The replica is cut off, and can't come back, so that it misses all that follows.
    replica.call("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
    primary.call("CLIENT", "KILL", "TYPE", "replica")
    for post in doomed:
        client.delete_post(author, post.post_id)
    client.block(author, viewers[0])
    server.delivered(client.create_post(author, "missed"))
    primary.kill()

    def check():
        assert texts(server, viewers[0], **NEWEST_FIRST) == []
        for viewer in viewers[1:]:
            assert texts(server, viewer, **NEWEST_FIRST) == ["missed", "first"]

    wait_until(lambda: feed_pb2.DEGRADATION_REDIS_UNAVAILABLE in client.feed_page(viewers[1]).degradations)
    check()
    wait_until(lambda: check() or (replica.is_primary and is_healthy(server)))
    check()
    assert replica.call("GETRANGE", feed, 0, 31) == header

    replica.call("CONFIG", "SET", "masterauth", "", "masteruser", "")
    primary.start()
    wait_until(lambda: not primary.is_primary, ignoring=redis.ConnectionError)
    cluster.settle()


def test_the_promises_hold_on_a_cluster(cluster, tmp_path):
    class Clustered(Server):
        def redis(self):
            return nullcontext(SimpleNamespace(flushall=cluster.flush))

    with Clustered(tmp_path / "data", redis_url=cluster.url, celebrity_threshold=2) as server:
        assert hold_to_the_promises(server, examples=3, seeded=5)["FEED_ORDER_RANKED"]
