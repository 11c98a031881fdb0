"""From a launch to the command line, environment and private files of one process."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from acp_magic.core import places
from acp_magic.processes.launch import LATEST, Extras, Launch
lazy from acp_magic.processes import grants

_NO_PROXY = ("NO_PROXY", "no_proxy")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Scratch:
    """A private folder that is made on first use, and removed when the process ends."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None

    @property
    def path(self) -> str:
        if self._folder is None:
            self._folder = TemporaryDirectory(prefix=places.SCRATCH, ignore_cleanup_errors=True)
        return self._folder.name

    @property
    def path_if_made(self) -> str:
        return self.path if self._folder else ""

    def fill(self, text: str) -> str:
        return text.replace("{scratch}", self.path) if "{scratch}" in text else text

    def remove(self) -> None:
        if self._folder is not None:
            self._folder.cleanup()


def filled(template: Sequence[str], name: str, value: str | None) -> list[str]:
    """The arguments with `{name}` replaced; none if there is no value."""
    return [] if value is None else [word.replace(f"{{{name}}}", value) for word in template]


def environment_for(program: str, inherited: dict[str, str]) -> dict[str, str]:
    """A script under nvm needs the `node` beside it, in a folder that PATH may lack."""
    path = inherited.get("PATH", os.defpath)
    folder = os.path.dirname(program)
    if folder in path.split(os.pathsep):
        return inherited
    order = (folder, path) if os.path.exists(f"{folder}/node") else (path, folder)
    return {**inherited, "PATH": os.pathsep.join(order)}


def _direct_to_loopback(env: Mapping[str, str]) -> dict[str, str]:
    """Keep loopback traffic away from any proxy, which would see our MCP server's token."""
    listed = ",".join(env.get(name, "") for name in _NO_PROXY).replace(" ", ",").split(",")
    hosts = ["*"] if "*" in listed else dict.fromkeys(filter(None, [*listed, *_LOOPBACK]))
    return dict.fromkeys(_NO_PROXY, ",".join(hosts))


class Command:
    """Making one writes the files that it names. A transport may edit `words` and `env`."""

    def __init__(self, launch: Launch, resume: str | None) -> None:
        agent, restrictions = launch.agent, launch.restrictions
        self.scratch = scratch = Scratch()
        own = agent.extras(launch.settings_env) if agent.extras else Extras()
        files = {**own.files, **restrictions.files}
        mcp_file = None
        if launch.mcp_servers and agent.mcp_args:
            # In a file, since anyone on the machine can read a command line.
            files["mcp.json"] = json.dumps({"mcpServers": launch.mcp_servers})
            mcp_file = "{scratch}/mcp.json"
        for name, text in files.items():
            Path(scratch.path, name).write_text(text, "utf-8")
        folders = (filled(agent.add_dir_args, "folder", path) for path in launch.add_dirs)
        arguments = [
            *agent.command[1:],
            *filled(agent.model_args, "model", launch.model),
            *filled(agent.effort_args, "effort", launch.effort),
            *filled(agent.mode_args, "mode", launch.mode or agent.usual_mode),
            *(word for words in folders for word in words),
            *filled(agent.mcp_args, "file", mcp_file),
            *(agent.continue_args if resume == LATEST else filled(agent.resume_args, "id", resume)),
            *restrictions.args,
        ]
        env = {
            **{name: value for name, value in os.environ.items() if name not in agent.drop_env},
            "PWD": launch.cwd,  # Some agents trust it over their real folder.
            **{name: os.urandom(24).hex() for name in agent.password_env},
            **{name: scratch.fill(value) for name, value in agent.env.items()},
            **(agent.mcp_env if launch.mcp_servers else {}),
            **launch.added_env,
            **{name: scratch.fill(text) for name, text in {**own.env, **restrictions.env}.items()},
        }
        if launch.mcp_servers:
            env |= _direct_to_loopback(env)
        self.words = [launch.program, *map(scratch.fill, arguments), *launch.args]
        self.env = environment_for(launch.program, env)
        self.sandbox = launch.sandbox and grants.for_agent(
            launch.sandbox.granting([scratch.path]), launch, self.env
        )
