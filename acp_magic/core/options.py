"""Every option, defined once: as a typed keyword, a flag and perhaps a `%config` setting.

An option's class says which functions take it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict, cast

from acp_magic.core import flags
from acp_magic.core.checks import PASS_AT, Check
from acp_magic.core.errors import BadInput
from acp_magic.core.flags import Flag

type Path = str | os.PathLike[str]
type Function = Callable[..., Any]


class PlaceKeywords(TypedDict, total=False):
    """Where an agent or a check runs."""

    cwd: Annotated[
        Path | None, Flag("--cwd FOLDER", "The folder that the agent works in.", flags.folder)
    ]
    env: Annotated[
        Mapping[str, str],
        Flag(
            "--env NAME=VALUE",
            "Set a variable on top of the inherited ones.",
            flags.environment,
            frozendict(),
            many=True,
            secret=True,
        ),
    ]
    add_dir: Annotated[
        Sequence[Path],
        Flag(
            "--add-dir FOLDER",
            "Let the agent work in another folder too.",
            flags.folders,
            (),
            many=True,
        ),
    ]
    exclude: Annotated[
        Sequence[str],
        Flag("--exclude GLOB", "Leave this out of the private copy.", flags.several, (), many=True),
    ]
    share: Annotated[
        Sequence[Path],
        Flag(
            "--share PATH",
            "Link to this from the private copy, instead of copying it.",
            flags.several,
            (),
            many=True,
        ),
    ]
    hide: Annotated[
        Sequence[Path],
        Flag(
            "--hide PATH",
            "Keep this from the agent's copy, and give it to the check.",
            flags.several,
            (),
            many=True,
        ),
    ]
    sandbox: Annotated[
        bool | None,
        Flag(
            "--sandbox|--no-sandbox",
            "Demand a sandbox for the private copy, or go without. On Linux it has one by default.",
            standing=True,
            off="--no-sandbox",
        ),
    ]


class SetupKeywords(PlaceKeywords, total=False):
    """These stay with a session."""

    model: Annotated[
        str | None, Flag("--model NAME", "The model, by the agent's name for it.", flags.name)
    ]
    effort: Annotated[
        str | None, Flag("--effort LEVEL", "How hard it thinks: low, high...", flags.name)
    ]
    args: Annotated[
        Sequence[str] | None,
        Flag(
            "--arg TOKEN",
            "Append one argument to the agent's launch command.",
            flags.words,
            many=True,
        ),
    ]
    mcp_config: Annotated[
        Path | None,
        Flag(
            "--mcp-config FILE", "Give the agent the MCP servers in this file.", flags.mcp_servers
        ),
    ]
    isolate: Annotated[bool, Flag("--isolate", "Work in a private copy of the folder.")]
    timeout: Annotated[
        float,
        Flag(
            "--timeout SECONDS",
            "The longest turn, not counting time spent waiting for you.",
            flags.seconds,
            3600.0,
            standing=True,
        ),
    ]
    stall_timeout: Annotated[
        float | None,
        Flag(
            "--stall-timeout SECONDS",
            "The longest silence, and the longest start-up. Without it, a quiet agent may go on.",
            flags.seconds,
            standing=True,
        ),
    ]


class ContinueKeyword(TypedDict, total=False):
    continue_: Annotated[
        bool,
        Flag(
            "--continue",
            "Reopen the agent's latest conversation here. With -n, run only what the batch lacks.",
        ),
    ]


class SpawnKeywords(SetupKeywords, ContinueKeyword, total=False):
    resume: Annotated[
        str | None, Flag("--resume ID", "Reopen a conversation that the agent stored.", flags.name)
    ]


class CheckKeywords(TypedDict, total=False):
    check_timeout: Annotated[
        float,
        Flag(
            "--check-timeout SECONDS",
            "The longest check or setup; inf for no limit.",
            flags.seconds,
            300.0,
            standing=True,
        ),
    ]
    protect: Annotated[
        Sequence[str],
        Flag(
            "--protect GLOB|none",
            "What is put back as it was for the check, in place of the tests and their settings.",
            flags.protected,
            (),
            many=True,
        ),
    ]


class PromptKeywords(SetupKeywords, CheckKeywords, total=False):
    """These last one turn."""

    mode: Annotated[
        str | None,
        Flag(
            "--mode NAME",
            "The agent's mode for this turn. Under `plan`, writes are denied.",
            flags.name,
        ),
    ]
    allow: Annotated[
        Sequence[str],
        Flag(
            "--allow|--allow-tool RULE",
            "Allow without asking, such as write(src/*.py) or shell(git:*).",
            flags.several,
            (),
            many=True,
            standing=True,
        ),
    ]
    deny: Annotated[
        Sequence[str],
        Flag(
            "--deny|--deny-tool RULE",
            "Deny without asking. It beats --allow and --allow-all.",
            flags.several,
            (),
            many=True,
            standing=True,
        ),
    ]
    allow_all: Annotated[
        bool, Flag("--allow-all|--yolo", "Answer yes to every permission request.", standing=True)
    ]
    attach: Annotated[
        Mapping[str, Any] | Sequence[Path],
        Flag(
            "--with NAME_OR_PATH,...",
            "Send these variables, figures and files.",
            flags.attachable,
            (),
            many=True,
            secret=True,
        ),
    ]
    kernel: Annotated[
        bool, Flag("--kernel", "Let the agent inspect the kernel, and ask to run code in it.")
    ]
    tools: Annotated[
        Sequence[Function | str],
        Flag(
            "--tool FUNCTION,...",
            "Offer a Python function as a tool.",
            flags.functions,
            (),
            many=True,
        ),
    ]
    check: Annotated[
        Check | None,
        Flag(
            "--check COMMAND_OR_FUNCTION",
            "Score the answer by a command, or by function(reply).",
            flags.check,
        ),
    ]
    judge: Annotated[
        str | None,
        Flag("--judge AGENT", "Have this agent score the answer by --rubric.", flags.name),
    ]
    rubric: Annotated[str | None, Flag("--rubric TEXT", "What the judge looks for.", flags.word)]
    pass_at: Annotated[
        float | None,
        Flag("--pass-at SCORE", f"The judge's pass mark. {PASS_AT} if not given.", flags.share),
    ]
    fresh: Annotated[bool, Flag("--fresh", "Ask again, although the recording has the answer.")]
    no_raise_error: Annotated[
        bool, Flag("--no-raise-error", "Return a failed reply instead of raising.", standing=True)
    ]


class AskKeywords(SpawnKeywords, PromptKeywords, total=False):
    session: Annotated[str | None, Flag("--session NAME", "Use a named conversation.", flags.word)]
    new: Annotated[bool, Flag("--new", "End the conversation so far and start afresh.")]
    dry_run: Annotated[bool, Flag("--dry-run", "Show what would be sent, and send nothing.")]


class CompareKeywords(AskKeywords, total=False):
    blind: Annotated[
        bool, Flag("--blind", "Show the answers as A, B... with no names, until you pick one.")
    ]


class ScoringKeywords(PlaceKeywords, CheckKeywords, total=False):
    """For running many checks with no agent."""

    workers: Annotated[
        int | None,
        Flag("--workers N", "With -n: how many run at once. 4 if not given.", flags.count),
    ]


class BatchKeywords(PromptKeywords, ScoringKeywords, ContinueKeyword, total=False):
    repeats: Annotated[
        int | None,
        Flag("-n|--repeats N", "Run it N times, each in a fresh conversation.", flags.count),
    ]
    retries: Annotated[
        int | None,
        Flag(
            "--retries N",
            "With -n: how often to retry a run that met a rate limit or an outage. 2 if not given.",
            flags.count_or_zero,
        ),
    ]
    max_cost_usd: Annotated[
        float | None,
        Flag("--max-cost-usd DOLLARS", "With -n: start no new run past this.", flags.dollars),
    ]


class Options(CompareKeywords, BatchKeywords, total=False):
    """All of them, checked and with defaults filled in. Those declared here are only for cells."""

    keep: Annotated[
        bool, Flag("--keep", "Make a rerun of this cell a further turn, not a replacement.")
    ]
    out: Annotated[str | None, Flag("--out NAME", "Keep the reply in a variable.", flags.variable)]
    code: Annotated[bool, Flag("--code", "Put the answer's code in a new cell, unrun.")]
    bg: Annotated[bool, Flag("--bg", "Return at once and keep streaming; --out gets a future.")]
    quiet: Annotated[bool, Flag("--quiet", "Show nothing but permission requests and errors.")]

    #: What `mcp_config`, `attach`, and `tools` with `kernel` resolve to.
    mcp_servers: Mapping[str, Any] | None
    attachments: tuple[Any, ...]
    offered: tuple[Any, ...]
    #: In a batch: the id of a commit that solves the task.
    solution: str | None
    #: Some of the allow rules are this call's own, and not standing ones.
    has_own_allow: bool
    #: This call itself says --sandbox, which a standing value says only of private copies.
    has_own_sandbox: bool


FLAGS: dict[str, Flag] = {
    name: hint.__metadata__[0]
    for name, hint in Options.__annotations__.items()
    if hasattr(hint, "__metadata__")
}
DEFAULTS = cast(
    Options,
    {name: flag.default if flag.metavar or flag.off else False for name, flag in FLAGS.items()}
    | {
        "mcp_servers": None,
        "attachments": (),
        "offered": (),
        "solution": None,
        "has_own_allow": False,
        "has_own_sandbox": False,
    },
)


def folder_of(options: Options) -> str:
    try:
        return str(options["cwd"] or os.getcwd())
    except OSError:
        raise BadInput("The current folder no longer exists. Change it, or pass --cwd.") from None


def needs_a_copy(options: Options) -> str | None:
    """A flag among them that means nothing without a private copy."""
    given = {
        "--hide": options["hide"],
        "--sandbox": options["has_own_sandbox"],
        "--protect": options["protect"] not in ((), flags.NOTHING),
    }
    return next((flag for flag, is_given in given.items() if is_given), None)


def starts_afresh(options: Options) -> bool:
    """Whether they ask for another conversation than the one that would be continued."""
    return bool(options["new"] or options["resume"] or options["continue_"])
