"""Feeds keep their promises while versions change and the ranker comes and goes."""

import asyncio
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import grpc
import pytest

from feed_server.app.core import open_core
from feed_server.app.ranking import open_registry
from feed_server.app.settings import Settings
from homefeed.v1 import feed_pb2, model_pb2
from homefeed.v1.model_pb2_grpc import ModelServiceStub
from tests.ports import free_port
from tests.ranker.made import preferring, version_of
from tests.serving import HOMEFEED
from tests.waiting import PATIENT, wait_until

RANKER_TROUBLE = {feed_pb2.DEGRADATION_RANKER_FAILED, feed_pb2.DEGRADATION_RANKER_TIMEOUT}


def post_to(server, viewers):
    for viewer in viewers:
        for author in range(4):
            server.client.follow(viewer, f"author-{author}")
    posts = [server.client.create_post(f"author-{number % 4}", f"post {number}") for number in range(24)]
    server.delivered(posts[-1])
    return sorted(post.post_id for post in posts)


def session(server, viewer, first=None):
    pages = [first or server.client.feed_page(viewer, page_size=5, peek=True)]
    while pages[-1].next_cursor:
        pages.append(server.client.feed_page(viewer, page_size=5, peek=True, cursor=pages[-1].next_cursor))
    return pages


def ids(pages):
    return [item.post.post_id for page in pages for item in page.items]


async def publish_opposites(data_dir):
    async with open_core(Settings(data_dir=data_dir, **PATIENT)) as core:
        for name, direction in {"oldest": 1, "newest": -1}.items():
            await open_registry(core).publish(version_of(name, {"like": preferring(direction)}), "engineer")


def test_no_repeats_no_gaps_while_versions_are_swapped_20_times_among_damaged_files(own_server):
    server, viewers, done = own_server.start(), ["viewer-1", "viewer-2"], Event()
    posts = post_to(server, viewers)
    asyncio.run(publish_opposites(server.data_dir))
    good = preferring(1)
    # LightGBM aborts on the first, in a child of the server. The others never reach it.
    damaged = [re.sub(r"tree_sizes=\d+", "tree_sizes=99", good), *(good[: 300 * n] for n in range(19))]

    def check(pages):
        assert sorted(ids(pages)) == posts
        assert {page.served_order for page in pages} == {feed_pb2.FEED_ORDER_RANKED}
        assert not any(page.session_restarted or RANKER_TROUBLE & set(page.degradations) for page in pages)
        [version] = {page.model_version for page in pages}
        return version

    def keep_paging(viewer):
        versions = set()
        while not done.is_set():
            versions.add(check(session(server, viewer)))
        return versions

    def first_page_of(name):
        page = server.client.feed_page(viewers[0], page_size=5, peek=True)
        return page if page.model_version == name else None

    with grpc.insecure_channel(server.address) as channel, ThreadPoolExecutor() as threads:
        models, readers = ModelServiceStub(channel), [threads.submit(keep_paging, viewer) for viewer in viewers]
        try:
            begun = first_page_of("default")
            for swap, text in enumerate(damaged):
                order = ids(session(server, viewers[0], begun))
                piece = model_pb2.HeadPiece(head="like", content=text.encode())
                with pytest.raises(grpc.RpcError, match=r"INVALID_ARGUMENT[\s\S]*head like"):
                    models.AddModel(iter([model_pb2.AddModelRequest(name="damaged", pieces=[piece])]))
                if swap % 3 == 2:
                    live = models.RollBackModel(model_pb2.RollBackModelRequest()).live
                else:
                    other = "newest" if begun.model_version == "oldest" else "oldest"
                    live = models.PromoteModel(model_pb2.PromoteModelRequest(name=other)).live
                following = wait_until(lambda live=live: first_page_of(live))
                across = session(server, viewers[0], begun)
                assert check(across) == begun.model_version != live
                assert ids(across) == order
                begun = following
        finally:
            done.set()
        assert all(reader.result() >= {"oldest", "newest"} for reader in readers)


def test_on_time_with_a_remote_ranker_that_is_absent_hung_killed_and_back(own_server):
    port = free_port()
    server = own_server.start(ranker_address=f"127.0.0.1:{port}", rank_deadline_ms=400)
    posts = post_to(server, ["viewer"])

    def trouble():
        pages = session(server, "viewer")
        found = RANKER_TROUBLE & set(pages[0].degradations)
        assert pages[0].served_order == (feed_pb2.FEED_ORDER_CHRONOLOGICAL if found else feed_pb2.FEED_ORDER_RANKED)
        assert ids(pages) == posts[::-1] if found else sorted(ids(pages)) == posts
        return found

    with ExitStack() as stack:

        def start_ranker():
            command = [HOMEFEED, "ranker", "--port", str(port)]
            process = stack.enter_context(subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            assert process.stdout.readline() == f"Ranking on 127.0.0.1:{port}\n"
            wait_until(lambda: not trouble())
            return process

        assert trouble()
        ranker = start_ranker()
        assert server.client.explain_post("viewer", posts[0]).explanation.model_version == "default"

        ranker.send_signal(signal.SIGSTOP)
        wait_until(lambda: trouble() == {feed_pb2.DEGRADATION_RANKER_TIMEOUT})
        # Only a ranker that is skipped can fail while it hangs.
        wait_until(lambda: trouble() == {feed_pb2.DEGRADATION_RANKER_FAILED})
        ranker.send_signal(signal.SIGCONT)
        wait_until(lambda: not trouble())

        ranker.kill()
        ranker.wait()
        assert all(trouble() == {feed_pb2.DEGRADATION_RANKER_FAILED} for _ in range(5))
        ranker = start_ranker()
        ranker.terminate()
        assert ranker.wait() == 0
