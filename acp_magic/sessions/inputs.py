"""Checking a prompt, and turning the names in `--with` and `--tool` into the things themselves."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from acp_magic.core.checks import PASS_AT, Judge, joined
from acp_magic.core.errors import BadInput
from acp_magic.core.options import FLAGS, Options
from acp_magic.core.settings import Settings
from acp_magic.core.text import suggestion
lazy from acp_magic.context import attach
lazy from acp_magic.core.variables import value_of
lazy from acp_magic.tools import function_tool, inspection_tools, python_tool

MAX_PROMPT = 10_000_000


def checked_prompt(prompt: object) -> str:
    if not isinstance(prompt, str):
        raise BadInput(f"The prompt must be a string, not {type(prompt).__name__}.")
    if not prompt.strip():
        raise BadInput("The prompt is empty. Type what you want to ask after the agent's name.")
    if len(prompt) > MAX_PROMPT:
        raise BadInput(
            f"The prompt has {len(prompt):,} characters, and the limit is {MAX_PROMPT:,}. "
            "Save it in a file, and ask the agent to read that."
        )
    return prompt


def _function(given: object, namespace: Mapping[str, Any]) -> Any:
    function = value_of(given, namespace) if isinstance(given, str) else given
    if not callable(function):
        names = [name for name, value in namespace.items() if callable(value)]
        raise BadInput(f"--tool {given}: there is no such function.{suggestion(str(given), names)}")
    return function


def judge(agent: Any, rubric: str, pass_at: float = PASS_AT) -> Judge:
    """A check in which an agent scores the answer from 0 to 1, and passes it at `pass_at`.

    The judge sees no agent's name, and has no tools. Its verdicts are model-labelled.
    """
    rubric = FLAGS["rubric"].checked(rubric, "The rubric")
    return Judge(agent, rubric, FLAGS["pass_at"].checked(pass_at, "pass_at="))


def _with_judge(options: Options) -> Options:
    agent, rubric, pass_at = options["judge"], options["rubric"], options["pass_at"]
    if not (agent or rubric or pass_at):
        return options
    if not (agent and rubric):
        raise BadInput('A judge needs both --judge AGENT and --rubric "what to look for".')
    check = joined(options["check"], Judge(agent, rubric, pass_at or PASS_AT))
    return {**options, "check": check, "judge": None, "rubric": None, "pass_at": None}


def resolve_inputs(options: Options, settings: Settings, *, recorded: bool) -> Options:
    """Done once for a call, so that every agent and every repeat gets the same."""
    namespace = vars(sys.modules["__main__"]) if settings.namespace is None else settings.namespace
    if options["attach"]:
        attached = attach(options["attach"], namespace, os.getcwd(), whole=recorded)
        options = options | {"attach": (), "attachments": (*options["attachments"], *attached)}
    if options["tools"] or options["kernel"]:
        if options["bg"]:
            raise BadInput("--kernel and --tool need the kernel's main thread, so not --bg.")
        functions = dict.fromkeys(_function(given, namespace) for given in options["tools"])
        offered = [function_tool(function) for function in functions]
        if options["kernel"]:
            offered += inspection_tools(namespace)
            if settings.execute:
                offered.append(python_tool(settings.execute))
        options = options | {"offered": tuple(offered)}
    return _with_judge(options)


def only_inspecting(options: Options) -> Options:
    """Several agents, or one in a private copy, must not change the one kernel that they share."""
    harmless = tuple(tool for tool in options["offered"] if not tool.runs_code)
    return {**options, "offered": harmless}
