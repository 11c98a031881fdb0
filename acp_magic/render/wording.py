"""What every view of a turn says, whatever its format."""

import json
import os
from collections import Counter
from collections.abc import Sequence

from acp_magic.core.errors import ReplayMiss
from acp_magic.core.events import Changed, Checked, Notice, PlanStep
from acp_magic.core.score import Score
from acp_magic.core.text import abridged, one_line
from acp_magic.core.turn import RUN_PYTHON, WRITING_KINDS, ToolCall, Turn

_MAX_STEPS = 200
_MAX_NESTED = 200
_MAX_NOTICE = 20_000
_ENDINGS = {
    "ok": "Done in",
    "truncated": "Cut short by a limit after",
    "refused": "Refused after",
    "cancelled": "Stopped after",
    "timeout": "Timed out after",
    "failed": "Failed after",
}
_VERDICTS = {True: "passed", False: "failed", None: "could not run"}
_VERBS = {"execute": "run a command", "read": "read", "fetch": "fetch", "delete": "delete"}
_KINDS = {
    "read": ("read", "reads"),
    "search": ("search", "searches"),
    "fetch": ("fetch", "fetches"),
    "execute": ("command", "commands"),
    **dict.fromkeys(WRITING_KINDS, ("edit", "edits")),
}
MARKS = {"completed": "✓", "failed": "✕", "denied": "⊘", "cancelled": "–", "in_progress": "●"}  # noqa: RUF001
PENDING_MARK = "○"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def dollars(amount: float) -> str:
    return f"${amount:.{4 if amount < 1 else 2}f}"


def footer(turn: Turn) -> str:
    if isinstance(turn.error, ReplayMiss):  # With no time, as replay mode must always look alike.
        return "Not in the recording"
    if turn.is_masked:
        return (
            "" if turn.status == "ok" else _ENDINGS[turn.status or "failed"].removesuffix(" after")
        )
    usage = turn.usage
    parts = [f"{_ENDINGS.get(turn.status or '', 'Running for')} {duration(turn.working_s)}"]
    if turn.waiting_s >= 1:
        parts.append(f"{duration(turn.waiting_s)} more waiting for you")
    if usage.input_tokens is not None:
        parts.append(f"{usage.input_tokens:,} tokens in")
    if usage.output_tokens is not None:
        parts.append(f"{usage.output_tokens:,} out")
    if usage.cost_usd is not None:
        parts.append(dollars(usage.cost_usd))
    if judging := [judge.cost_usd for judge in turn.judges if judge.cost_usd]:
        parts.append(f"{dollars(sum(judging))} more for judging")
    if turn.recorded:
        acted = (c for c in turn.tools.values() if c.status == "completed" and c.acts)
        caveat = "; replay does not repeat its edits or the code that it ran" if any(acted) else ""
        parts.append(f"recorded {one_line(turn.recorded)}{caveat}")
    return " · ".join(parts)


def notice(event: Notice) -> str:
    return abridged(event.text, _MAX_NOTICE)


def shown_steps(steps: Sequence[PlanStep]) -> Sequence[PlanStep]:
    rest = len(steps) - _MAX_STEPS
    return [*steps[:_MAX_STEPS], PlanStep(f"… {rest:,} more", "pending")] if rest > 0 else steps


def nested_calls(call: ToolCall, turn: Turn) -> tuple[Sequence[ToolCall], str]:
    """What its sub-agent did, and a line that stands for those that are not shown."""
    calls = turn.nested.get(call.id, ())
    rest = len(calls) - _MAX_NESTED
    return calls[:_MAX_NESTED], f"… {rest:,} more calls" if rest > 0 else ""


def failure(turn: Turn) -> str:
    return f"{type(turn.error).__name__}: {turn.error}" if turn.error else ""


def verdict(turn: Turn) -> str:
    if turn.check is None:
        return ""
    word = _VERDICTS[turn.check.passed]
    return f"{word}, with tests changed" if turn.changes and turn.changes.test_files else word


def changes_title(changes: Changed) -> str:
    count = len(changes.diffs)
    tests = f", including tests: {', '.join(changes.test_files)}" if changes.test_files else ""
    return one_line(f"Changed {count:,} file{'s' * (count != 1)} in its copy{tests}", 300)


