"""Taking the code, or the JSON, out of an answer that was written for a person."""

import json
import re
from textwrap import dedent
from typing import Any

from acp_magic.core.errors import AcpError
lazy from acp_magic.core.fences import PYTHON
lazy from acp_magic.core.markdown import fenced_blocks

#: A bracket that could open a JSON value, and is not a subscript.
_OPENING = re.compile(r'(?<![\w\])])(?:\{\s*["}]|\[\s*(?:[-\d"\[\]{]|true|false|null))')
_NESTING = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_ADVICE = "Ask for one JSON value in a ```json block; reply.text has the answer as it came."


def code_in(text: str) -> str:
    """The answer's Python. Beside labelled Python, an unlabelled block is usually its output."""
    blocks = [
        (label, code) for label, code in fenced_blocks(text) if label in PYTHON and code.strip()
    ]
    chosen = [code for label, code in blocks if label] or [code for _, code in blocks]
    return "\n\n".join(dedent(code).strip("\n") for code in chosen)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _bracketed(text: str) -> list[str]:
    """Outermost brackets only, so that a part of a broken value never passes for the whole."""
    spans, end = [], 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for mark in _NESTING.finditer(text, opening.start()):
            depth += (mark[0] in "[{") - (mark[0] in "]}")
            if not depth:
                end = mark.end()
                break
        spans.append(text[opening.start() : end])
    return spans


def _candidates(text: str) -> list[str]:
    blocks = list(fenced_blocks(text))
    labelled = [body for label, body in blocks if label == "json"]
    bare = [body for label, body in blocks if not label and _OPENING.match(body.lstrip())]
    return (labelled or bare)[-1:] or list(dict.fromkeys(_bracketed(text)))


def json_in(text: str) -> Any:
    """The whole text, else its last fenced JSON block, else the one JSON value in its prose."""
    try:
        return _decoded(text)
    except ValueError:
        candidates = _candidates(text)
    if not candidates:
        raise AcpError(f"The answer holds no JSON. {_ADVICE}")
    if len(candidates) > 1:
        raise AcpError(f"The answer holds {len(candidates)} things that could be JSON. {_ADVICE}")
    try:
        return _decoded(candidates[0])
    except ValueError as problem:
        raise AcpError(f"The JSON in the answer is not valid: {problem}. {_ADVICE}") from None
