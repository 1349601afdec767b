"""Builds metrics, traces and the status of a deployment."""

import os
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from feed_server.api.access import open_files
from feed_server.app.core import Core
from feed_server.app.features import Features, open_features
from feed_server.meters import Readings
from feed_server.monitoring.backlog import LagWatch, read_backlog
from feed_server.monitoring.board import POST_SECONDS, Reporter, Summary, read_summaries
from feed_server.monitoring.pages import PageMeter
from feed_server.monitoring.prometheus import exposition
from feed_server.monitoring.samples import CHECK_SECONDS, Sampler
from feed_server.monitoring.status import FeatureReport, Status, status_of
from feed_server.processes import Role, is_running
from feed_storage.caches.cache import Cache
from feed_storage.errors import Invalid
from feed_storage.records.clock import SECOND
from ranker.registry.ledger import Ledger

if TYPE_CHECKING:
    from feed_server.monitoring.traces import Traces


@dataclass(frozen=True)
class Monitoring:
    core: Core
    features: Features
    reporter: Reporter
    traces: "Traces | None"
    lag_watch: LagWatch = field(default_factory=LagWatch)

    @property
    def page_meter(self) -> PageMeter:
        return PageMeter(self.core.meters, self.traces.page if self.traces else None)

    async def status(self, with_features: bool = False, version: str = "") -> Status:
        status = await read_status(self.core, await self.reporter.everyone())
        status.problems += self.lag_watch.problems(status, self.core.clock())
        if not (with_features and status.store_up):
            return status
        return replace(status, features=await report_features(self.core, self.features, version))

    async def metrics(self) -> bytes:
        """Of this process, and of those that share its port: a scrape may reach any of them."""
        core, reporter = self.core, self.reporter
        on_host = await reporter.everyone(f"{socket.gethostname()}:") if reporter.group else [await reporter.post()]
        summaries = [summary for summary in on_host if summary.group == reporter.group]
        return exposition(await read_backlog(core.store, core.activity, core.redis, core.progress), summaries)


def open_monitoring(core: Core, features: Features, roles: Collection[Role], group: str = "") -> Monitoring:
    """The processes of one host and one `group` answer scrapes for each other."""
    caches = {name: cache for name, cache in vars(core.caches).items() if isinstance(cache, Cache)}

    def read() -> Readings:
        for name, cache in caches.items():
            core.meters.set(("cache_hits", name), cache.lookups.hits)
            core.meters.set(("cache_misses", name), cache.lookups.misses)
        return core.meters.read()

    process = f"{socket.gethostname()}:{os.getpid()}"
    core.problem_sources.append(open_files.problems)
    names = [role.value for role in dict.fromkeys(roles)]
    reporter = Reporter(core.redis, core.clock, process, names, read, group, core.problem_sources)
    core.tasks.repeat(reporter.post, POST_SECONDS)
    core.closing.push_async_callback(reporter.leave)
    monitoring = Monitoring(core, features, reporter, _open_traces(core))
    if Role.SERVER in roles:
        core.tasks.repeat(Sampler(core.store.documents, core.clock, monitoring.status).sample_if_due, CHECK_SECONDS)
    return monitoring


async def report_features(core: Core, features: Features | None = None, version: str = "") -> list[FeatureReport]:
    """With a `version`, only on those that it reads."""
    # It loads pyarrow, which a plain `homefeed status` does without.
    from feed_server.app.ranking import open_registry
    from feed_server.monitoring.feature_report import measure_features, read_by

    features = features or await open_features(core)
    types = (await open_registry(core).manifest(version)).features if version else None
    backlog = await read_backlog(core.store, core.activity, core.redis, core.progress)
    events_wait = backlog.events_awaiting_features > 0
    reports = await measure_features(
        core.store, core.blobs, features.online, features.updater, core.clock(), events_wait
    )
    return reports if types is None else list(read_by(types, reports, features.online))


def _open_traces(core: Core) -> "Traces | None":
    def variable(name: str) -> str:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    exporter = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if variable("ENDPOINT") else "none")
    if exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if exporter != "otlp" or variable("PROTOCOL") not in ("", "http/protobuf"):
        raise Invalid("traces go out as OTLP over http/protobuf: use the collector's port 4318, or an exporter of none")
    from feed_server.monitoring.traces import Traces

    traces = Traces()
    core.closing.callback(traces.close)
    return traces


async def read_status(core: Core, summaries: Sequence[Summary] | None = None) -> Status:
    settings = core.settings
    summaries = summaries or await read_summaries(core.redis)
    backlog = await read_backlog(core.store, core.activity, core.redis, core.progress)
    live = (await Ledger(core.store.documents, core.clock).state()).live if backlog.store_up else ""
    rank_seconds = settings.rank_deadline_ms / SECOND
    status = status_of(backlog, summaries, core.clock(), live, rank_seconds, settings.celebrity_threshold)
    status.uses_kafka = bool(settings.kafka_url)
    if core.redis.fault:
        status.problems.append(f"The last check of Redis failed: {core.redis.fault}")
    # A killed server's summary lingers, and none can be read without Redis. On one machine, the lock knows better.
    is_here = is_running(settings.data_dir, Role.SERVER)
    status.serving = is_here or (status.serving and bool(settings.store_url))
    return status
