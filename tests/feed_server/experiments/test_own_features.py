"""The live version, a variant's and the one in shadow each read their own features, though they share none."""

import grpc
import numpy as np

from feed_server.app.features import open_features
from feed_server.app.monitoring import report_features
from feed_server.app.ranking import open_model_admin
from feed_server.app.workers import catch_up
from feed_storage.blobs.event_log import EventLog
from homefeed import ACTION_CLICK, ACTION_LIKE
from homefeed.v1.experiment_pb2 import ApplyExperimentRequest
from homefeed.v1.experiment_pb2_grpc import ExperimentServiceStub
from homefeed.v1.model_pb2 import GetShadowReportRequest
from homefeed.v1.model_pb2_grpc import ModelServiceStub
from ranker.served_log import RANKED
from tests.feed_server.experiments.files import experiment_file
from tests.in_process import ids, running
from tests.ranker.made import LIKES, trained, version_of
from tests.waiting import eventually

CLICKS, LENGTH = "post_stats__clicks", "request__text_length"


def preferring_more(name, feature):
    values = np.tile(np.arange(5.0), 8)
    return version_of(name, {"like": trained(values[:, None], values / 5, [feature], objective="regression")})


async def test_each_version_ranks_on_its_own_features_and_logs_only_those(tmp_path):
    async with running(tmp_path) as app, grpc.aio.insecure_channel(app.address) as channel:
        client, core, posts = app.client, app.core, []
        for number, (likes, clicks) in enumerate([(3, 2), (2, 1), (1, 3)]):
            await client.follow("viewer", f"author-{number}")
            posts += await app.post(f"author-{number}", text="x" * (4 - likes))
            for fan, action in enumerate([ACTION_LIKE] * likes + [ACTION_CLICK] * clicks):
                await client.record_event(f"fan-{fan}", posts[-1], action)
        await app.delivered(posts)
        await catch_up(core)
        model_admin = open_model_admin(core, (await open_features(core)).online)
        for name, feature in {"liked": LIKES, "clicked": CLICKS, "long": LENGTH}.items():
            await model_admin.registry.publish(preferring_more(name, feature), "engineer")
        await model_admin.promote("liked", "engineer")
        await model_admin.start_shadow("long", 1, "engineer")

        async def order_under(version):
            async def served():
                page = await client.feed_page("viewer", reports_impressions=True)
                return page.model_version == version and ids(page)

            return [posts.index(post) for post in await eventually(served)]

        async def compared():
            assert await order_under("liked") == [0, 1, 2]
            report = await ModelServiceStub(channel).GetShadowReport(GetShadowReportRequest())
            return report.sessions and report

        report = await eventually(compared)
        assert (report.rank_correlation, report.failed) == (-1, 0)
        toml = experiment_file(control=0, new=(100, 'model = "clicked"'))
        await ExperimentServiceStub(channel).ApplyExperiment(ApplyExperimentRequest(toml=toml))
        assert await order_under("clicked") == [2, 0, 1]

        async def logged():
            rows = [row async for table in EventLog(core.blobs, RANKED).read() for row in table.to_pylist()]
            read = {
                row["model_version"]: {name: value for name, value in row.items() if "__" in name and value is not None}
                for row in rows
                if row["post"] == posts[0]
            }
            return "clicked" in read and read

        read = await eventually(logged)
        assert (read["liked"], read["clicked"], "long" in read) == ({LIKES: 3}, {CLICKS: 2}, False)
        missing = {feature.name: feature.share_missing for feature in await report_features(core)}
        assert (missing[LIKES], missing[CLICKS], missing[LENGTH]) == (0, 0, 0)
