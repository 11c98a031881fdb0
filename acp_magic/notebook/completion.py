"""Tab completion on the magics' lines, from what is known without starting anything."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
)

from acp_magic.core.errors import BadInput
from acp_magic.core.flags import Flag
from acp_magic.core.options import FLAGS
from acp_magic.sessions.store import SessionStore
lazy from acp_magic.demo.chat import MODELS
lazy from acp_magic.notebook.line import parse_line

_OUR_LINE = re.compile(r"\s*(?:[\w.]+\s*=\s*)?(%%?)(acp\w*)\s(.*)")
#: The word being typed, and the flag, if any, that stands before it.
_TAIL = re.compile(r"(?:^|(?<=\s))(?:(--?[\w-]+)(?:=|\s+(?!-)))?(\S*)$")
#: What could stand in place of a fragment that ends at the cursor.
Offer = tuple[str, Iterable[str]]


def _models(store: SessionStore, agents: Iterable[str]) -> list[str]:
    wanted = {agent.partition(":")[0].strip().lower() for agent in agents}
    models = list(MODELS) if "demo" in wanted else []
    for session in store.sessions():
        if session.agent in wanted and session.conversation.transport:
            models += session.conversation.transport.models
    return models


def _targets(store: SessionStore, word: str) -> Offer:
    *earlier, last = re.split("[,|]", word)
    agent, colon, model = last.partition(":")
    if colon:
        return model, _models(store, [agent])
    return last, [*store.agents.ids, *([] if earlier else ["all"])]


def _paths(word: str, *, folders_only: bool = False) -> list[str]:
    folder, start = os.path.split(word)
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        return [
            os.path.join(folder, entry.name).replace(" ", "\\ ") + "/" * entry.is_dir()
            for entry in entries
            if entry.name.startswith(start) and (start or entry.name[0] != ".")
            if entry.is_dir() or not folders_only
        ]
    return []


def _values(shell: Any, store: SessionStore, flag: str, word: str, targets: str | None) -> Offer:
    if flag == "--to":
        return _targets(store, word)
    if flag == "--model":
        named = re.split("[,|]", targets) if targets else [s.agent for s in store.sessions()]
        return word, _models(store, named)
    if flag == "--session":
        return word, [session.name for session in store.sessions() if session.name]
    if flag in ("--cwd", "--add-dir", "--share", "--mcp-config"):
        return word, _paths(word, folders_only=flag in ("--cwd", "--add-dir"))
    if flag not in ("--with", "--tool", "--check"):
        return word, []
    last = word.rpartition(",")[2]
    variables = {
        name: value
        for name, value in list(shell.user_ns.items())
        if isinstance(name, str) and name[:1] != "_"
        if name not in shell.user_ns_hidden or shell.user_ns_hidden[name] is not value
    }
    if flag == "--with":
        return last, [*variables, *_paths(last)]
    return last, [n for n, v in variables.items() if callable(v) and not isinstance(v, type)]


def _metavars(flags: Mapping[str, Flag]) -> dict[str, str]:
    return {spelling: flag.metavar for flag in flags.values() for spelling in flag.spellings}


def _on_prompt_line(shell: Any, store: SessionStore, magic: str, text: str) -> Offer:
    flags = _metavars(FLAGS)
    if magic == "acp_fix":
        flags["--to"] = "TARGETS"
    text = re.sub(r"\s*([,|])\s*", r"\1", text)
    tail = _TAIL.search(text)
    assert tail
    flag, word = tail[1] if flags.get(tail[1]) else None, tail[2]
    before = text[: tail.start() if flag else tail.start(2)]
    if magic == "acp_fix":
        # Its agents follow --to, so any bare word begins its note.
        named = re.search(r"--to[=\s]+(\S+)", before)
        before = f"{named[1]} {before.replace(named[0], '')}" if named else f"all {before}"
    try:
        # If one more flag would be read as a flag, the prompt has not begun.
        line = parse_line(before + " --new")
    except BadInput:
        return word, []
    if line.rest:
        return word, []
    if flag:
        return _values(shell, store, flag, word, None if line.targets == "all" else line.targets)
    if word.startswith("-"):
        return word, flags
    return (word, []) if line.targets else _targets(store, word)


def _offer(shell: Any, store: SessionStore, magic: str, text: str) -> Offer:
    if magic in ("acp", "acp_fix"):
        return _on_prompt_line(shell, store, magic, text)
    *earlier, word = re.split(r"\s+", text)
    flags = _metavars(getattr(shell.find_line_magic(magic), "flags", {}))
    if earlier and "|" in (choices := flags.get(earlier[-1], "")):
        return word, choices.split("|")
    if word.startswith("-"):
        return word, flags
    if magic == "acp_record" or (magic == "acp_export" and not any(earlier)):
        return word, _paths(word)
    if magic in ("acp_kill", "acp_export"):
        names = [
            name for session in store.sessions() for name in (session.id, session.name) if name
        ]
        return word, names + [session.agent for session in store.sessions() if magic == "acp_kill"]
    return word, flags


def complete(shell: Any, store: SessionStore, context: CompletionContext) -> SimpleMatcherResult:
    ours = _OUR_LINE.fullmatch(context.text_until_cursor)
    if not ours:
        return {"completions": []}
    above = "".join(context.full_text.split("\n")[: context.cursor_line]).strip()
    if above.startswith("%%acp") or (above and ours[1] == "%%"):
        return {"completions": []}
    fragment, words = _offer(shell, store, ours[2], ours[3])
    found = sorted({word for word in words if word.lower().startswith(fragment.lower())})
    return {
        "completions": [SimpleCompletion(word, type="param") for word in found],
        "matched_fragment": fragment,
        "suppress": True,
    }
