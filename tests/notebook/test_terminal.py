"""Terminal IPython, on a real pty."""

import subprocess
import sys

import pexpect
import pytest

from tests.support.helpers import SCRIPTED


@pytest.fixture
def terminal(wire):
    arguments = ["-m", "IPython", "--simple-prompt", "--ext=acp_magic"]
    child = pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=30, echo=False)
    child.sendline(f"%config AcpMagics.agents = [dict(id='fake', command={SCRIPTED})]")
    child.expect_exact("In [2]")
    yield child
    child.close(force=True)


def test_text_streams_and_a_question_is_typed(terminal):
    terminal.sendline(r"%acp fake say('\x1b[2Jfirst words'); run('ls -l')")
    terminal.expect_exact("first words")
    assert "\x1b[2J" not in terminal.before
    terminal.expect("(?s)wants to run a command.*ls -l.*Allow")
    terminal.sendline("y")
    terminal.expect(r"(?s)✓ ls -l \(allowed by you\)\s+allowed\s+fake · Done in")
    assert "first words" not in terminal.before


def test_text_that_is_taken_back_is_marked(terminal, folder):
    agent = f"acp_magic.Agent('c', {SCRIPTED}, 'claude', env=dict(DIALECT='claude'))"
    terminal.sendline(f"import acp_magic; acp_magic.register_agent({agent})")
    terminal.sendline("%acp c say('draft'); wait_for('go'); raw(system('api_retry')); say('whole')")
    terminal.expect("draft(?!')")
    (folder / "go").touch()
    terminal.expect(r"(?s)took back the text above.*retrying\.\)\s+whole\s+c · Done in")


def test_ctrl_c_cancels_the_turn(terminal):
    terminal.sendline("%acp fake --out r say('partial'); cancelled.wait()")
    terminal.expect_exact("partial")
    terminal.sendintr()
    terminal.expect("(?s)Stopped after.*Interrupted")
    terminal.sendline("print(r.status, r.session.alive)")
    assert terminal.expect_exact(["cancelled True", "Error"]) == 0


def test_settings_from_ipython_config(tmp_path, monkeypatch):
    profile = tmp_path / "ipython" / "profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text("""
import acp_magic
c.InteractiveShellApp.extensions = ["acp_magic"]
c.AcpMagics.agents = [
    {"id": "echo", "command": ["/bin/echo", "{prompt}"], "transport": "exec"},
    acp_magic.Agent("cat", ["/bin/cat"], "exec"),
]
c.AcpMagics.default_agent = "echo,cat"
""")
    monkeypatch.setenv("IPYTHONDIR", str(profile.parent))
    command = [sys.executable, "-m", "IPython", "-c", "%%acp\nhello; $(there)"]
    assert subprocess.check_output(command, text=True).count("hello; $(there)") == 2
