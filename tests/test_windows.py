"""On Windows the package imports and replays, and sends a live agent's user to WSL.

Windows is simulated, unless WINDOWS_PYTHON is a command such as `wine python.exe`.
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

from tests.support.helpers import make_program
from tests.support.platforms import outputs, run_cells

ROOT = Path(__file__).parents[1]


def on_windows(*cells):
    python = shlex.split(os.environ.get("WINDOWS_PYTHON", "")) or [sys.executable]
    return run_cells("win32", cells, python)


def test_every_module_imports():
    files = (path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("acp_magic/**/*.py"))
    # The hooks are loaded into an agent's own Python, never into the kernel.
    names = [".".join(file.parts) for file in files if not {"hook", "site"} & {*file.parts}]
    assert len(names) > 100
    outputs(on_windows(*(f"import {name.removesuffix('.__init__')}" for name in names)))


def test_the_committed_notebook_replays_and_exports(folder):
    for name in ("04-reproducibility.jsonl", "sales.csv"):
        shutil.copy(ROOT / "notebooks" / name, folder)
    notebook = nbformat.read(ROOT / "notebooks/04-reproducibility.ipynb", 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    exports = ["%acp_export chat.html", "%acp_export out/chat.md"]
    shown = outputs(on_windows(*cells[:-1], *exports, "%acp_sessions", "%acp_kill --all"))
    assert "sales.csv" in shown[1]
    assert "(True, None)" in shown[4]
    for name in ("chat.html", "out/chat.md"):
        assert "What did I ask before?" in (folder / name).read_text()


@pytest.mark.parametrize("mode", ["replay", "auto"])
def test_what_was_recorded_here_replays_there(folder, mode):
    (folder / "data/raw").mkdir(parents=True)
    (folder / "data/raw/é.csv").write_text("a,b\n1,é\n")
    cells = [
        "import pandas as pd; df = pd.DataFrame({'n': [1, 2], 's': ['é', None]})",
        "%acp claude|demo --with df, data/raw/é.csv --allow read(data/**) profile it",
        "%acp demo --new --cwd data list the files",
        "%acp demo --session k --kernel list the variables",
        "%acp demo:brief,demo:thorough --isolate --check 'test -e a' --out race write a: 1",
        "print(race['demo:brief'].changes); _ = race.export('race.html')",
        "batch = acp.batch(['ls', 'help'], ['demo'], repeats=2, check=lambda r: 'data' in r.text)",
        "print(batch.summary().to_csv(lineterminator=';')); _ = batch.export('b.md')",
    ]
    recorded = outputs(run_cells(sys.platform, ["%acp_record r.jsonl", *cells]))
    replayed = outputs(on_windows(f"%acp_record r.jsonl --mode {mode}", *cells))
    assert "+1" in replayed[6]
    assert replayed[6:] == recorded[6:]


def test_whatever_needs_a_process_points_to_wsl(folder, tmp_path, monkeypatch):
    for name in ("claude", "claude.cmd", "goose", "goose.cmd"):
        make_program(tmp_path / "bin" / name, "echo 1.0.0")
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))
    asking = [
        "%acp demo hello",
        "%acp claude hello",
        "%acp codex hello",
        "%acp codex|gemini hello",
        "%%acp\nhello",
        "%acp all hello",
        "%acp demo:brief,demo:thorough hello",
        "%acp demo --new --isolate --check true hello",
        "acp.manager.spawn('demo')",
        "%acp_record new.jsonl\n%acp demo|codex hello",
    ]
    tables = [f"t = %acp_agents {flag}\nprint(t.hint['claude'])" for flag in ("", "--check")]
    results = on_windows(*tables, *asking)
    assert all("WSL" in text for text in outputs(results[:2]))
    errors = dict(zip(asking, (error for _, error in results[2:]), strict=True))
    assert {cell: error for cell, error in errors.items() if "WSL" not in str(error)} == {}
