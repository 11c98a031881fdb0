"""Making OpenCode ask, without loosening what its user has denied.

Its last matching rule wins, so a plain "ask" from us would override a user's "deny". Instead we
read its merged configuration, and append the user's own rules again with "allow" turned to "ask".
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from acp_magic.processes.launch import Extras
lazy from acp_magic.rules import Rule, Unenforceable, paths

_BUILT_IN_AGENTS = ("build", "plan", "general", "explore")
_ACTING_TOOLS = ("edit", "bash", "webfetch")


def _rules(permissions: Any, tool: str) -> Iterator[tuple[str, str]]:
    for key, value in ({"*": permissions} if isinstance(permissions, str) else permissions).items():
        if fnmatchcase(tool, key):
            yield from ({"*": value} if isinstance(value, str) else value).items()


def _asking(tools: Iterable[str], *layers: Any) -> dict[str, dict[str, str]]:
    tightened = {}
    for tool in tools:
        patterns = {"*": "ask"}
        for pattern, action in (rule for layer in layers for rule in _rules(layer or {}, tool)):
            patterns.pop(pattern, None)
            patterns[pattern] = "deny" if action == "deny" else "ask"
        # A key that the user cannot have used is merged in last, and in this order.
        tightened[f"{tool}**"] = patterns
    return tightened


def ask_first(printed: str, env: Mapping[str, str], mcp_servers: Iterable[str]) -> dict[str, str]:
    """Variables to set, given what `opencode debug config` printed."""
    config = json.loads(printed[printed.index("{") :])
    servers = [f"{name}_" for name in (*config.get("mcp", ()), *mcp_servers)]
    shared = config.get("permission")

    def tightened(*own: Any) -> dict[str, Any]:
        rules = _asking((*_ACTING_TOOLS, *servers), shared, *own)
        # A server's rule would come after, and so undo, a denial of one of its tools.
        for layer in filter(lambda layer: isinstance(layer, dict), (shared, *own)):
            denied = (k for k, v in layer.items() if v == "deny" and k.startswith(tuple(servers)))
            rules.update({f"{key}***": {"*": "deny"} for key in denied})
        return rules

    given = json.loads(env.get("OPENCODE_PERMISSION") or "{}")
    # The turn's deny rules, which an agent's own "allow" would otherwise come after.
    denials = {key: value for key, value in given.items() if key.endswith("***")}
    content = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
    for name, agent in config.get("agent", {}).items():
        if own := agent.get("permission"):
            entry = content.setdefault("agent", {}).setdefault(name, {})
            entry["permission"] = {**entry.get("permission", {}), **tightened(own), **denials}
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(content),
        "OPENCODE_PERMISSION": json.dumps({**given, **tightened()}),
    }


def _wildcards(rule: Rule, cwd: str) -> list[str]:
    """It has only `?` and a `*` that crosses folders, and matches from a root that varies."""
    tails = paths.tails(rule.pattern, cwd) if rule.pattern else ["*"]
    plain = (re.sub(r"\[.[^]]*\]", "?", tail).replace("**/", "*") for tail in tails)
    return [
        before + tail + after for tail in plain for before in ("", "*/") for after in ("", "/*")
    ]


def _variable(env: Mapping[str, str], name: str) -> Any:
    try:
        return dict(json.loads(env.get(name) or "{}"))
    except TypeError, ValueError:
        raise Unenforceable(f"{name} is not a plain JSON object", "fix that variable") from None


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    """It is launched to ask before it acts, so only reads and searches need rules of its own."""
    tools: dict[str, list[str]] = {}
    for rule in denied:
        if rule.kind == "read":
            tools.setdefault("read", []).extend(_wildcards(rule, cwd))
            # Their rules cannot tell which files a search would show.
            tools.update(grep=["*"], lsp=["*"])
        elif rule.kind == "url":
            tools.update(websearch=["*"], codesearch=["*"])
    if not tools:
        return Extras()
    # The last match wins, and a key that the user cannot have used is merged in last.
    ours = {f"{tool}***": dict.fromkeys(patterns, "deny") for tool, patterns in tools.items()}
    content = _variable(env, "OPENCODE_CONFIG_CONTENT")
    for name in _BUILT_IN_AGENTS:  # An agent's own rules come after the shared ones.
        entry = content.setdefault("agent", {}).setdefault(name, {})
        own = entry.get("permission", {})
        entry["permission"] = {**({"*": own} if isinstance(own, str) else own), **ours}
    return Extras(
        env={
            "OPENCODE_CONFIG_CONTENT": json.dumps(content),
            "OPENCODE_PERMISSION": json.dumps({**_variable(env, "OPENCODE_PERMISSION"), **ours}),
        }
    )
