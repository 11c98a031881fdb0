"""Equal calls each have their own answer, and several notebooks can share a file."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import acp_magic as acp
from tests.support.helpers import LOAD
from tests.support.kernel import Kernel

RANDOM = "say(os.urandom(4).hex())"
ASK = f"print(acp.ask('fake', {RANDOM!r}).text)"
pytestmark = pytest.mark.usefixtures("fake")


@contextmanager
def notebook(folder, name=None, mode="auto"):
    with closing(Kernel(folder)) as kernel:
        kernel.run(f"__session__ = {str(folder / name)!r}" if name else "")
        kernel.run(LOAD)
        assert not kernel.run(f"%acp_record answers.jsonl --mode {mode}", cell_id="top").error
        yield kernel


def test_they_replay_in_order(client, file, replay):
    def three():
        return [client.ask("fake", RANDOM).text for _ in range(3)]

    with client.recording(file):
        live = three()
    with replay():
        assert (three(), len(set(live))) == (live, 3)
        with pytest.raises(acp.ReplayMiss, match="has none for this one"):
            client.ask("fake", RANDOM)


def test_a_loop_that_retries_ends_although_a_call_failed(client, file, replay):
    script = (
        "open('tries', 'a').write('x'); n = os.path.getsize('tries')\n"
        "os._exit(1) if n == 2 else say(['bad', '', 'worse', 'good'][n - 1])"
    ).replace("tries", "../tries-so-far")

    def until_good():
        said = []
        while "good" not in said and len(said) < 9:
            said.append(client.ask("fake", script, no_raise_error=True).text)
        return said

    with client.recording(file):
        assert until_good() == ["bad", "", "worse", "good"]
    (file.parents[1] / "tries-so-far").unlink()
    with replay():
        assert until_good() == ["bad", "worse", "good"]


def test_threads_each_get_their_own(client, file):
    def four():
        with client.recording(file), ThreadPoolExecutor(4) as pool:
            return {*pool.map(lambda _: client.ask("fake", RANDOM).text, range(4))}

    live = four()
    assert (four(), len(live)) == (live, 4)


def test_a_cell_that_runs_again_gets_its_own_answers(folder):
    cells = {"A": f"{ASK}\n{ASK}", "B": ASK, "C": ASK, "D": f"{ASK}  # The last"}
    with notebook(folder) as kernel:
        live = {name: kernel.run(cell, cell_id=name).text for name, cell in cells.items()}
        assert len(set("".join(live.values()).split())) == 5
        kernel.run("%acp_record answers.jsonl", cell_id="top")
        assert {name: kernel.run(cells[name], cell_id=name).text for name in "CDAB"} == live
        assert "5 turns replayed, 5 asked" in kernel.run("%acp_record").text
        fresh = ASK.replace(").text", ", fresh=True).text")
        again = kernel.run(fresh, cell_id="C").text
        assert kernel.run(ASK, cell_id="C").text == again != live["C"]
        live["C"] = again
    with notebook(folder, mode="replay") as kernel:  # As under nbval, which sends no ids.
        assert {name: kernel.run(cell).text for name, cell in cells.items()} == live
    with notebook(folder) as kernel:
        assert kernel.run(cells["D"], cell_id="D").text == live["D"]


@pytest.mark.parametrize("named", [True, False])
def test_pruning_drops_only_the_notebooks_own(folder, named):
    def run(name, *notes, mode="auto", then=""):
        with notebook(folder, named and f"{name}.ipynb", mode) as kernel:
            for note in notes:
                cell = f"%acp fake --new {RANDOM} # {note}"
                assert not kernel.run(cell, cell_id=name + note).error
            return kernel.run(then).text

    run("a", "kept", "shared", "old", "older")
    run("b", "shared", "theirs")
    told = run("a", "kept", then="%acp_record --prune")
    assert told.startswith("Dropped 2 turns from answers.jsonl. Kept 2 turns that another")
    run("b", "shared", "theirs", mode="replay")
    assert run("a", "kept", then="%acp_record --prune --all") == (
        "Dropped 2 turns from answers.jsonl.\n"
    )
    assert (folder / "answers.jsonl").read_text().count("\n") == 1


def test_a_denial_replays_and_says_how_to_ask_again(folder):
    with notebook(folder) as kernel:
        live = kernel.start("%acp fake run('ls')", live=True, cell_id="A")
        live.draw_widgets()
        live.click("Deny")
        live.finish()
        assert kernel.run("%acp fake run('ls')", cell_id="A").outputs == live.outputs
        assert "was denied when this turn was recorded" in live.text
        assert "add --fresh" in live.text


def test_code_says_the_same_on_both_runs(folder):
    with notebook(folder) as kernel:
        cell = r"%acp fake --code say('```python\nx = 1\n```')"
        live, again = (kernel.run(cell, cell_id="A").text for _ in range(2))
    assert live == again
    assert "a replay adds no other" in live


def test_with_no_name_and_no_ids_one_cell_in_common_is_not_enough_to_prune(folder):
    def run(notes, then=""):
        with notebook(folder) as kernel:
            for note in notes:
                kernel.run(f"%acp fake --new {RANDOM} # {note}")
            return kernel.run(then).text

    run("abc")
    assert run("ax", "%acp_record --prune").startswith("Dropped 0 turns")
    assert run("ab", "%acp_record --prune").startswith("Dropped 1 turn ")


def test_a_cell_that_is_cut_and_pasted_keeps_its_answer(folder):
    with notebook(folder) as kernel:
        live = kernel.run(ASK, cell_id="A").text
        assert kernel.run(ASK, cell_id="B", deleted=["A"]).text == live
