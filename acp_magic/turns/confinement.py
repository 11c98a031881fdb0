"""Deciding whether a turn in a private copy is confined, and telling its card."""

from collections.abc import Iterator

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput
from acp_magic.core.turn import WRITING_KINDS, Turn
from acp_magic.processes import grants
from acp_magic.processes.launch import Launch
from acp_magic.processes.sandbox import why_none
from acp_magic.turns.refusals import is_refusal, refusals
from acp_magic.workspaces.workspace import Workspace


def confines(wanted: bool | None) -> bool:
    return wanted is not False and not why_none(demanded=bool(wanted))


def announced(launch: Launch) -> list[ev.Event]:
    """What a turn says of its sandbox. Raises if it must have one, and cannot."""
    wanted, agent = launch.wants_sandbox, launch.agent
    if wanted is False:
        return [ev.Confined(False)]
    lacking = why_none(demanded=bool(wanted))
    if agent.acts_elsewhere:
        lacking = f"{agent.name} runs its tools in a process of its own"
    if not lacking:
        return [ev.Confined(True)]
    if wanted:
        raise BadInput(f"--sandbox cannot be met: {lacking}.")
    return [ev.Confined(False), ev.Notice(f"Not confined to its copy: {lacking}.")]


def _complaints(turn: Turn) -> Iterator[str]:
    for call in turn.tools.values():
        yield call.output
        if call.kind in WRITING_KINDS and call.status == "failed" and is_refusal(call.output):
            yield from (f"Permission denied: '{path}'" for path in call.files)
    yield str(turn.error or "")
    yield turn.check.output if turn.check else ""


def explained(turn: Turn, launch: Launch, workspace: Workspace) -> list[ev.Notice]:
    if not (launch.sandbox and (complaints := list(filter(is_refusal, _complaints(turn))))):
        return []
    sandbox = grants.for_agent(launch.sandbox, launch, launch.settings_env)
    notes = refusals(sandbox, workspace, complaints)
    if notes and is_refusal(str(turn.error)) and not launch.agent.state:
        notes.append(f"If {launch.agent.name} keeps its own files there, list them in its `state`.")
    return [ev.Notice(note) for note in notes]
