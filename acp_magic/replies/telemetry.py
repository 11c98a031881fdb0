"""A finished turn as OpenTelemetry spans and metrics, by the GenAI semantic conventions.

They are built afterwards from the turn's events, so that a running turn pays nothing for them.
"""

import json
import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

lazy from opentelemetry import trace
lazy from opentelemetry.metrics import Counter, Histogram, get_meter

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput
from acp_magic.core.text import well_formed
from acp_magic.core.turn import ToolCall, Turn
from acp_magic.core.version import VERSION
from acp_magic.replies.reply import Reply

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SCOPE = "acp_magic", VERSION
# The conventions' buckets end at 82 s; these go on doubling, to past the hour that a turn may take.
_SECONDS = [0.01 * 2**power for power in range(20)]
_TOKENS = [4**power for power in range(14)]
_FINISH_REASONS = {"ok": "stop", "truncated": "length", "refused": "content_filter"}

Attributes = dict[str, Any]


def require() -> None:
    try:
        import_module("opentelemetry.trace")
    except ImportError:
        raise BadInput(
            'Telemetry needs OpenTelemetry. Install it with: pip install "acp-magic[otel]"'
        ) from None


@cache
def _histogram(name: str, unit: str, about: str) -> Histogram:
    buckets = _SECONDS if unit == "s" else _TOKENS
    return get_meter(*_SCOPE).create_histogram(
        name, unit, about, explicit_bucket_boundaries_advisory=buckets
    )


@cache
def _counter(name: str, about: str) -> Counter:
    return get_meter(*_SCOPE).create_counter(name, "{token}", about)


def _known(attributes: Attributes) -> Attributes:
    known = {name: value for name, value in attributes.items() if value is not None}
    # By way of JSON, so that text at any depth is mended.
    return dict(json.loads(well_formed(json.dumps(known, ensure_ascii=False))))


def _finish_reason(turn: Turn) -> str:
    return _FINISH_REASONS.get(turn.status or "", "error" if turn.error else "cancelled")


def _figures(turn: Turn) -> Attributes:
    return {
        "gen_ai.response.finish_reasons": [_finish_reason(turn)],
        "gen_ai.usage.input_tokens": turn.usage.input_tokens,
        "gen_ai.usage.output_tokens": turn.usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": turn.usage.cached_tokens,
        "acp_magic.status": turn.status,
        "acp_magic.cost_usd": turn.usage.cost_usd,
        "acp_magic.check.passed": turn.check and turn.check.passed,
    }


def _messages(turn: Turn) -> Attributes:
    def message(role: str, text: str) -> list[Attributes]:
        return [{"role": role, "parts": [{"type": "text", "content": text}]}]

    return {
        "gen_ai.input.messages": message("user", turn.prompt),
        "gen_ai.output.messages": message("assistant", turn.text),
    }


def _tool_times(turn: Turn) -> dict[str, tuple[float, float]]:
    """From a call's first mention to its end, or to the turn's if it was left open."""
    began: dict[str, float] = {}
    ended: dict[str, float] = {}
    for event in turn.events:
        match event:
            case ev.ToolUpdate(call, changes):
                began.setdefault(call, event.at)
                if changes.get("status") in ("completed", "failed", "cancelled"):
                    ended.setdefault(call, event.at)
            case ev.Decision(call, allowed):
                began.setdefault(call, event.at)
                if not allowed:
                    ended.setdefault(call, event.at)
    return {call: (at, max(at, ended.get(call, turn.duration_s))) for call, at in began.items()}


def _tool_attributes(call: ToolCall, *, capture: bool) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "execute_tool",
        # Never its title, which may hold the command.
        "gen_ai.tool.name": call.name or call.kind,
        "gen_ai.tool.call.id": call.id,
        "error.type": None if call.status == "completed" else call.status,
        "acp_magic.tool.kind": call.kind,
        "acp_magic.tool.decision": call.decision,
    }
    if capture:
        attributes["gen_ai.tool.call.arguments"] = call.input
        attributes["gen_ai.tool.call.result"] = call.output or None
    return _known(attributes)


def _trace(turn: Turn, attributes: Attributes, clock: Callable[[float], int]) -> None:
    capture = os.environ.get(CAPTURE, "").strip().lower() == "true"
    tracer = trace.get_tracer(*_SCOPE)
    span = tracer.start_span(
        f"invoke_agent {turn.agent}",
        kind=trace.SpanKind.CLIENT,
        attributes=_known({**attributes, **_figures(turn), **(_messages(turn) if capture else {})}),
        start_time=clock(0),
    )
    if turn.error:
        # An error can quote the agent's output, and so counts as content.
        span.set_status(trace.StatusCode.ERROR, str(turn.error) if capture else None)
    owner = {name: attributes[name] for name in ("gen_ai.agent.name", "gen_ai.conversation.id")}
    for call_id, (began, ended) in _tool_times(turn).items():
        about = owner | _tool_attributes(turn.tools[call_id], capture=capture)
        child = tracer.start_span(
            f"execute_tool {about['gen_ai.tool.name']}",
            trace.set_span_in_context(span),
            attributes=about,
            start_time=clock(began),
        )
        if "error.type" in about:
            child.set_status(trace.StatusCode.ERROR)
        child.end(clock(ended))
    span.end(clock(turn.duration_s))


def _measure(turn: Turn, attributes: Attributes) -> None:
    usage = turn.usage
    for name, unit, about, value in (
        ("invoke_agent.duration", "s", "How long a turn took.", turn.duration_s),
        ("inference.time_to_first_chunk", "s", "How soon the agent spoke.", turn.first_token_s),
        ("inference.operation.input_tokens", "{token}", "A turn's input.", usage.input_tokens),
        ("inference.operation.output_tokens", "{token}", "A turn's output.", usage.output_tokens),
    ):
        if value is not None:
            _histogram(f"gen_ai.client.{name}", unit, about).record(value, attributes)
    # Agents do not say which of their tokens were text. The counters have no error type.
    spent = {**attributes, "gen_ai.token.modality": "unknown"}
    spent.pop("error.type", None)
    for name, about, count in (
        ("input_tokens", "All input, cached or not.", usage.input_tokens),
        ("output_tokens", "All output.", usage.output_tokens),
        ("cache_read.input_tokens", "The input that was read from a cache.", usage.cached_tokens),
    ):
        if count:
            _counter(f"gen_ai.client.inference.usage.{name}", about).add(count, spent)


def report(reply: Reply) -> None:
    """Report a finished turn, under the span that is current."""
    turn, began_ns = reply.public_turn(), int(reply.began_at * 1e9)
    attributes = _known(
        {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": turn.agent,
            "gen_ai.request.model": turn.model,
            "error.type": turn.error and type(turn.error).__name__,
        }
    )
    # A session's id would make a time series of each conversation, so only the span has it.
    in_session = {**attributes, "gen_ai.conversation.id": reply.session_id}
    _trace(turn, in_session, lambda at: began_ns + int(at * 1e9))
    _measure(turn, attributes)
