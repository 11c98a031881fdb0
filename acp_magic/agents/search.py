"""Finding a program, and the package that it came in, without running anything."""

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

# Where installers put programs. A kernel started from a desktop or a service lacks most of them.
_USUAL_FOLDERS = (
    "~/.local/bin",
    "$NPM_CONFIG_PREFIX/bin",
    "$NVM_DIR/versions/node/*/bin",
    "~/.nvm/versions/node/*/bin",
    "~/.npm-global/bin",
    "~/.volta/bin",
    "~/.bun/bin",
    "~/.cargo/bin",
    "~/.claude/local",
    "~/.opencode/bin",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
)


def _npm_prefixes() -> list[str]:
    try:
        settings = Path("~/.npmrc").expanduser().read_text("utf-8-sig", "replace")
    except OSError:
        return []
    return re.findall(r"""(?m)^\s*prefix\s*=\s*["']?(.+?)["']?\s*$""", settings)


def _newest_first(folder: str) -> list[int]:
    return [-int(number) for number in re.findall(r"\d+", folder)]


def folders() -> Iterator[str]:
    """PATH, then the usual install folders; or ACP_MAGIC_PATH alone, if that is set."""
    only = os.environ.get("ACP_MAGIC_PATH")
    listed = os.environ.get("PATH", "") if only is None else only
    # A relative entry would run whatever the current folder holds under an agent's name.
    yield from filter(os.path.isabs, listed.split(os.pathsep))
    if only is None:
        for pattern in (*(f"{prefix}/bin" for prefix in _npm_prefixes()), *_USUAL_FOLDERS):
            expanded = os.path.expanduser(os.path.expandvars(pattern))
            yield from sorted(filter(os.path.isabs, glob.glob(expanded)), key=_newest_first)


def programs(names: Sequence[str]) -> Iterator[str]:
    """Each distinct program with one of these names, best first."""
    seen = set()
    for name in map(os.path.expanduser, names):
        places = [os.path.abspath(name)] if os.sep in name else (f"{f}/{name}" for f in folders())
        for path in filter(shutil.which, places):
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path


def packaged_version(program: str, packages: Sequence[str]) -> str | None:
    """The version of the one among `packages` that installed `program`, if any did."""
    real = Path(program).resolve()
    for package in packages:
        root, found, _ = str(real).rpartition(f"/node_modules/{package}/")
        if found:
            try:
                return str(json.loads(Path(root + found, "package.json").read_bytes())["version"])
            except OSError, ValueError, KeyError:
                return None
        name = package.replace("-", "_")
        for record in real.parent.parent.glob(f"lib/python*/site-packages/{name}-*.dist-info"):
            return record.stem.removeprefix(f"{name}-")
    return None
