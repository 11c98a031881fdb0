import inspect
import subprocess
import sys
from pathlib import Path

import pandas as pd

import acp_magic as acp


def test_the_public_names():
    assert " ".join(dir(acp)) == (
        "AcpError Agent AgentExited AgentFailed AgentInfo AgentNotFound AgentTimeout BadInput "
        "Batch Client Comparison Interrupted LoginRequired ReplayMiss Reply Session Target "
        "ToolCall ask available_agents batch compare detect_agents get_agent history judge load "
        "load_ipython_extension manager metrics recording register_agent set_custom_agents "
        "tasks_from_git unload_ipython_extension validate votes"
    )
    assert all(getattr(acp, name) is not None for name in dir(acp))


def test_the_public_signatures_can_be_read():
    assert inspect.signature(acp.metrics).return_annotation is pd.DataFrame
    assert inspect.signature(acp.Reply.export).return_annotation is Path
    assert inspect.signature(acp.batch).return_annotation is acp.Batch


def modules_after(code):
    listing = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())


def test_loading_imports_nothing_heavy():
    shell = "from IPython import InteractiveShell; shell = InteractiveShell.instance()"
    loaded = modules_after(f"{shell}; shell.run_line_magic('load_ext', 'acp_magic')")
    added = loaded - modules_after(shell)
    assert "acp_magic.notebook.magics" in added
    heavy = {"pandas", "ipywidgets", "pyromark", "pexpect", "psutil", "acp_magic.turns"}
    assert not added & heavy


def test_a_plain_script_needs_no_ipython():
    used = modules_after("import acp_magic as acp; assert acp.ask('demo:brief', 'ls').text")
    assert not used & {"IPython", "pandas", "ipywidgets", "pyromark", "acp_magic.rules"}
