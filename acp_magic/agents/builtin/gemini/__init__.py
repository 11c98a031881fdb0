"""Gemini CLI, which keeps its plan in a file and marks a model call that it tries again."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.processes.launch import Extras
from acp_magic.transports import notices
from acp_magic.transports.acp.tools import meta_of
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
lazy from acp_magic.agents.builtin.gemini.policy import as_policy
lazy from acp_magic.rules import Rule

_PLAN_FILE = re.compile(r"/.*/tmp/.+/plans/[^/]+\.md")


class Acp(AcpTransport):
    def _reset_turn(self) -> None:
        super()._reset_turn()
        #: Where in the answer the running model call began.
        self._call_began = 0

    def _tool_name(self, call: Json) -> str | None:
        match meta_of(call, "gemini-cli", "mcp"):
            case {"server_name": str(server), "tool_name": str(tool)}:
                return f"mcp__{server}__{tool}"
        return super()._tool_name(call)

    def _on_chunk(self, update: Json) -> None:
        if meta_of(update).get("reset"):
            self._out.take_back(self._call_began)
            self._out.emit(ev.Notice(notices.retrying("its stream was cut")))
        super()._on_chunk(update)

    def _on_tool(self, call: Json) -> None:
        super()._on_tool(call)
        self._call_began = self._out.mark()

    def _fields(self, call: Json) -> Json:
        fields = super()._fields(call)
        if call["toolCallId"].startswith("exit_plan_mode_"):
            named = (fields["title"] or "").partition("Requesting plan approval for: ")[2]
            fields |= {"kind": "switch_mode", "title": "Carry out this plan"}
            with contextlib.suppress(OSError):
                fields["input"] = {"plan": Path(named).read_text("utf-8", "replace")}
        # Writing the plan changes no file of the user's. Until it is done, rules see an edit.
        elif fields["status"] == "completed" and fields["kind"] == "edit" and self._is_plan(fields):
            fields |= {"kind": "think", "title": "Write the plan", "diffs": []}
        return fields

    def _is_plan(self, fields: Json) -> bool:
        path = (fields["paths"] or [""])[0]
        is_outside = not Path(path).is_relative_to(self.launch.cwd)
        return self.launch.mode == "plan" and is_outside and bool(_PLAN_FILE.fullmatch(path))


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    return as_policy(denied, cwd, env)


AGENT = Agent(
    "gemini",
    ["gemini", "--acp"],
    name="Gemini CLI",
    install="npm install -g @google/gemini-cli",
    login="gemini",
    packages=["@google/gemini-cli"],
    version_command="gemini --version",
    state=["~/.gemini", "$GEMINI_CLI_HOME/.gemini"],
    model_args=["--model", "{model}"],
    mode_args=["--approval-mode", "{mode}"],
    add_dir_args=["--include-directories={folder}"],
    usual_mode="default",
    deny_format="gemini",
    dialect=Acp,
    thoughts_apart=True,
    trusted_mode="autoEdit",
    command_in_title=True,
    status_pattern=r"\[MODE_UPDATE\] ",
)
