"""What follows `%%acp`: an agent, perhaps with a model, perhaps with others to fall back on."""

from typing import NamedTuple

from acp_magic.agents import registry
from acp_magic.core.errors import BadInput
from acp_magic.core.options import checked


class Target(NamedTuple):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent


def _single(text: str) -> Target:
    name, colon, model = text.strip().partition(":")
    agent = registry.definition(name)
    return Target(agent.id, checked("model", model, f"The model after {name}:") if colon else None)


def parse_target(text: object) -> Target:
    """Of `a|b`, the first that is installed."""
    if not isinstance(text, str):
        raise BadInput(f"Name the agent with a string such as 'claude', not {text!r}.")
    choices = [_single(part) for part in text.split("|")]
    if len(choices) == 1:
        return choices[0]
    found = registry.first_installed(choice.agent for choice in choices)
    return next(choice for choice in choices if choice.agent == found.id)
