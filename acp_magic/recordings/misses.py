"""Saying why a recording has no answer."""

lazy from rapidfuzz.fuzz import ratio

from acp_magic.core.errors import ReplayMiss
from acp_magic.core.text import one_line
from acp_magic.recordings.file import Record, RecordFile
from acp_magic.recordings.keys import Request
from acp_magic.recordings.paths import shortened

_PARTS = {
    "earlier": "the turns before it",
    "files": "the starting files",
    "attached": "what is attached",
    "looks": "the look of a figure",
    "repeat": "the repeat number",
    "tools": "its tools or their source",
    "mcp": "its MCP servers",
    "tokens": "a secret in the prompt",
}
#: Version 1 had these among its parts.
_NO_PARTS = ("check", "check_timeout")


def _short(value: object) -> str:
    return "none" if value is None else repr(one_line(shortened(str(value)), 60))


def miss(file: RecordFile, request: Request, reason: str) -> ReplayMiss:
    lines = [
        f"{file.path.name} has no answer to {_short(request.get('prompt') or request)}.",
        reason,
        "To record it, run this cell in auto mode where the agent is installed.",
    ]
    return ReplayMiss("\n".join(filter(None, lines)))


def nearest(file: RecordFile, request: Request) -> tuple[Record, str]:
    """The record that is most like it, and how they differ. Both are empty if there is none."""

    def differences(other: Request) -> list[str]:
        parts = (part for part in {**request, **other} if part not in _NO_PARTS)
        return [part for part in parts if request.get(part) != other.get(part)]

    def distance(record: Record) -> float:
        prompts = (str(side.get("prompt"))[:2000] for side in (request, record["request"]))
        return (100 - ratio(*prompts)) / 20 + len(differences(record["request"]))

    records = (line.record() for line in reversed(file.lines))
    alike = (r for r in records if isinstance(r.get("request"), dict))
    others = (r for r in alike if ("prompt" in r["request"]) == ("prompt" in request))
    if (record := min(others, key=distance, default=None)) is None:
        return {}, ""
    other = record["request"]
    told = [
        _PARTS.get(part)
        or f"{part}: {_short(other.get(part))} then, {_short(request.get(part))} now"
        for part in differences(other)
    ]
    differs = "; ".join(told) or "--isolate or the starting files"
    then = _short(other.get("prompt") or other)
    return record, f"The nearest recorded is {then}. It differs in {differs}."
