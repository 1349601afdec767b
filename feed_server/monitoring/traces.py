"""OpenTelemetry spans for calls, and for the stages of their pages. Imported only when traces are wanted."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from feed_server.feeds.request import Page
from feed_server.monitoring.pages import REASONS
from feed_server.request_id import REQUEST_ID

_FAULTS = {"INTERNAL", "UNAVAILABLE", "UNKNOWN", "DEADLINE_EXCEEDED"}


class Traces:
    """The SDK reads the endpoint, its headers and the sampler from the standard variables."""

    def __init__(self) -> None:
        resource = Resource.create({"service.name": "homefeed"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("homefeed")

    def close(self) -> None:
        self._provider.shutdown()

    @contextmanager
    def call(self, method: str, metadata: Iterable[tuple[str, str | bytes]]) -> Iterator[None]:
        """Exceptions are not recorded, because their messages may quote a caller."""
        with self._tracer.start_as_current_span(
            f"homefeed.v1.{method}",
            propagate.extract(dict(metadata)),
            trace.SpanKind.SERVER,
            {"rpc.method": f"homefeed.v1.{method}", "homefeed.request_id": REQUEST_ID.get()},
            record_exception=False,
            set_status_on_exception=False,
        ):
            yield

    def ended(self, status: str) -> None:
        span = trace.get_current_span()
        span.set_attribute("rpc.response.status_code", status)
        if status in _FAULTS:
            span.set_status(trace.StatusCode.ERROR)

    def page(self, page: Page) -> None:
        """The stages have just ended, one after the other, so their spans are made from their timings."""
        call = trace.get_current_span()
        if not call.is_recording():
            return
        call.set_attribute("homefeed.feed", page.feed)
        call.set_attribute("homefeed.model_version", page.model_version)
        call.set_attribute("homefeed.degradations", [REASONS[reason] for reason in page.degradations])
        at = time.time_ns() - int(sum(timing.seconds for timing in page.timings) * 1e9)
        for timing in page.timings:
            span = self._tracer.start_span(timing.stage, attributes={"homefeed.entries": timing.left}, start_time=at)
            at += int(timing.seconds * 1e9)
            span.end(at)
