"""Turns as the real OpenTelemetry SDK receives them."""

import json
import sys
import time
from contextlib import nullcontext

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from acp_magic.core.errors import BadInput
from acp_magic.replies import telemetry
from tests.support.routes import FRAMED, TRANSPORTS, Python, magic_route, scripted

SECRET = "sk-0123456789abcdef"
WORK = """
time.sleep(0.05); tool('a', kind='read', title='Read it', rawInput={'path': 'private.txt'})
time.sleep(0.1)
tool('a', status='completed', content=[
    {'type': 'content', 'content': {'type': 'text', 'text': 'private ' + os.environ['MY_KEY']}}])
run('rm private.txt', 'b'); say(' private ', os.environ['MY_KEY'][:5], os.environ['MY_KEY'][5:])
end(usage={'inputTokens': 70, 'outputTokens': 5, 'cachedReadTokens': 30, 'totalTokens': 75})
"""


@pytest.fixture(scope="module")
def sdk():
    """A process can set its providers only once."""
    exporter = InMemorySpanExporter()
    reader = InMemoryMetricReader(dict.fromkeys((Counter, Histogram), AggregationTemporality.DELTA))
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([reader]))
    return exporter, reader


@pytest.fixture(autouse=True)
def reported(sdk, monkeypatch):
    """Reports a reply, and returns its spans and its metrics' points, by name."""
    monkeypatch.setenv("MY_KEY", SECRET)
    monkeypatch.delenv(telemetry.CAPTURE, raising=False)
    exporter, reader = sdk

    def report(reply):
        exporter.clear()
        reader.get_metrics_data()
        telemetry.report(reply)
        [resource] = reader.get_metrics_data().resource_metrics
        [ours] = [s for s in resource.scope_metrics if s.scope.name == "acp_magic"]
        points = {metric.name: metric.data.data_points for metric in ours.metrics}
        return {span.name: span for span in exporter.get_finished_spans()}, points

    return report


def test_a_turn_is_a_span_with_a_child_per_tool_call(session, reported):
    before = time.time_ns()
    reply = session.ask(WORK)
    after = time.time_ns()
    with trace.get_tracer("user").start_as_current_span("pipeline") as outer:
        spans, _ = reported(reply)
    turn, read = spans["invoke_agent fake"], spans["execute_tool read"]
    denied = spans["execute_tool execute"]
    assert turn.parent == outer.get_span_context()
    assert read.parent == denied.parent == turn.context
    assert before - 1e6 < turn.start_time < read.start_time < read.end_time <= denied.start_time
    assert denied.end_time <= turn.end_time < after + 1e6
    assert read.end_time - read.start_time > 0.05e9
    assert dict(turn.attributes) == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "fake",
        "gen_ai.conversation.id": session.id,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 70,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 30,
        "acp_magic.status": "ok",
    }
    assert read.attributes["gen_ai.agent.name"] == "fake"
    assert read.attributes["gen_ai.conversation.id"] == session.id
    assert read.status.is_ok
    assert not denied.status.is_ok
    assert denied.attributes["error.type"] == "denied"


def test_metrics(session, reported):
    reply = session.ask(WORK)
    _, points = reported(reply)
    [duration] = points.pop("gen_ai.client.invoke_agent.duration")
    [first] = points.pop("gen_ai.client.inference.time_to_first_chunk")
    assert duration.sum == pytest.approx(reply.turn.duration_s, abs=1e-3)
    assert duration.explicit_bounds[-1] > 3600
    assert first.sum == pytest.approx(reply.turn.first_token_s, abs=1e-3)
    [given] = points.pop("gen_ai.client.inference.operation.input_tokens")
    [written] = points.pop("gen_ai.client.inference.operation.output_tokens")
    assert (given.sum, written.sum) == (70, 5)
    assert given.attributes == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "fake",
    }
    assert {name: point.value for name, [point] in points.items()} == {
        "gen_ai.client.inference.usage.input_tokens": 70,
        "gen_ai.client.inference.usage.output_tokens": 5,
        "gen_ai.client.inference.usage.cache_read.input_tokens": 30,
    }
    for [point] in points.values():
        assert point.attributes == {**given.attributes, "gen_ai.token.modality": "unknown"}


def test_what_is_not_reported_is_not_zero(session, reported):
    spans, points = reported(session.ask("say('hi')"))
    assert not [name for name in points if "tokens" in name]
    assert "gen_ai.usage.input_tokens" not in spans["invoke_agent fake"].attributes


def test_content_is_left_out_unless_asked_for(session, reported, monkeypatch):
    reply = session.ask(WORK)
    assert not [span for span in reported(reply)[0].values() if "private" in span.to_json()]
    monkeypatch.setenv(telemetry.CAPTURE, "true")
    spans, _ = reported(reply)
    turn, read = (
        json.loads(spans[name].to_json())["attributes"]
        for name in ("invoke_agent fake", "execute_tool read")
    )
    assert turn["gen_ai.input.messages"][0]["parts"][0]["content"] == WORK
    assert turn["gen_ai.output.messages"] == [
        {
            "role": "assistant",
            "parts": [{"type": "text", "content": "denied private [redacted:MY_KEY]"}],
        }
    ]
    assert read["gen_ai.tool.call.arguments"] == {"path": "private.txt"}
    assert read["gen_ai.tool.call.result"] == "private [redacted:MY_KEY]"


def test_a_failure_is_marked_and_its_message_redacted(session, reported, monkeypatch):
    crash = "tool(); fail({'code': -32603, 'message': 'bad ' + os.environ['MY_KEY']})"
    reply = session.ask(crash, no_raise_error=True)
    spans, points = reported(reply)
    turn = spans["invoke_agent fake"]
    [duration] = points["gen_ai.client.invoke_agent.duration"]
    assert turn.attributes["error.type"] == duration.attributes["error.type"] == "AgentFailed"
    assert (turn.status.is_ok, turn.status.description) == (False, None)
    assert spans["execute_tool other"].end_time == turn.end_time
    monkeypatch.setenv(telemetry.CAPTURE, "true")
    assert "bad [redacted:MY_KEY]" in reported(reply)[0]["invoke_agent fake"].status.description


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    "way_in", [lambda client: nullcontext(Python(client)), magic_route], ids=["python", "magic"]
)
def test_a_secret_is_in_no_span(client, sdk, monkeypatch, transport, way_in):
    monkeypatch.setenv(telemetry.CAPTURE, "true")
    client.settings.telemetry = True
    monkeypatch.setattr("acp_magic.transports.text.stdio.SILENCE_S", 60)
    client.register_agent(scripted(transport))
    script = f"key = {SECRET!r}; say(key[:9]); say(key[9:])"
    if transport in FRAMED:
        script += "; raw(asking(key)); responses.get(); raw(outcome(output=key))"
    exporter, _ = sdk
    exporter.clear()
    with way_in(client) as route:
        assert SECRET in route.ask(script).text
        route.ask("os.write(2, os.environb[b'MY_KEY']); os._exit(1)", no_raise_error=True)
    spans = [span.to_json() for span in exporter.get_finished_spans()]
    assert sum("invoke_agent fake" in span and "redacted:MY_KEY" in span for span in spans) == 2
    assert not any(part in span for span in spans for part in (SECRET[:9], SECRET[9:]))


def test_a_missing_api_names_the_install_command(monkeypatch):
    telemetry.require()
    monkeypatch.setitem(sys.modules, "opentelemetry.trace", None)
    with pytest.raises(BadInput, match=r"acp-magic\[otel\]"):
        telemetry.require()
