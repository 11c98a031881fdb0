"""A fresh Python environment, and pip to fill it."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import OUTER_HOME

ROOT = Path(__file__).parents[2]


def fresh_python(folder, base=sys.executable):
    subprocess.run([base, "-m", "venv", folder], check=True)
    return folder / "bin" / "python"


def pip(python, *arguments, cwd=None):
    # The real HOME, for pip's own settings and cache.
    env = {**os.environ, "HOME": OUTER_HOME}
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True, env=env, cwd=cwd)
