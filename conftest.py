"""Holds for the tests and for the notebooks under nbval, and for every process that they start."""

import os
import signal
import tempfile

from hypothesis import settings

OUTER_HOME = os.path.expanduser("~")

# No test may find an agent that a person has installed, or read their settings.
_home = tempfile.TemporaryDirectory(prefix="acp-magic-home-")
os.environ.update(
    ACP_MAGIC_PATH="",
    HOME=_home.name,
    IPYTHONDIR=f"{_home.name}/.ipython",
    JUPYTER_CONFIG_DIR=f"{_home.name}/.jupyter",
    JUPYTER_DATA_DIR=f"{_home.name}/.jupyter-data",
    XDG_STATE_HOME=f"{_home.name}/.local/state",
)

# A shell ignores interrupts in what it runs in the background, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
