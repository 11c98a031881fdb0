"""What follows `%%acp`: an agent, perhaps with a model."""

from typing import NamedTuple

from acp_magic.agents import registry
from acp_magic.core.errors import BadInput
from acp_magic.core.options import checked


class Target(NamedTuple):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent


def parse_target(text: object) -> Target:
    if not isinstance(text, str):
        raise BadInput(f"Name the agent with a string such as 'claude', not {text!r}.")
    name, colon, model = text.strip().partition(":")
    agent = registry.definition(name)
    return Target(agent.id, checked("model", model, f"The model after {name}:") if colon else None)
