"""Deny rules for OpenCode, which is launched to ask before it acts, but not before it reads."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from acp_magic.agents.denials.unenforceable import Unenforceable
from acp_magic.agents.launch import Extras
from acp_magic.rules import Rule, paths

_BUILT_IN_AGENTS = ("build", "plan", "general", "explore")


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
        raise Unenforceable(f"{name} is not a plain JSON object", "mend that variable") from None


def permissions(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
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
