"""Joins metrics, traces and status to a long-running process."""

import os
import socket
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from feed_server.api.access import open_files
from feed_server.app.core import Core
from feed_server.app.features import Features
from feed_server.app.roles import Role
from feed_server.app.status import read_status
from feed_server.meters import Readings
from feed_server.monitoring.backlog import read_backlog
from feed_server.monitoring.board import POST_SECONDS, Reporter
from feed_server.monitoring.pages import PageMeter
from feed_server.monitoring.prometheus import exposition
from feed_server.monitoring.status import Status
from feed_storage.caches.cache import Cache
from feed_storage.errors import Invalid

if TYPE_CHECKING:
    from feed_server.monitoring.traces import Traces


@dataclass(frozen=True)
class Monitoring:
    core: Core
    features: Features
    reporter: Reporter
    traces: "Traces | None"

    @property
    def page_meter(self) -> PageMeter:
        return PageMeter(self.core.meters, self.traces.page if self.traces else None)

    async def status(self, with_features: bool) -> Status:
        status = await read_status(self.core, await self.reporter.everyone())
        if not (with_features and status.store_up):
            return status
        from feed_server.app.feature_report import report_features

        return replace(status, features=await report_features(self.core, self.features))

    async def metrics(self) -> bytes:
        """Of this process, and of those that share its port: a scrape may reach any of them."""
        core, reporter = self.core, self.reporter
        on_host = await reporter.everyone(f"{socket.gethostname()}:") if reporter.group else [await reporter.post()]
        summaries = [summary for summary in on_host if summary.group == reporter.group]
        return exposition(await read_backlog(core.store, core.redis, core.progress), summaries)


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
    return Monitoring(core, features, reporter, _open_traces(core))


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
