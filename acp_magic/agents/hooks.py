"""For agents that can run a program before each tool call: setting up deny_hook.py as that."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from acp_magic.rules import Rule, Unenforceable

TIMEOUT_S = 600
DISABLE_ALL = r'"disableAllHooks"\s*:\s*true'
_RUN = "import sys; sys.path += sys.argv[2:]; from acp_magic.agents.deny_hook import main; main()"


def command(
    denied: Sequence[Rule],
    cwd: str,
    kinds: Mapping[str, str],
    fields: tuple[str, str] = ("tool_name", "tool_input"),
    *,
    json_verdict: bool = False,
) -> str:
    """`kinds` maps the agent's own tools to their kinds; `fields` name a call's tool and input."""
    settings = [cwd, [*map(str, denied)], kinds, fields, json_verdict]
    # In hex, as agents expand `$NAME` in their settings.
    encoded = json.dumps(settings).encode().hex()
    specs = map(find_spec, ("acp_magic", "tree_sitter", "tree_sitter_bash"))
    roots = dict.fromkeys(str(Path(s.origin).parents[1]) for s in specs if s and s.origin)
    # Isolated from the user's folder. Should it crash, the call is blocked.
    return shlex.join([sys.executable, "-I", "-S", "-c", _RUN, encoded, *roots]) + " || exit 2"


def home(env: Mapping[str, str], variable: str, name: str) -> Path:
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), name)).expanduser()


def in_project(cwd: str, *names: str) -> list[Path]:
    return [folder / name for folder in (Path(cwd), *Path(cwd).parents) for name in names]


def require_enabled(files: Iterable[Path], switched_off: str) -> None:
    for file in files:
        if file.is_file() and re.search(switched_off, file.read_text("utf-8", "replace")):
            raise Unenforceable(f"it takes a hook, and {file} turns hooks off", "turn them on")
