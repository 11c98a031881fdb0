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
from pathlib import Path

_REDIRECT = Path(__file__).with_name("redirect.py")
# A path with spaces, or a long one, is started through a line of shell.
_PYTHON_SCRIPT = re.compile(rb"#!.*python|#!/bin/sh\n'''exec' .*python")
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def environment(home: Path, origin: Path, copy: Path) -> dict[str, str]:
    """Builds it in `home`, and returns the variables that select it."""
    venv, startup = home / "venv", home / "startup"
    redirect = f"redirect({str(origin)!a}, {str(copy)!a})"
    _make_venv(venv, redirect)
    # For a Python that is named by its path, or found by a login shell.
    startup.mkdir()
    _write_module(startup / "sitecustomize.py", "run_hidden_sitecustomize()", redirect)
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
    }


def _write_module(path: Path, *statements: str) -> None:
    path.write_text("\n".join([_REDIRECT.read_text("utf-8"), *statements, ""]), "utf-8")


def _in_front(name: str, *paths: Path | str) -> dict[str, str]:
    return {name: os.pathsep.join(filter(None, [*map(str, paths), os.environ.get(name)]))}


def _make_venv(venv: Path, redirect: str) -> None:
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
    known = {*site.getsitepackages(), site.getusersitepackages()}
    sites = [path for path in sys.path if path in known]
    steps = ["import site", *(f"site.addsitedir({folder!a})" for folder in sites), redirect]
    _write_module(packages / "_acp_magic_copy.py", f"def start(): {'; '.join(steps)}")
    (packages / "_acp_magic_copy.start").write_text("_acp_magic_copy:start\n")
    python = shlex.quote(str(venv / "bin/python"))
    for name, arguments in _commands().items():
        if not os.path.lexists(command := venv / "bin" / name):
            command.write_bytes(os.fsencode(f'#!/bin/sh\nexec {python} {arguments} "$@"\n'))
            command.chmod(0o755)


def _commands() -> dict[str, str]:
    """The kernel's Python commands, such as pytest, as arguments to an interpreter."""
    found = {}
    scripts = Path(sysconfig.get_path("scripts"))
    for script in scripts.iterdir() if scripts.is_dir() else ():
        if script.is_file() and os.access(script, os.R_OK | os.X_OK):
            with script.open("rb") as file:
                if _PYTHON_SCRIPT.match(file.read(512)):
                    found[script.name] = shlex.quote(str(script))
    return found | dict.fromkeys(("pip", "pip3", f"pip{_VERSION}"), "-m pip")
