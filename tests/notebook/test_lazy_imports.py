"""A name that the user imported with `lazy import` stands for the thing that it names."""

from contextlib import closing

import pytest

from tests.support.helpers import LOAD
from tests.support.kernel import Kernel

HELPERS = """
LIMITS = {"most": 7}
def double(n: int) -> int:
    return 2 * n
def is_right(reply):
    return reply.text == %r
"""


@pytest.fixture
def notebook(kernel, folder):
    (folder / "helpers.py").write_text(HELPERS % "x")
    assert not kernel.run("lazy from helpers import LIMITS, double, is_right").error
    return kernel


def test_it_can_be_attached(notebook):
    assert "{'most': 7}" in notebook.run("%acp fake --with LIMITS --dry-run hi").text


def test_it_can_be_a_tool(notebook):
    assert "42" in notebook.run("%acp demo --tool double call double(n=21)").text


def test_it_can_be_inspected(notebook):
    assert "{'most': 7}" in notebook.run("%acp demo --kernel inspect LIMITS").text


def test_it_can_be_a_check(notebook):
    notebook.run("%acp fake --check is_right --out reply say('x')")
    assert notebook.value("reply.passed") is True


def test_one_that_cannot_be_imported_is_bad_input(kernel):
    kernel.run("lazy from nowhere import thing")
    error = kernel.run("%acp fake --with thing hi").error
    assert "BadInput" in error
    assert "thing cannot be imported: No module named 'nowhere'" in error


@pytest.mark.parametrize("importer", ["notebook", "module"])
def test_a_recorded_verdict_follows_it(importer, folder, tmp_path, monkeypatch):
    """The code is outside the folder, so that only calling the check again can tell."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "front.py").write_text("lazy from helpers import is_right")
    imports, function = {
        "notebook": ("lazy from helpers import is_right", "is_right"),
        "module": ("import front", "front.is_right"),
    }[importer]
    cell = f"""{LOAD}
import sys; sys.path.append({str(tmp_path)!r})
{imports}
with acp.recording("answers.jsonl"):
    reply = acp.ask("fake", "say('x')", isolate=True, check=lambda r: {function}(r))
print(reply.passed, reply.replayed)
"""

    def run(wanted):
        (tmp_path / "helpers.py").write_text(HELPERS % wanted)
        with closing(Kernel(folder)) as kernel:
            return kernel.run(cell).text

    assert [*map(run, "xyx")] == ["True False\n", "False True\n", "True True\n"]
