"""A tool's span is the same whether or not it took the short way to the processors."""

import json

import pytest
import wrapt
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace import sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolwatch import manual
from toolwatch.span_shortcut import Shortcut

SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
CALLER = trace.SpanContext(7, 8, True, SAMPLED, trace.TraceState([("vendor", "value")]))


class Traced:
    def __init__(self, watch, monkeypatch, processor=SimpleSpanProcessor, **options):
        self.provider = sdk.TracerProvider(shutdown_on_exit=False, **options)
        self.exporter = InMemorySpanExporter()
        self.provider.add_span_processor(processor(self.exporter))
        self.watched = watch(tracer_provider=self.provider)
        self.taken, send = [], Shortcut.send

        def note(*args):
            self.taken.append(send(*args))
            return self.taken[-1]

        monkeypatch.setattr(Shortcut, "send", note)

    def call(self, caller=CALLER):
        """The tool's span, if it was kept."""
        self.exporter.clear()
        context = trace.set_span_in_context(trace.NonRecordingSpan(caller))
        with (
            self.provider.get_tracer("app").start_as_current_span("execute_tool", context) as self.parent,
            manual.run("s1", stores=False) as run,
            run.call("c1", "charge", {}).execute(),
        ):
            pass
        self.provider.force_flush()
        assert self.watched.total("internal_errors_total") == 0
        return next((s for s in self.exporter.get_finished_spans() if s.name != "execute_tool"), None)


@pytest.fixture
def traced(watch, monkeypatch):
    return lambda **options: Traced(watch, monkeypatch, **options)


def comparable(span):
    wire = encode_spans([span])
    sent = wire.resource_spans[0].scope_spans[0].spans[0]
    assert 0 < sent.start_time_unix_nano <= sent.end_time_unix_nano
    assert sent.span_id != sent.parent_span_id
    for field in "span_id", "parent_span_id", "start_time_unix_nano", "end_time_unix_nano":
        sent.ClearField(field)
    text = json.loads(span.to_json())
    del text["context"]["span_id"], text["parent_id"], text["start_time"], text["end_time"]
    return wire, text, type(span), type(span._attributes), span.context.trace_flags


@pytest.mark.parametrize("processor", [SimpleSpanProcessor, BatchSpanProcessor])
@pytest.mark.parametrize("sampler", [None, sampling.ALWAYS_ON, sampling.ParentBasedTraceIdRatio(0.0)])
def test_a_stock_provider_gets_the_span_that_its_tracer_would_have_made(traced, processor, sampler):
    app = traced(processor=processor, sampler=sampler)
    short = app.call()
    assert short.parent == app.parent.get_span_context()
    app.provider.add_span_processor(sdk.SpanProcessor())
    assert comparable(short) == comparable(app.call())
    assert app.taken == [True, False]
    app.provider.shutdown()


def test_a_processor_that_is_added_later_sees_the_span_begin(traced):
    class Stamp(sdk.SpanProcessor):
        def on_start(self, span, parent_context=None):
            span.set_attribute("team", "billing")

    app = traced()
    app.call()
    app.provider.add_span_processor(Stamp())
    assert app.call().attributes["team"] == "billing"


def test_an_exporter_can_redact_it(traced):
    span = traced().call()
    span._attributes["gen_ai.conversation.id"] = "hidden"
    assert span.attributes["gen_ai.conversation.id"] == "hidden"


def test_the_apps_own_sampler_is_asked(traced):
    class NoTools(sampling.Sampler):
        get_description = str

        def should_sample(self, parent_context, trace_id, name, *args, **options):
            sampler = sampling.ALWAYS_OFF if "charge" in name else sampling.ALWAYS_ON
            return sampler.should_sample(parent_context, trace_id, name)

    sampler = sampling.ParentBased(sampling.ALWAYS_ON, local_parent_sampled=NoTools())
    assert traced(sampler=sampler).call() is None


def test_an_unsampled_trace_gets_no_span(traced):
    assert traced().call(trace.SpanContext(7, 8, True)) is None


def test_the_limit_on_a_values_length_holds(traced):
    span = traced(span_limits=sdk.SpanLimits(max_attribute_length=3)).call()
    assert span.attributes["gen_ai.tool.name"] == "cha"


def test_the_limit_on_the_number_of_attributes_holds(traced):
    span = traced(span_limits=sdk.SpanLimits(max_span_attributes=3)).call()
    assert (len(span.attributes), span.dropped_attributes) == (3, 1)


@pytest.mark.parametrize("place", [(sdk.Tracer, "start_span"), (sdk.Span, "end")], ids=["start_span", "end"])
def test_a_library_that_has_patched_the_sdk_sees_the_span(traced, monkeypatch, place):
    seen = []

    def note(wrapped, instance, args, kwargs):
        seen.append(args[0] if args else getattr(instance, "name", ""))
        return wrapped(*args, **kwargs)

    monkeypatch.setattr(*place, wrapt.FunctionWrapper(getattr(*place), note))
    traced().call()
    assert "toolwatch.tool charge" in seen


def test_a_tracer_that_has_more_to_it_than_is_known_makes_the_span_itself(traced):
    app = traced()
    app.call()
    app.watched.monitor._tracing.tracer()._from_a_later_release = True
    assert app.call() is not None
    assert app.taken == [True, False]
