"""The notebooks are under nbval in `make test`. This shows that nbval would notice a change."""

import shutil
import subprocess
import sys
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def test_a_changed_answer_fails_nbval(folder, monkeypatch):
    def nbval():
        command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q"]
        return subprocess.run(command, capture_output=True, text=True)

    monkeypatch.setenv("ACP_MAGIC_RECORD_MODE", "replay")
    for path in NOTEBOOKS.glob("04-*"):
        shutil.copy(path, folder)
    assert nbval().returncode == 0
    recording = folder / "04-reproducibility.jsonl"
    recording.write_text(recording.read_text().replace("9 rows", "8 rows"))
    assert "1 failed" in nbval().stdout
