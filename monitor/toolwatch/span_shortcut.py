"""Hands a finished span straight to the SDK's processors, where nothing could tell the difference.

A tool's span is made when the tool is over, so the locks, lists and checks of a live span are wasted on it,
and they cost as much as the rest of the monitor. Any set-up but the SDK's stock one gets a live span.
"""

import inspect
from types import FunctionType
from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace import sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.trace import SpanContext

_KNOWN_FIELDS = frozenset({
    "sampler", "resource", "span_processor", "id_generator", "instrumentation_info",
    "_span_limits", "_instrumentation_scope", "_tracer_config", "_tracer_metrics",
})  # fmt: skip
"""A tracer with any other comes from an SDK that may do more for a span than this module knows of."""


class Shortcut:
    def __init__(self, tracer: sdk.Tracer) -> None:
        self._tracer = tracer
        self._fields: dict[str, Any] = {}
        self._processors: object = None
        self._open = False

    def send(
        self, name: str, parent: SpanContext, attributes: dict[str, str], began: int, ended: int
    ) -> bool:
        """False if the span has to be made the ordinary way."""
        tracer: Any = self._tracer
        processor = tracer.span_processor
        processors = getattr(processor, "_span_processors", None)
        if processors is not self._processors or tracer.__dict__ != self._fields:
            self._open = _is_stock(tracer)
            self._fields, self._processors = dict(tracer.__dict__), processors
        trace_id, _, remote, flags, state, valid = parent
        if not (self._open and valid and flags.sampled) or remote:
            return False
        limit = tracer._span_limits.max_span_attributes
        if limit is not None and limit < len(attributes):
            return False
        bounded = BoundedAttributes(limit, immutable=False)  # exporters that redact reach into it
        bounded._dict.update(attributes)
        processor.on_end(
            sdk.ReadableSpan(
                name,
                SpanContext(trace_id, tracer.id_generator.generate_span_id(), False, flags, state),
                parent,
                tracer.resource,
                bounded,
                instrumentation_info=tracer.instrumentation_info,
                start_time=began,
                end_time=ended,
                instrumentation_scope=tracer._instrumentation_scope,
            )
        )
        return True


def _is_stock(tracer: Any) -> bool:
    """Whether a sampled span's child is always kept, whole, and nothing looks at it before its end."""
    fields, multi, sampler = vars(tracer), tracer.span_processor, tracer.sampler
    if not fields.keys() <= _KNOWN_FIELDS or type(multi) is not sdk.SynchronousMultiSpanProcessor:
        return False
    if type(sampler) is sampling.ParentBased or type(sampler) is sampling.ParentBasedTraceIdRatio:
        sampler = getattr(sampler, "_local_parent_sampled", None)
    processors = getattr(multi, "_span_processors", (None,))
    return (
        sampler is sampling.ALWAYS_ON
        and all(type(each) in (BatchSpanProcessor, SimpleSpanProcessor) for each in processors)
        and all(_is_unpatched(each, "on_start", "_on_ending") for each in (multi, *processors))
        and _is_unpatched(tracer, "start_span")
        and _is_unpatched(sdk.Span, "__init__", "start", "end")
        and getattr(getattr(tracer, "_span_limits", None), "max_span_attribute_length", 0) is None
        and getattr(fields.get("_tracer_config"), "is_enabled", True)
        and type(fields.get("_tracer_metrics")).__name__ in ("NoneType", "NoOpTracerMetrics")
        and isinstance(getattr(BoundedAttributes(), "_dict", None), dict)
    )


def _is_unpatched(owner: object, *methods: str) -> bool:
    found = (inspect.getattr_static(owner, name, None) for name in methods)
    return all(
        method is None
        or (type(method) is FunctionType and method.__globals__["__name__"].startswith(sdk.__name__))
        for method in found
    )
