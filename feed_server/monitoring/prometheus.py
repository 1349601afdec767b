"""Every metric, and its text for Prometheus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from feed_server.meters import BOUNDS
from feed_server.monitoring.backlog import Backlog
from feed_server.monitoring.board import Summary

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# The help text, then the labels. All of these also have the label `process`.
_TIMINGS = {
    "delivery_seconds": ("From a post's creation to its last follower's feed.", "queue"),
    "page_seconds": ("The time to make a page, without its wait in gRPC.", "feed"),
    "stage_seconds": ("The time of each stage of a page.", "stage"),
    "call_seconds": ("The time to handle a call that is not a stream.", "method"),
}
_COUNTS = {
    "fan_out_appends": ("Followers that posts were delivered to.", "queue"),
    "fan_out_busy_seconds": ("Time spent delivering.", "queue"),
    "pages": ("Pages served.", "order", "model_version", "feed"),
    "degraded_pages": ("Pages with at least one degradation.",),
    "degradations": ("Degradations that pages named.", "reason", "feed"),
    "calls": ("Calls that have ended.", "method", "status"),
    "cache_hits": ("Values that Redis had.", "cache"),
    "cache_misses": ("Values that were read from the store.", "cache"),
}
_BUCKETS = [*map(str, BOUNDS), "+Inf"]


@dataclass(frozen=True)
class _Scrape:
    backlog: Backlog
    summaries: Sequence[Summary]

    def collect(self) -> Iterator[Metric]:
        yield from _of_deployment(self.backlog)
        started = GaugeMetricFamily("homefeed_start_time_seconds", "When a process began.", labels=["process", "role"])
        for summary in self.summaries:
            for role in summary.roles:
                started.add_metric([summary.process, role], summary.started / 1000)
        yield started
        for name, (text, *labels) in _TIMINGS.items():
            timing = HistogramMetricFamily(f"homefeed_{name}", text, labels=["process", *labels])
            for values, row in self._rows(name):
                timing.add_metric(values, list(zip(_BUCKETS, accumulate(row[:-1]), strict=True)), row[-1])
            yield timing
        for name, (text, *labels) in _COUNTS.items():
            counter = CounterMetricFamily(f"homefeed_{name}", text, labels=["process", *labels])
            for values, row in self._rows(name):
                counter.add_metric(values, row[0])
            yield counter

    def _rows(self, name: str) -> Iterator[tuple[list[str], list[float]]]:
        for summary in self.summaries:
            for (metric, *labels), row in summary.totals.values.items():
                if metric == name:
                    yield [summary.process, *labels], row


def exposition(backlog: Backlog, summaries: Sequence[Summary]) -> bytes:
    return generate_latest(_Scrape(backlog, summaries))


def _of_deployment(backlog: Backlog) -> Iterator[Metric]:
    def gauge(name: str, text: str, value: float) -> Metric:
        return GaugeMetricFamily(f"homefeed_{name}", text, value)

    yield gauge("fan_out_lag_seconds", "How long the oldest unfinished change has waited.", backlog.queue_lag_seconds)
    yield gauge("store_up", "Whether the store answers.", backlog.store_up)
    yield gauge("redis_up", "Whether every Redis primary answers and is up to date.", backlog.redis_up)
    yield gauge("activity_log_up", "Whether the activity log answers.", backlog.activity_log_up)
    jobs = GaugeMetricFamily("homefeed_queued_jobs", "Fan-out jobs in Redis.", labels=["queue"])
    for size, length in backlog.queued_jobs.items():
        jobs.add_metric([size], length)
    yield jobs
    if backlog.store_up:
        yield gauge("unfinished_changes", "Changes in the outbox.", backlog.unfinished_changes)
        yield gauge("dead_letters", "Posts whose delivery kept failing.", backlog.dead_letters)
        text = "How long the oldest event has waited in the store for the activity log."
        yield gauge("unsent_events_seconds", text, backlog.unsent_events_seconds)
        dropped = CounterMetricFamily("homefeed_dropped", "Best-effort data that was lost.", labels=["kind"])
        for kind, count in ({"impressions": 0, "log_rows": 0, "exposures": 0} | backlog.dropped).items():
            dropped.add_metric([kind], count)
        yield dropped
    if backlog.activity_log_up:
        yield from _of_activity_log(backlog)


def _of_activity_log(backlog: Backlog) -> Iterator[Metric]:
    lag = GaugeMetricFamily(
        "homefeed_activity_lag_records", "Records that a group has yet to commit.", labels=["group"]
    )
    committed = CounterMetricFamily("homefeed_activity_committed", "Records that a group has passed.", labels=["group"])
    for group, records in backlog.activity_lag.items():
        lag.add_metric([group], records)
        committed.add_metric([group], backlog.activity_committed[group])
    lost = CounterMetricFamily("homefeed_activity_lost", "Records that a group never got.", labels=["cause"])
    lost.add_metric(["set_aside"], backlog.records_set_aside)
    lost.add_metric(["expired"], backlog.records_expired)
    text = "Records of the log that no feature reflects yet."
    yield GaugeMetricFamily("homefeed_events_awaiting_features", text, backlog.events_awaiting_features)
    yield from (lag, committed, lost)
