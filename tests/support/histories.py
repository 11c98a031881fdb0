"""Repositories with a history to mine, and agents that work from a message."""

import acp_magic as acp
from tests.support.helpers import SCRIPTED
from tests.workspaces.test_copies import sh, write

CHECK = "python -m pytest -q {tests}"
CALC = """\
def add(a, b):
    return a + b
def sub(a, b):
    return a + b
def neg(a):
    return a
"""
TESTS = "import calc\ndef test_add(): assert calc.add(1, 2) == 3\n"
SIGNS = "def test_sub(): assert calc.sub(3, 1) == 2\ndef test_neg(): assert calc.neg(1) == -1\n"
FIX_SUB, FIX_NEG = "sed -i '4s/+/-/' calc.py", "sed -i '6s/ a/ -a/' calc.py"
MESSAGE = "Make sub and neg get their signs right"


def commit(message, files=(), script="true", date=None):
    """In the current folder. Returns its id."""
    write(".", dict(files))
    env = {"MESSAGE": message} | ({"GIT_COMMITTER_DATE": f"{date}T12:00:00"} if date else {})
    steps = f'{script}; git add -A; git commit -q --allow-empty -m "$MESSAGE"; git rev-parse HEAD'
    return sh(steps, env=env).strip()


def begin(files=()):
    sh("git init -q -b main")
    first = {"calc.py": CALC, "tests/test_calc.py": TESTS, ".gitignore": "__pycache__\n"}
    return commit("Begin", first | dict(files), date="2026-01-01")


def fix_signs(message=MESSAGE, **how):
    return commit(message, {"tests/test_calc.py": TESTS + SIGNS}, f"{FIX_SUB}; {FIX_NEG}", **how)


def agent_that(client, name, code, **fields):
    """Whatever its prompt, which is in `prompt`, it runs this code. `shell` is a tool call."""
    before = f"""
def shell(command, really=True):
    out = really and subprocess.run(command, shell=True, text=True, stdout=-1, stderr=-2).stdout
    update("tool_call", toolCallId=os.urandom(4).hex(), title="Run", kind="execute",
           status="completed", rawInput=dict(command=command), rawOutput=out or "")
    return out
def turn(turn_id, prompt):
    exec({code!r}, globals(), dict(prompt=prompt))
    if agent.pending == turn_id:
        agent.end("cancelled" if agent.cancelled.is_set() else "end_turn")
"""
    client.register_agent(acp.Agent(name, SCRIPTED, env={"BEFORE": before}, **fields))


def runs(client, **scripts):
    """Registers an agent for each shell script, and returns their names."""
    for name, script in scripts.items():
        agent_that(client, name, f"say(shell({script!r}) or 'Done.')")
    return list(scripts)
