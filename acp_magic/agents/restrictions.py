"""Making deny rules hold for what an agent does without asking.

Permission requests are answered by the rules. But agents also read, search and run "safe"
commands unasked, and obey their user's own allow list. So an agent's file may define `deny`, which
puts the rules in that agent's own terms. It only adds refusals, and never loosens a user's rule.
"""

from collections.abc import Mapping, Sequence

from acp_magic.agents import builtin
from acp_magic.core.agent import Agent
from acp_magic.core.errors import BadInput
from acp_magic.processes.launch import Extras
from acp_magic.rules import Rule, Unenforceable, programs


def _always_asked(rule: Rule) -> bool:
    """Whether an agent that asks before it changes things must ask for all that the rule denies."""
    if rule.kind == "shell":
        return bool(rule.words) and not programs.may_only_read(rule.words)
    return rule.kind in ("write", "mcp")


def can_deny_all(agent: Agent) -> bool:
    """Also what it would do without asking."""
    return agent.deny_format is not None


def restrictions(agent: Agent, denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    """What to add to the agent's launch. Refuses a rule that would not hold."""
    if not denied:
        return Extras()
    rules = sorted(denied, key=str)
    try:
        if agent.deny_format == "requests":
            return Extras()
        if agent.deny_format is not None:
            if not (deny := builtin.part(agent.deny_format, "deny")):
                raise Unenforceable("its deny_format is unknown", "use a built-in agent's")
            extras: Extras = deny(rules, cwd, env)
            return extras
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
