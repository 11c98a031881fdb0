import subprocess
import sys
import time

import pytest


@pytest.fixture
def execute(kernel):
    kernel.run("from acp_magic.notebook.execution import execute_in")

    def run(code, before=""):
        cell = kernel.run(f"{before}\nresult = execute_in(get_ipython(), {code!r})")
        assert (cell.text, cell.outputs, cell.error) == ("", [], "")
        return kernel.value("(result.text, len(result.images), result.failed)")

    return run


def test_output_and_errors_go_to_the_agent_and_not_the_cell(kernel, execute):
    kernel.run("import logging, os, sys; logging.basicConfig(); x = 20; 'mine'")
    code = "print('a'); logging.error('b'); os.system('echo c'); display('d'); y = x + 1; y * 2"
    assert execute(code) == ("a\nERROR:root:b\nc\n'd'\n42", 0, False)
    assert kernel.value("(y, _, sum('y * 2' in cell for cell in In))") == (21, "mine", 2)
    text, _, failed = execute("print('\\x1b[31mred')\n1 / 0")
    assert failed
    assert text.startswith("red\nTraceback")
    assert "1 / 0" in text
    assert "acp_magic" not in text
    assert "SyntaxError" in execute("def")[0]
    assert "SystemExit" in execute("exit()")[0]
    text = execute("print('x' * 10**6); 'end'")[0]
    assert len(text) <= 20_000
    assert text.endswith("'end'")


def test_figures_are_caught_and_the_users_own_are_kept(kernel, execute):
    assert execute("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.gcf()") == ("", 1, False)
    assert execute("plt.plot([1]); plt.show(); plt.plot([2]); None") == ("", 2, False)
    cell = kernel.run("plt.plot([1]); r = execute_in(get_ipython(), 'plt.plot([2]); plt.show()')")
    assert len(cell.outputs) == kernel.value("len(r.images)") == 1


def test_an_interrupt_stops_the_code_and_restores_output(kernel, execute, folder):
    code = "import time; open('begun', 'w').close(); time.sleep(50)"
    cell = kernel.start(f"execute_in(get_ipython(), {code!r})")
    while not (folder / "begun").exists():
        time.sleep(0.01)
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in cell.finish().error
    assert kernel.run("print('back')").text == "back\n"


def test_a_class_from_a_cell_is_described_by_its_source(kernel):
    source = "@dataclass\nclass Order:\n    n: int\n"
    kernel.run("from dataclasses import dataclass\nclass Order: ...")
    kernel.run(f"from acp_magic.context import describe\n{source}")
    assert kernel.value("describe('Order', Order).text") == source


USERS_THREAD = """
import threading
go, done = threading.Event(), threading.Event()
threading.Thread(target=lambda: (go.wait(), print("mi" + "ne", flush=True), done.set())).start()
"""
AGENTS_CODE = """
go.set(); done.wait()
own = threading.Thread(target=print, args=["its" + " own"]); own.start(); own.join()
"""


def test_the_users_own_thread_prints_to_the_user(kernel, execute):
    cell = kernel.run(f"{USERS_THREAD}\nresult = execute_in(get_ipython(), {AGENTS_CODE!r})")
    assert (cell.text, kernel.value("result.text")) == ("mine\n", "its own")


def test_it_does_so_in_a_terminal_too():
    code = f"""{USERS_THREAD}
from acp_magic.notebook.execution import execute_in
print("Agent:", execute_in(get_ipython(), {AGENTS_CODE!r}).text)
"""
    printed = subprocess.check_output([sys.executable, "-m", "IPython", "-c", code], text=True)
    assert printed.endswith("mine\nAgent: its own\n")
