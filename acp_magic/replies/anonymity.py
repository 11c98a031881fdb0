"""Keeping who answered from a judge, and from a person who votes blind."""

import re
from collections.abc import Sequence

from acp_magic.core import events as ev
from acp_magic.core.codec import as_score
from acp_magic.core.data import map_strings
from acp_magic.core.errors import AcpError
from acp_magic.core.turn import Turn

_MARK = "[agent]"
_MAKERS_AND_MODELS = (
    r"claude(?: code)?|anthropic|openai|chatgpt|codex|(?:github )?copilot|gemini(?: cli)?"
    r"|qwen(?: code)?|deepseek|grok|kimi|gpt(?=[-\d ])"
    r"|(?:sonnet|opus|haiku)(?=[- ]\d)|(?<=by )(?:google|alibaba)"
)
_VERSION = r"(?:[- ](?:sonnet|opus|haiku))?(?:[- ]?\d+(?:\.\d+)*)?(?:-\w+(?:\.\d+)*)*"
#: These are ordinary words too, in prose and in code, so they count only with a capital.
_ORDINARY = {"amp", "continue", "cursor", "demo", "droid", "goose", "interpreter", "pi"}


#: What stands before and after a name when an agent speaks of itself.
_BEFORE = (
    r"\b(?:I am|I['\u2019]m|my name is|this is|[\w-]+-by:"
    r"|(?:generated|written|made|created|trained|developed|built|powered) (?:by|with))"
    r"(?: an?| the)?\W+$|^\W*as (?:an? )?$|^\s*(?:\u2014|--) ?$"
)
_AFTER = r"\W{0,2} here\b"
_FENCE, _COMMENT = r"\s*(```|~~~)", r"#|//|/\*|<!--"


class Anonymiser:
    """Takes out an agent's own names, and every name on a line where it speaks of itself.

    Other names stay, as do those in code and those that the prompt has: they may be the answer.
    """

    def __init__(self, turns: Sequence[Turn]) -> None:
        names = {name for turn in turns for name in (turn.agent, turn.agent_name)}
        names |= {t.model for t in turns if t.model and re.search(r"[-\d/]", t.model)}
        own = "|".join(
            f"(?-i:{name.capitalize()})" if name.lower() in _ORDINARY else re.escape(name)
            for name in sorted(names, key=len, reverse=True)
            if len(name) > 1
        )
        words = f"(?P<own>{own or '(?!)'})|{_MAKERS_AND_MODELS}"
        self._pattern = re.compile(rf"(?i)(?<![^\W_])(?:{words}){_VERSION}(?![^\W_])")
        prompts = (re.sub(r"\S*\w\.[a-z]+\b|\S*/\S*", "", turn.prompt) for turn in turns)
        self._asked = {
            m["own"].lower() for p in prompts for m in self._pattern.finditer(p) if m["own"]
        }

    def _line(self, line: str, *, is_code: bool) -> str:
        found = list(self._pattern.finditer(line))
        if any(
            re.search(_BEFORE, line[max(m.start() - 40, 0) : m.start()], re.IGNORECASE)
            or re.match(_AFTER, line[m.end() : m.end() + 10])
            for m in found
        ):
            return self._pattern.sub(_MARK, line)
        if not found or (is_code and not re.search(_COMMENT, line[: found[0].start()])):
            return line
        return self._pattern.sub(
            lambda m: _MARK if m["own"] and m["own"].lower() not in self._asked else m[0], line
        )

    def __call__(self, text: str, *, is_code: bool = False) -> str:
        lines, in_block = [], False
        for line in text.split("\n"):
            in_block ^= bool(re.match(_FENCE, line))
            lines.append(self._line(line, is_code=is_code or in_block))
        return "\n".join(lines)

    def diff(self, diff: ev.Diff) -> ev.Diff:
        return ev.Diff(self(diff.path), self(diff.patch, is_code=True))


def masked(turn: Turn, name: str, anonymous: Anonymiser) -> Turn:
    """Only its answer, its patch and its score."""
    blind = Turn(name, name, turn.prompt, turn.cwd)
    blind.is_masked = True
    blind.add(ev.Text(anonymous(turn.text)))
    if changes := turn.changes:
        diffs = list(map(anonymous.diff, changes.diffs))
        tests = list(map(anonymous, changes.test_files))
        blind.add(ev.Changed(anonymous(changes.patch, is_code=True), diffs, tests, redacted=True))
    if turn.status:
        blind.add(ev.Ended(turn.status, turn.error and AcpError("It did not answer.")))
    if check := turn.check:
        blind.add(ev.Checked(check.check, *as_score(map_strings(anonymous, check.score))))
    return blind
