"""The migration from format version 1, which is done as a turn is looked for.

Its requests held the check and knew less of tools, servers and folders, and what they lack cannot
be added. So a call is put as version 1 put it, and the turn that this finds is given today's form.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
lazy import ast
lazy import linecache
lazy import tempfile
lazy from urllib.parse import quote

from acp_magic.core.data import map_strings
from acp_magic.recordings.answers import Answer
from acp_magic.recordings.file import Line, RecordFile
from acp_magic.recordings.keys import Request, check_label, digest
from acp_magic.recordings.paths import shortened, with_placeholders

#: Parts that are compared apart, or that say nothing of the answer.
_APART = ("check", "check_timeout", "files", "protect", "no_sandbox")
_SECRET_NAME = (
    r"(?i)KEY(?![a-z])|TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION"
    r"|(^|_)(PASS|PAT|DSN|AUTH)$|._PWD$"
)
#: A verdict's inputs, where its key held all that version 1 knew of them.
AS_KEYED = "as keyed"


def without_secrets[T](data: T, variables: Iterable[tuple[str, str]], named: Iterable[str]) -> T:
    labels: dict[str, str] = {}
    for name, value in (*os.environ.items(), *variables):
        found = re.findall(r"://[^/:@\s]*:([^/@\s]{6,})@", value) if "@" in value else []
        if name in named or (len(value) >= 8 and re.search(_SECRET_NAME, name)):
            bare = value.removeprefix("Bearer ").strip()
            found = [value, bare, quote(bare, safe="", errors="replace")]
            found += (line for line in value.splitlines() if len(line) >= 16)
        labels |= {secret: f"[redacted:{name}]" for secret in found if secret}
    pattern = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)")
    return map_strings(lambda text: pattern.sub(lambda match: labels[match[0]], text), data)


def _folder_name(folder: str, base: str) -> str | None:
    scratch = os.path.realpath(tempfile.gettempdir())
    same_drive = Path(folder).drive.lower() == Path(base).drive.lower()
    shared = os.path.commonpath([base, folder]) if same_drive else ""
    if Path(folder).is_relative_to(scratch) and not shared.startswith(scratch + os.sep):
        return "/".join(["<temporary>", *Path(folder).relative_to(scratch).parts[1:]])
    if folder == base:
        return None
    near = shared != os.path.dirname(shared)
    return Path(os.path.relpath(folder, base)).as_posix() if near else Path(folder).name


def _as_it_was(request: Request, folder: str, base: str) -> Request:
    old = request | {
        "args": "args" in request and digest(request["args"]),
        "folder": _folder_name(folder, base),
        "mcp": sorted(request.get("mcp", ())),
        "tools": sorted(request.get("tools", ())),
        "looks": None,
    }
    return _main_parts({name: value for name, value in old.items() if value})


def _main_parts(request: Request) -> Request:
    return {name: value for name, value in request.items() if name not in _APART}


def _migrated(line: Line, added: Iterable[Line]) -> Answer:
    record = map_strings(lambda text: text.replace("⟦", "⟦⟧"), line.record())
    request, events = record["request"], record["turn"]["events"]
    record["turn"]["events"] = [event for event in events if event["event"] != "check"]
    answer = Answer(line, record)
    for event in (event for event in events if event["event"] == "check"):
        check, record["checked"] = event["check"], event
        verdict = {name: event[name] for name in ("passed", "output", "problem")}
        label = check_label(
            shortened(check), request.get("check_timeout"), request.get("protect", ())
        )
        answer.verdicts[label] = line, verdict | {"inputs": AS_KEYED}
    for later in added:
        if later.head.by and later.head.seal == line.head.seal and "verdict" in later.record():
            answer.add(later, later.record())
    return answer


class OldLines:
    def __init__(self) -> None:
        self._unread: list[Line] = []
        self._replaced: set[str] = set()
        self._by_request: dict[str, list[Line]] = defaultdict(list)
        self._by_also: dict[str, Line] = {}
        #: Each set of the other parts that went into a second key.
        self._with_also: dict[str, dict[str, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._unread or self._by_request)

    def add(self, line: Line) -> None:
        if line.head.replaces:
            self._replaced.add(line.head.replaces)
        elif line.head.seal:
            self._unread.append(line)

    def _index(self) -> None:
        lines, self._unread = self._unread, []
        for line in lines:
            if isinstance(request := line.record().get("request"), dict):
                self._by_request[digest(_main_parts(request))].append(line)
                if line.head.also:
                    apart = {name: request[name] for name in _APART if name in request}
                    self._by_also[line.head.also], self._with_also[digest(apart)] = line, apart

    def find(self, literal: Request, check: object, folder: str, base: str) -> list[Line]:
        """The latest first. `literal` is a request that has been through `without_secrets`."""
        self._index()
        portable = _as_it_was(shortened(with_placeholders(literal, {folder: "."})), folder, base)
        literal = _as_it_was(literal, folder, base)
        lines = [*self._by_request.get(digest(portable), ())]
        lines = lines or [*self._by_request.get(digest(literal), ())]
        for apart in () if lines else self._with_also.values():
            with_check = {"check": check} if isinstance(check, str) else {}
            keys = digest(literal | apart), digest(literal | apart | with_check)
            lines += (self._by_also[key] for key in keys if key in self._by_also)
        latest = {line.head.key: line for line in sorted(lines, key=lambda line: line.number)}
        alive = (line for key, line in latest.items() if key not in self._replaced)
        return sorted(alive, key=lambda line: -line.number)


def check_as_it_was(check: Any) -> str | None:
    """How a request named a function outside a private copy: with a digest of its source."""
    if not (code := getattr(check, "__code__", None)):
        return None
    with suppress(SyntaxError):
        source = "\n".join(
            ast.unparse(node)
            for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
            if isinstance(node, ast.Lambda | ast.FunctionDef)
            and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
            == code.co_firstlineno
        )
        return f"{check.__name__} {digest(source)[:12]}"
    return None


def fitting(
    line: Line, file: RecordFile, isolated: bool, files: Callable[[], str]
) -> Answer | None:
    """`files` gives the fingerprint of all the starting files."""
    answer = _migrated(line, file.under(line.head.key)[0])
    has_patch = any(event["event"] == "changes" for event in answer.record["turn"]["events"])
    wanted = answer.record["request"].get("files")
    return answer if has_patch == isolated and (not wanted or wanted == files()) else None
