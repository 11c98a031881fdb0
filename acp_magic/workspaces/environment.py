"""The Python of a copy: a thin virtual environment laid over the kernel's.

It sees all of the kernel's packages, imports the copy's code in place of the original's, and
takes whatever pip installs, so that `pip install -e .` in a copy leaves the user's alone.
"""

import os
import re
import shlex
import site
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_STARTUP = [Path(__file__).with_name(name) for name in ("redirect.py", "witness.py")]
# A path with spaces, or a long one, is started through a line of shell.
_PYTHON_SCRIPT = re.compile(rb"#!.*python|#!/bin/sh\n'''exec' .*python")
# Each sets its folder up on its first run, which a sandbox would refuse. Here are the variable that
# names the folder, its usual place, and what that first run leaves in it.
_SET_UP_ON_FIRST_RUN = (
    ("IPYTHONDIR", "~/.ipython", "profile_default/security"),
    ("JUPYTER_CONFIG_DIR", "~/.jupyter", "migrated"),
)
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def build(home: Path, origin: Path, copy: Path) -> None:
    venv, startup = home / "venv", home / "startup"
    steps = f"redirect({str(origin)!a}, {str(copy)!a})", "watch_check()"
    _make_venv(venv, "; ".join(steps))
    # For a Python that is named by its path, or found by a login shell.
    startup.mkdir()
    _write_module(startup / "sitecustomize.py", "run_hidden_sitecustomize()", *steps)


def variables(home: Path, copy: Path) -> dict[str, str]:
    """Those that select what `build` made, and a temporary folder of the copy's own."""
    venv, startup, temporary = home / "venv", home / "startup", home / "tmp"
    # Java takes no notice of TMPDIR.
    java = f'-Djava.io.tmpdir="{temporary}" {os.environ.get("JAVA_TOOL_OPTIONS", "")}'.strip()
    # Inherited, these would send git and uv to the user's own.
    ours = {
        "GIT_DIR": copy / ".git",
        "GIT_COMMON_DIR": copy / ".git",
        "GIT_INDEX_FILE": copy / ".git/index",
        "GIT_WORK_TREE": copy,
        "UV_PROJECT_ENVIRONMENT": copy / ".venv",
    }
    return {
        **{name: str(path) for name, path in ours.items() if name in os.environ},
        **_in_front("PATH", venv / "bin", sysconfig.get_path("scripts")),
        **_in_front("PYTHONPATH", startup),
        **_in_front("JUPYTER_PATH", Path(sys.prefix, "share/jupyter")),
        **_in_front("GIT_CEILING_DIRECTORIES", home),
        "VIRTUAL_ENV": str(venv),
        "PIP_USER": "0",
        **dict.fromkeys(("TMPDIR", "JUPYTER_RUNTIME_DIR"), str(temporary)),
        "JAVA_TOOL_OPTIONS": java,
        **{
            name: str(temporary / name.lower())
            for name, usual, mark in _SET_UP_ON_FIRST_RUN
            if not Path(os.environ.get(name) or usual, mark).expanduser().exists()
        },
    }


def kernels_own(origin: Path) -> list[str]:
    """The kernel's environment, which may lie in the user's folder or even be that folder."""
    parts = [sysconfig.get_path("scripts"), *_sites(), os.path.join(sys.prefix, "pyvenv.cfg")]
    wholes = (sys.prefix, sys.base_prefix)
    return [*parts, *(p for p in wholes if not origin.is_relative_to(os.path.realpath(p)))]


def _sites() -> list[str]:
    known = {*site.getsitepackages(), site.getusersitepackages()}
    return [path for path in sys.path if path in known]


def _write_module(path: Path, *statements: str) -> None:
    path.write_text(
        "\n".join([*(part.read_text("utf-8") for part in _STARTUP), *statements, ""]), "utf-8"
    )


def _in_front(name: str, *paths: Path | str) -> dict[str, str]:
    return {name: os.pathsep.join(filter(None, [*map(str, paths), os.environ.get(name)]))}


def _make_venv(venv: Path, ours: str) -> None:
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(venv)}))
    packages.mkdir(parents=True)
    (venv / "bin").mkdir()
    interpreter = Path(sys.executable).resolve()
    (venv / "pyvenv.cfg").write_text(
        f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        f"version = {_VERSION}.{sys.version_info.micro}\n",
        "utf-8",
    )
    for name in ("python", "python3", f"python{_VERSION}"):
        (venv / "bin" / name).symlink_to(interpreter)
    steps = ["import site", *(f"site.addsitedir({folder!a})" for folder in _sites()), ours]
    _write_module(packages / "_acp_magic_copy.py", f"def start(): {'; '.join(steps)}")
    (packages / "_acp_magic_copy.start").write_text("_acp_magic_copy:start\n")
    python, scripts = shlex.quote(str(venv / "bin/python")), Path(sysconfig.get_path("scripts"))
    ways = {
        "-m pip": ("pip", "pip3", f"pip{_VERSION}"),
        f'{shlex.quote(str(scripts))}/"${{0##*/}}"': _commands(scripts),
    }
    for arguments, names in ways.items():
        # One file with many names, as making and removing a file for each is slow.
        (script := venv / "command").write_bytes(
            os.fsencode(f'#!/bin/sh\nexec {python} {arguments} "$@"\n')
        )
        script.chmod(0o755)
        for name in names:
            with suppress(FileExistsError):
                os.link(script, f"{venv}/bin/{name}")
        script.unlink()


def _commands(scripts: Path) -> list[str]:
    """The kernel's Python commands, such as pytest."""
    return _commands_at(scripts, scripts.stat().st_mtime_ns) if scripts.is_dir() else []


@lru_cache(1)
def _commands_at(scripts: Path, _changed_ns: int) -> list[str]:
    found = []
    for script in scripts.iterdir():
        if script.is_file() and os.access(script, os.R_OK | os.X_OK):
            with script.open("rb") as file:
                if _PYTHON_SCRIPT.match(file.read(512)):
                    found.append(script.name)
    return found
