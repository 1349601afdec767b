"""Experiments on other feeds than home."""

import grpc
import pytest

import homefeed
from feed_server.app.features import open_online
from feed_server.app.ranking import open_experiment_admin, open_feed_admin, open_model_admin
from feed_storage.errors import Invalid, NotAllowed
from homefeed.errors import translated
from homefeed.v1 import experiment_pb2 as pb
from homefeed.v1 import inspect_pb2
from homefeed.v1.experiment_pb2_grpc import ExperimentServiceStub
from homefeed.v1.inspect_pb2_grpc import InspectServiceStub
from tests.feed_server.experiments.files import experiment_file
from tests.in_process import running
from tests.ranker.made import preferring, version_of
from tests.waiting import eventually

NEWEST = 'order = "chronological"'
RANKED, CHRONOLOGICAL = homefeed.FEED_ORDER_RANKED, homefeed.FEED_ORDER_CHRONOLOGICAL
OWN = 'name = "own"\nsources = ["newest"]\nmodel = "first"\n'


class Lab:
    def __init__(self, app, channel):
        self.app, self.channel, self.stub = app, channel, ExperimentServiceStub(channel)
        self.models, self.feeds = open_model_admin(app.core, open_online(app.core)), open_feed_admin(app.core)

    async def apply(self, name, feed, **variants):
        toml = experiment_file(name, f'feed = "{feed}"', **variants)
        return (await self.stub.ApplyExperiment(pb.ApplyExperimentRequest(toml=toml))).experiment

    async def ship(self, name, variant):
        await self.stub.ShipExperiment(pb.ShipExperimentRequest(name=name, variant=variant))

    async def page(self, feed, viewer="viewer", **options):
        return await self.app.client.feed_page(viewer, feed=feed, **options)


@pytest.fixture
async def lab(tmp_path):
    async with running(tmp_path, signed_out=True) as app, grpc.aio.insecure_channel(app.address) as channel:
        await app.client.follow("viewer", "author")
        await app.delivered(await app.post("author", 8))
        lab = Lab(app, channel)
        for name in ("first", "second"):
            await lab.models.registry.publish(version_of(name, {"like": preferring(1)}), "engineer")
        yield lab


async def test_an_experiment_touches_only_its_feed_and_nobody_who_is_signed_out(lab):
    assert (await lab.apply("explore", "for_you", control=0, new=(100, NEWEST))).feed == "for_you"
    await lab.apply("at-home", "home", control=100, new=(0, NEWEST))
    pages = [await lab.page("for_you"), await lab.page("home"), await lab.page("home"), await lab.page("for_you", "")]
    assert [(page.served_order, page.assignments) for page in pages] == [
        (CHRONOLOGICAL, {"explore": "new"}),
        *[(RANKED, {"at-home": "control"})] * 2,
        (RANKED, {}),
    ]
    report = await lab.stub.GetExperimentReport(pb.GetExperimentReportRequest(name="explore"))
    assert [result.sessions for result in report.variants] == [0, 1]
    asked = await lab.stub.GetAssignments(pb.GetAssignmentsRequest(viewer_id="viewer", feed="for_you"))
    assert asked.assignments == {"explore": "new"}

    def inspect(feed):
        request = inspect_pb2.InspectFeedRequest(viewer_id="viewer", feed=feed, experiment="at-home", variant="new")
        return InspectServiceStub(lab.channel).InspectFeed(request)

    await inspect("home")
    with pytest.raises(homefeed.InvalidArgument, match="about the feed home, not for_you"), translated():
        await inspect("for_you")

    await lab.ship("explore", "new")
    pages = [await lab.page("for_you"), await lab.page("for_you", ""), await lab.page("home")]
    assert [page.served_order for page in pages] == [CHRONOLOGICAL, CHRONOLOGICAL, RANKED]
    listed = await lab.stub.ListExperiments(pb.ListExperimentsRequest())
    assert (listed.defaults, listed.feed_defaults) == ("{}", {"for_you": '{"order": "chronological"}'})
    await lab.ship("explore", "control")
    assert (await lab.page("for_you")).served_order == RANKED


async def test_refills_keep_the_variant_that_the_session_began_with(lab):
    await lab.apply("tiny", "for_you", control=0, new=(100, "ranked_candidates = 2", "weights = {like = 0, reply = 0}"))
    first = await lab.page("for_you", page_size=2)
    await lab.stub.StopExperiment(pb.StopExperimentRequest(name="tiny"))
    rest = await lab.page("for_you", cursor=first.next_cursor)
    assert (len(rest.items), rest.assignments) == (6, {"tiny": "new"})
    assert not any(item.score for item in rest.items)
    assert all(item.score for item in (await lab.page("for_you", "another")).items)


async def test_a_model_ships_to_one_feed_alone_and_is_kept_until_that_feed_goes(lab):
    async def ranked_by(version):
        async def is_so():
            return (await lab.page("own", peek=True)).model_version == version

        await eventually(is_so)

    admin = open_experiment_admin(lab.app.core, open_online(lab.app.core))
    with pytest.raises(Invalid, match="feed: there is no feed 'own'"):
        await admin.apply(experiment_file("swap", 'feed = "own"'))
    await lab.feeds.apply(OWN)
    variants = {"control": 100, "new": (0, 'model = "second"')}
    assert "first" in (await lab.apply("swap", "own", **variants)).variants[0].settings
    with pytest.raises(NotAllowed, match="feed: can't be edited"):
        await admin.apply(experiment_file("swap", **variants))
    await lab.ship("swap", "new")
    await ranked_by("second")
    assert (await lab.page("home")).model_version == await lab.models.registry.live() == "default"
    with pytest.raises(NotAllowed, match="shipped to the feed own"):
        await lab.models.registry.remove("second", "engineer")
    await lab.ship("swap", "control")
    await ranked_by("first")

    await lab.ship("swap", "new")
    await lab.apply("left", "own")
    await lab.feeds.remove("own")
    await lab.models.registry.remove("second", "engineer")
    assert not (await admin.records.state()).running


async def test_no_version_goes_live_without_the_heads_of_shipped_weights(lab):
    await lab.apply("talk", "for_you", control=50, new=(50, "weights = {reply = 9}"))
    await lab.ship("talk", "new")
    with pytest.raises(NotAllowed, match="no head reply, which the feed for_you"):
        await lab.models.promote("first", "engineer")
