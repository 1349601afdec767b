"""`ExperimentService`."""

import asyncio
import json

from feed_server import limits
from feed_server.api.grpc.errors import Context
from feed_server.experiments.declaration import DEFAULT_FEED
from feed_server.experiments.describing import described
from feed_server.experiments.experiment_admin import ExperimentAdmin
from feed_server.experiments.generated import check_only_generated
from feed_server.experiments.live import LiveExperiments
from feed_server.experiments.planning import plan
from feed_server.experiments.report import HISTORY_POINTS, read_report
from feed_server.experiments.reported import MOST_VALUES, store_values
from homefeed.v1 import experiment_pb2 as pb
from homefeed.v1.experiment_pb2_grpc import ExperimentServiceServicer

_MOST_HISTORY_POINTS = 50


class ExperimentService(ExperimentServiceServicer):
    def __init__(self, admin: ExperimentAdmin, live: LiveExperiments) -> None:
        self._admin, self._live = admin, live
        # A report or a plan takes a core and much memory, which a server can spare for only one.
        self._reporting = asyncio.Lock()

    async def ApplyExperiment(self, request: pb.ApplyExperimentRequest, context: Context) -> pb.ApplyExperimentResponse:
        experiment = await self._admin.apply(request.toml, _expected(request))
        await self._live.refresh()
        return pb.ApplyExperimentResponse(experiment=described(experiment))

    async def PlanExperiment(self, request: pb.PlanExperimentRequest, context: Context) -> pb.PlanExperimentResponse:
        experiment = await self._admin.preview(request.toml)
        async with self._reporting:
            return await plan(self._admin.sources, experiment, request.lift, request.reach, request.variation)

    async def ListExperiments(self, request: pb.ListExperimentsRequest, context: Context) -> pb.ListExperimentsResponse:
        state = await self._admin.records.state()
        return pb.ListExperimentsResponse(
            experiments=map(described, state.experiments.values()),
            defaults=json.dumps(state.defaults.settings),
            feed_defaults={feed: json.dumps(its.settings) for feed, its in state.feed_defaults.items()},
        )

    async def StopExperiment(self, request: pb.StopExperimentRequest, context: Context) -> pb.StopExperimentResponse:
        experiment = await self._admin.stop(request.name, request.variant, request.reason, _expected(request))
        await self._live.refresh()
        return pb.StopExperimentResponse(experiment=described(experiment))

    async def ShipExperiment(self, request: pb.ShipExperimentRequest, context: Context) -> pb.ShipExperimentResponse:
        experiment = await self._admin.ship(
            request.name, request.variant, request.force, _expected(request), request.expected_live
        )
        await self._live.refresh()
        return pb.ShipExperimentResponse(experiment=described(experiment))

    async def GetExperimentReport(
        self, request: pb.GetExperimentReportRequest, context: Context
    ) -> pb.GetExperimentReportResponse:
        points = limits.check_not_negative("history_points", request.history_points) or HISTORY_POINTS
        admin = self._admin
        async with self._reporting:
            experiment = await admin.records.get(request.name)
            await self._live.exposures.flush()
            ledger = admin.registry.ledger
            return await read_report(admin.sources, ledger, experiment, min(points, _MOST_HISTORY_POINTS))

    async def GetAssignments(self, request: pb.GetAssignmentsRequest, context: Context) -> pb.GetAssignmentsResponse:
        viewer, feed = limits.check_id("viewer_id", request.viewer_id), request.feed or DEFAULT_FEED
        # Which variants a viewer gets doesn't depend on the feed's policy.
        assigner = self._live.assigner_for(limits.check_id("feed", feed), self._live.assigner.base)
        seats = assigner.enrol(viewer, limits.check_context(request.context)).assignments
        return pb.GetAssignmentsResponse(assignments=assigner.names(seats))

    async def ReportViewerMetric(
        self, request: pb.ReportViewerMetricRequest, context: Context
    ) -> pb.ReportViewerMetricResponse:
        limits.check_count("values", request.values, MOST_VALUES)
        experiment = await self._admin.records.get(request.name)
        await store_values(self._admin.sources, experiment, request.metric, dict(request.values))
        return pb.ReportViewerMetricResponse()

    async def CheckOnlyGenerated(
        self, request: pb.CheckOnlyGeneratedRequest, context: Context
    ) -> pb.CheckOnlyGeneratedResponse:
        await check_only_generated(self._admin.sources.store.accounts)
        return pb.CheckOnlyGeneratedResponse()


def _expected(request: pb.ApplyExperimentRequest | pb.StopExperimentRequest | pb.ShipExperimentRequest) -> int | None:
    return request.expected_revision if request.HasField("expected_revision") else None
