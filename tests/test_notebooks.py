"""The notebooks are under nbval in `make test`. This shows that nbval would notice a change."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def test_a_changed_answer_fails_nbval(folder, monkeypatch):
    def nbval():
        command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q"]
        return subprocess.run(command, capture_output=True, text=True)

    monkeypatch.setenv("ACP_MAGIC_RECORD_MODE", "replay")
    for path in (*NOTEBOOKS.glob("04-*"), NOTEBOOKS / "sales.csv"):
        shutil.copy(path, folder)
    assert nbval().returncode == 0
    recording = folder / "04-reproducibility.jsonl"
    recording.write_text(recording.read_text().replace("9 rows", "8 rows"))
    assert "1 failed" in nbval().stdout


def test_the_recording_notebooks_instructions_work_after_run_all(kernel, folder):
    for name in ("04-reproducibility.jsonl", "sales.csv"):
        shutil.copy(NOTEBOOKS / name, folder)
    notebook = nbformat.read(NOTEBOOKS / "04-reproducibility.ipynb", 4)
    cells = {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}
    for cell_id, source in cells.items():
        assert not kernel.run(source, cell_id=cell_id).error
    assert "2 turns replayed, 0 asked" in kernel.run("%acp_record").text
    follow_up = next(cell_id for cell_id in cells if "What did I ask" in cells[cell_id])
    for source in ("%acp demo What did I ask?", "%acp demo --fresh What did I ask?"):
        assert "Summarise sales.csv" in kernel.run(source, cell_id=follow_up).text
    assert "2 turns replayed, 2 asked" in kernel.run("%acp_record").text
    assert kernel.run("%acp_record --prune").text.startswith("Dropped 1 turn from")
