import pytest


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    """Votes and answer keys of its own, and no plug-ins to slow each pytest in a copy."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
