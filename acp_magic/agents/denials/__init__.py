"""Making deny rules hold for what an agent does without asking.

Permission requests are answered by the rules. But agents also read, search and run "safe"
commands unasked, and obey their user's own allow list. Each format here only adds refusals, so
none can loosen a rule of the user's.
"""

from collections.abc import Callable, Mapping, Sequence

from acp_magic.agents.agent import Agent
from acp_magic.agents.denials import gemini, hooks, opencode
from acp_magic.agents.denials.unenforceable import Unenforceable
from acp_magic.agents.launch import Extras
from acp_magic.core.errors import BadInput
from acp_magic.rules import Rule, programs

_Format = Callable[[Sequence[Rule], str, Mapping[str, str]], Extras]


def _screened_by_us(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    return Extras()


FORMATS: dict[str, _Format] = {
    # It asks about every tool call.
    "requests": _screened_by_us,
    # Its transport is shown every tool call before it runs.
    "claude": _screened_by_us,
    "codex": hooks.codex,
    "copilot": hooks.copilot,
    "gemini": gemini.policy,
    "opencode": opencode.permissions,
    "qwen": hooks.qwen,
}


def _always_asked(rule: Rule) -> bool:
    """Whether an agent that asks before it changes things must ask for all that the rule denies."""
    if rule.kind == "shell":
        return bool(rule.words) and not programs.may_only_read(rule.words)
    return rule.kind in ("write", "mcp")


def restrictions(agent: Agent, denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    """What to add to the agent's launch. Refuses a rule that would not hold."""
    if not denied:
        return Extras()
    rules = sorted(denied, key=str)
    try:
        if agent.deny_format in FORMATS:
            return FORMATS[agent.deny_format](rules, cwd, env)
        if agent.deny_format is not None:
            raise Unenforceable("its deny_format is unknown", f"use one of {', '.join(FORMATS)}")
        if agent.consent != "asks":
            raise Unenforceable("it cannot ask before it acts", "use an agent that asks")
        if rules := [rule for rule in rules if not _always_asked(rule)]:
            raise Unenforceable(
                "it may read, fetch and run harmless commands without asking",
                "use another agent. If this one asks about every tool call, register it with "
                'deny_format="requests"',
            )
        return Extras()
    except Unenforceable as problem:
        raise BadInput(
            f"--deny {', '.join(map(str, rules))} is unenforceable on {agent.name}: "
            f"{problem.reason}. Leave the rule out, or {problem.way_out}."
        ) from None
