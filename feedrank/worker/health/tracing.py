"""One OpenTelemetry span for each request, which continues the caller's trace. It needs the `otel` extra."""

import os
import time
from collections.abc import Mapping

lazy from opentelemetry import trace
lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
lazy from opentelemetry.sdk.resources import OTELResourceDetector, Resource
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import BatchSpanProcessor
lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from feedrank.messages import BadInput
from feedrank.service import Answer
from feedrank.worker.errors import WorkerError

HEADERS = ("traceparent", "tracestate")
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")


class Tracing:
    def __init__(self) -> None:
        named = OTELResourceDetector().detect().attributes.get("service.name")
        resource = Resource.create({"service.name": named or "feedrank"})
        self._provider, self._propagator = TracerProvider(resource=resource), TraceContextTextMapPropagator()
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("feedrank")

    def record(
        self, headers: Mapping[str, str], began_at: float, answer: Answer | BadInput, is_http: bool
    ) -> dict[str, str]:
        """A span from `began_at`, in Unix seconds, until now. Returns the trace headers for the answer.

        It holds no id of a user or an item, nor an error's text, which could quote a message.
        """
        kind = trace.SpanKind.SERVER if is_http else trace.SpanKind.CONSUMER
        span = self._tracer.start_span(
            "rerank", self._propagator.extract(headers), kind, start_time=int(began_at * 1e9)
        )
        if isinstance(answer, BadInput):
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", answer.cause)
        elif answer.result is None:
            span.set_attribute("feedrank.repeat", True)
        else:
            slate = answer.result.slate
            span.set_attribute("feedrank.rules_version", slate.rules_version)
            span.set_attributes({"feedrank.items": len(slate.items), "feedrank.unmet": len(slate.unmet)})
        span.end(time.time_ns())
        onward: dict[str, str] = {}
        self._propagator.inject(onward, trace.set_span_in_context(span))
        return onward

    def close(self) -> None:
        """Sends the spans that are still waiting."""
        self._provider.shutdown()


def tracing_if_asked_for() -> Tracing | None:
    """By OpenTelemetry's own variables. Raises WorkerError."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or not any(map(os.environ.get, _ENDPOINTS)):
        return None
    if os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    if next(filter(None, map(os.environ.get, _PROTOCOLS)), None) == "grpc":
        raise WorkerError(
            "spans are not sent by gRPC: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and its port"
        )
    try:
        return Tracing()
    except ImportError:
        raise WorkerError(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set, and tracing needs the otel extra:"
            " run pip install '.[otel]' in feedrank's folder"
        ) from None