def grade(score: Score) -> str:
    """Empty if passed or failed says it all. What is short of 1 is never rounded up to it."""
    if (value := score.value) is None or (value in (0, 1) and not score.judged):
        return ""
    return f"{min(value, 0.99) if value < 1 else 1:.2f}"


def check_lines(check: Checked) -> list[tuple[str, Score]]:
    """A title for each of its checks."""

    def title(name: str, score: Score) -> str:
        judge = score.judged and f"model-labelled by {one_line(score.judged.judge)}"
        remarks = ", ".join(filter(None, [grade(score) and f"score {grade(score)}", judge]))
        return f"Check {_VERDICTS[score.passed]}: {one_line(name)}" + f" ({remarks})" * bool(
            remarks
        )

    return [(title(name or check.check, one), one) for name, one in check.score.by_name.items()]


def check_detail(check: Checked) -> str:
    return "\n\n".join(
        "\n".join(filter(None, (name and f"{name}:", one.problem, one.output)))
        for name, one in check.score.by_name.items()
        if one.problem or one.output
    )


def local(text: str, turn: Turn) -> str:
    """Paths in the agent's folder, without that folder."""
    return text if turn.cwd == os.sep else text.replace(f" {turn.cwd}{os.sep}", " ")


def local_path(path: str, cwd: str) -> str:
    return path.removeprefix(cwd + os.sep) if cwd else path


def tool_title(call: ToolCall, turn: Turn) -> str:
    return one_line(
        call.command or python_of(call) or local(call.title, turn) or call.name or "Tool call", 120
    )


def tool_remark(call: ToolCall) -> str:
    """Who allowed or denied it, or that it acted without asking."""
    if call.decided_by == "nobody":
        rule = {"execute": "shell", "read": "read", "search": "read", "fetch": "url"}.get(call.kind)
        rule = "write" if call.kind in WRITING_KINDS else rule
        rule = "kernel(run_python)" if call.name == RUN_PYTHON else rule
        return (
            f"denied: nobody to ask; {f'--allow {rule} or ' if rule else ''}--allow-all allows it"
        )
    if call.decided_by == "comparison":
        return "denied: the agents share one folder; add --isolate, or --allow write"
    if call.decided_by == "cancel":
        return "cancelled"
    if call.decided_by:
        return f"{call.decision} by {'you' if call.decided_by == 'user' else call.decided_by}"
    acted = call.status == "completed" and call.acts
    return "unasked" if acted else ""


def counted_calls(calls: Sequence[ToolCall], turn: Turn) -> tuple[str, str]:
    """Their kinds; and all that a fold must not hide, which includes their sub-agents' calls."""
    kinds = Counter(_KINDS[call.kind] for call in calls if call.kind in _KINDS)
    troubles = Counter(
        "unasked" if each.status == "completed" else each.status
        for call in calls
        for each in (call, *turn.nested.get(call.id, ()))
        if each.status in ("failed", "denied", "cancelled") or tool_remark(each) == "unasked"
    )
    return (
        ", ".join(f"{count:,} {names[count > 1]}" for names, count in kinds.most_common()),
        ", ".join(f"{count:,} {name}" for name, count in troubles.most_common()),
    )


def python_of(call: ToolCall) -> str | None:
    if call.name == RUN_PYTHON and isinstance(call.input, dict):
        return str(call.input.get("code", ""))
    return None


def request_heading(call: ToolCall, turn: Turn) -> str:
    verb = _VERBS.get(call.kind, "edit" if call.kind in WRITING_KINDS else "use a tool")
    verb = "run Python in this kernel" if call.name == RUN_PYTHON else verb
    return f"{turn.agent_name} wants to {verb}"


def request_subject(call: ToolCall, turn: Turn) -> str:
    """All that the user consents to, apart from diffs. Never shortened."""
    if (code := python_of(call)) is not None:
        return code
    if call.command or call.url:
        return call.command or call.url or ""
    undiffed = [path for path in call.paths if path not in {diff.path for diff in call.diffs}]
    lines = [local_path(path, turn.cwd) for path in undiffed]
    if not call.diffs:
        lines.insert(0, local(call.title, turn))
        if call.input:
            lines.append(json.dumps(call.input, indent=2, ensure_ascii=False))
    return "\n".join(lines)
