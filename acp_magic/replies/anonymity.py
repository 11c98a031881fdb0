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


class Anonymiser:
    """Takes the names of agents, models and makers out of text, unless the prompt has them too."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        names = {name for turn in turns for name in (turn.agent, turn.agent_name)}
        names |= {t.model for t in turns if t.model and re.search(r"[-\d/]", t.model)}
        own = (
            f"(?-i:{name.capitalize()})" if name.lower() in _ORDINARY else re.escape(name)
            for name in sorted(names, key=len, reverse=True)
            if len(name) > 1
        )
        words = "|".join([*own, _MAKERS_AND_MODELS])
        self._pattern = re.compile(rf"(?i)(?<![^\W_])({words}){_VERSION}(?![^\W_])")
        self._asked = {
            found[1].lower() for turn in turns for found in self._pattern.finditer(turn.prompt)
        }

    def __call__(self, text: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            before = text[max(found.start() - 20, 0) : found.start()]
            is_itself = re.search(r"(?i)\b(I am|I['\u2019]m|as|this is)\W+$", before)
            return found[0] if found[1].lower() in self._asked and not is_itself else _MARK

        return self._pattern.sub(replaced, text)


def masked(turn: Turn, name: str, anonymous: Anonymiser) -> Turn:
    """Only its answer, its patch and its score."""
    blind = Turn(name, name, turn.prompt, turn.cwd)
    blind.is_masked = True
    blind.add(ev.Text(anonymous(turn.text)))
    if changes := turn.changes:
        diffs = [ev.Diff(*map(anonymous, diff)) for diff in changes.diffs]
        tests = list(map(anonymous, changes.test_files))
        blind.add(ev.Changed(anonymous(changes.patch), diffs, tests, redacted=True))
    if turn.status:
        blind.add(ev.Ended(turn.status, turn.error and AcpError("It did not answer.")))
    if check := turn.check:
        blind.add(ev.Checked(check.check, *as_score(map_strings(anonymous, check.score))))
    return blind
