"""What programs need outside their copy: caches, an agent's state, and its own files."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template

from acp_magic.processes.launch import Launch
from acp_magic.processes.sandbox import Sandbox

_USUAL_PLACES = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
}
# By a program that fills them. None holds programs that are on a user's PATH.
_CACHES = {
    "sh": "$XDG_CACHE_HOME ~/Library/Cache[s] $PIP_CACHE_DIR $UV_CACHE_DIR $HF_HOME $TORCH_HOME",
    "npm": "~/.npm $npm_config_cache $NPM_CONFIG_CACHE",
    "pnpm": "$XDG_DATA_HOME/pnpm/store",
    "yarn": "~/.yarn/berry",
    "bun": "~/.bun/install/cache",
    "cargo": "$CARGO_HOME/registry $CARGO_HOME/git $CARGO_HOME/.*-cache*",
    "go": "$GOPATH/pkg $GOMODCACHE $GOCACHE",
    "mvn": "~/.m2/repository ~/.m2/wrapper",
    "gradle": "$GRADLE_USER_HOME",
}
_PACKAGE = Path(__file__).parents[1]


def _places(templates: Iterable[str], env: Mapping[str, str], *, make: bool) -> Iterator[str]:
    """Only what exists can be granted, so `make` creates missing folders."""
    values = _USUAL_PLACES | {name: value for name, value in env.items() if value}
    home = env.get("HOME") or os.path.expanduser("~")
    for template in templates:
        with suppress(KeyError, OSError):  # Its variable is not set, or it cannot be made.
            path = Template(template).substitute(values)
            path = home + path[1:] if path.startswith("~") else path
            if not os.path.isabs(path):
                continue
            if os.path.exists(path):
                yield path
            elif glob.escape(template) != template:
                yield from glob.glob(path)
            elif make and not Path(path).suffix:
                os.makedirs(path, 0o700, exist_ok=True)
                yield path


def caches(env: Mapping[str, str]) -> Iterator[str]:
    for program, templates in _CACHES.items():
        installed = shutil.which(program, path=env.get("PATH")) is not None
        yield from _places(templates.split(), env, make=installed)


def _installation(file: str) -> Iterator[str]:
    """The file, and the environment or `node_modules` that it is installed in."""
    if os.path.isabs(file) and os.path.isfile(file):
        yield file
        for folder in {*Path(file).parents, *Path(file).resolve().parents}:
            marks = (folder / "pyvenv.cfg", folder / "conda-meta")
            if folder.name == "node_modules" or any(map(os.path.exists, marks)):
                yield str(folder)


def for_agent(sandbox: Sandbox, launch: Launch, env: Mapping[str, str]) -> Sandbox:
    servers = launch.mcp_servers.values()
    words = [
        *(launch.program, *launch.agent.command[1:], *launch.args),
        *(word for s in servers for word in (s.get("command", ""), *s.get("args", ()))),
    ]
    return sandbox.granting(
        [*caches(env), *_places(launch.agent.state, env, make=True), *launch.add_dirs],
        # The demo agent, and the hooks that make agents ask, are files of ours.
        [str(_PACKAGE), *(path for word in words for path in _installation(word))],
    )
