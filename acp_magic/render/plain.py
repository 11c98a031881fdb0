"""A turn as plain text: for terminals, `input()` and the text/plain output."""

from collections.abc import Sequence

from acp_magic.core.events import Notice, PlanStep
from acp_magic.core.text import one_line, printable, revealed
from acp_magic.core.turn import Block, Passage, ToolCall, Turn
from acp_magic.render import wording
lazy from acp_magic.core.forms import Field, Form


def _tool_line(call: ToolCall, turn: Turn) -> str:
    mark = wording.MARKS.get(call.status, wording.PENDING_MARK)
    remark = one_line(wording.tool_remark(call), 200)
    return f"{mark} {wording.tool_title(call, turn)}" + (f" ({remark})" if remark else "")


def plan_lines(steps: Sequence[PlanStep]) -> list[str]:
    return [
        f"[{'x' if step.status == 'completed' else ' '}] {one_line(step.text, 200)}"
        for step in wording.shown_steps(steps)
    ]


def block_text(block: Block, turn: Turn) -> str:
    match block:
        case Passage():
            return "" if block.thought else printable(block.text).strip("\n")
        case Notice():
            return f"({printable(wording.notice(block))})"
    calls, rest = wording.nested_calls(block, turn)
    inner = filter(None, [*(_tool_line(call, turn) for call in calls), rest])
    return "\n  ↳ ".join([_tool_line(block, turn), *inner])


def outcome_lines(turn: Turn) -> list[str]:
    lines = [wording.changes_title(turn.changes)] if turn.changes else []
    for title, score in wording.check_lines(turn.check) if turn.check else ():
        reason = score.problem or (one_line(score.output, 400) if score.judged else "")
        reason = reason.removeprefix("The check could not run: ")
        lines.append(printable(title + (reason and f" · {reason}")))
    return lines


def question_text(turn: Turn, call: ToolCall, grants: Sequence[str]) -> str:
    lines = [f"{wording.request_heading(call, turn)}:", wording.request_subject(call, turn)]
    for diff in call.diffs:
        lines += [wording.local_path(diff.path, turn.cwd), diff.patch]
    session = f", s = {', '.join(grants)} for this session" if grants else ""
    lines.append(f"Allow? y = once{session}, n = deny [n]: ")
    return revealed("\n".join(filter(None, lines)))


def form_heading(turn: Turn, form: Form) -> str:
    return printable(f"{turn.agent_name} asks: {form.message}\n")


def field_text(field: Field) -> str:
    choices = [f"  {number}. {label}" for number, label in enumerate(field.choices.values(), 1)]
    hints = [
        {"boolean": "y or n", "array": "numbers with commas"}.get(field.type)
        or ("a number" if choices or field.type != "string" else "text"),
        "or your own words" if choices and field.open_ended else "",
        f"empty for {field.default}" if field.default is not None else "",
        f"empty to {'decline' if field.required else 'skip'}" if field.default is None else "",
    ]
    return printable("\n".join([field.label, *choices, f"({', '.join(filter(None, hints))}): "]))
