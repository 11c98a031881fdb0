"""Reading the ways in which agents ask the user something into one `Form`."""

from typing import Any

from acp_magic.core.forms import Field, Form
from acp_magic.transports.jsonlines import Json


def _choices(schema: Json) -> dict[str, str]:
    titled = schema.get("oneOf") or schema.get("anyOf") or []
    plain = {value: value for value in schema.get("enum") or []}
    return plain or {option["const"]: option.get("title", option["const"]) for option in titled}


def from_schema(request: Json) -> Form:
    """An elicitation, as ACP and MCP define it."""
    schema = request["requestedSchema"]
    fields = (
        Field(
            name,
            ": ".join(filter(None, (about.get("title") or name, about.get("description")))),
            about.get("type", "string"),
            _choices(about.get("items") or about),
            required=name in (schema.get("required") or ()),
            default=about.get("default"),
        )
        for name, about in (schema.get("properties") or {}).items()
    )
    return Form(request["message"], tuple(fields))


def elicited(answers: Json | None) -> Json:
    return {"action": "decline"} if answers is None else {"action": "accept", "content": answers}


def from_questions(questions: list[Json]) -> Form:
    """The multiple-choice tool that Claude Code, Codex and Qwen Code each have."""
    fields = (
        Field(
            question.get("id") or question["question"],
            question["question"],
            "array" if question.get("multiSelect") else "string",
            {
                option["label"]: ": ".join(
                    filter(None, (option["label"], option.get("description")))
                )
                for option in question.get("options") or []
            },
            open_ended=True,
        )
        for question in questions
    )
    return Form("", tuple(fields))


def as_list(answer: Any) -> list[str]:
    return list(map(str, answer if isinstance(answer, list) else [answer]))
