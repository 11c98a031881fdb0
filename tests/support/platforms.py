"""Runs cells in the IPython of a child process, which may be disguised as another platform."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

_LOAD = "%load_ext acp_magic\nimport acp_magic as acp"


def run_cells(platform, cells, python=(sys.executable,)):
    """Each cell's output, and its error or None."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "cells.json")
        file.write_text(json.dumps([_LOAD, *cells]))
        done = subprocess.run([*python, __file__, platform, file], input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr
        loading, *results = json.loads(file.read_text())
    assert loading == ["", None]
    return results


def outputs(results):
    errors = [error for _, error in results if error]
    assert not errors, errors
    return [text for text, _ in results]


def _main(platform, file):
    from disguise import disguise
    from IPython import InteractiveShell
    from IPython.utils.capture import capture_output

    def run(cell):
        with capture_output() as captured:
            result = shell.run_cell(cell)
        error = result.error_before_exec or result.error_in_exec
        shown = "".join(output.data.get("text/plain", "") for output in captured.outputs)
        return [captured.stdout + shown, error and f"{type(error).__name__}: {error}"]

    if platform != sys.platform:
        disguise(platform)
    shell = InteractiveShell.instance()
    file.write_text(json.dumps([run(cell) for cell in json.loads(file.read_text())]))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]))
