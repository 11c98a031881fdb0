"""apply() merges: each edit lands where the agent made it, and none of the user's is lost."""

import pickle
import random

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.workspaces.base import Base
from tests.workspaces import test_copies
from tests.workspaces.test_copies import sh, state

source, temporary = test_copies.source, test_copies.temporary
pytestmark = pytest.mark.usefixtures("fake")

BODY = "".join(f"    {name} = 1\n" for name in "abcdefg")
TWINS = f"def first():\n{BODY}def second():\n{BODY}"


def edit(old, new):
    return (
        f"text = open('f.py').read().replace({old!r}, {new!r}, 1)\n"
        "with open('f.py', 'w') as file: file.write(text)\nsay('done')"
    )


@pytest.fixture
def file(folder):
    (folder / "f.py").write_text(TWINS)
    return folder / "f.py"


@pytest.fixture(params=["live", "replayed", "pickled"])
def ask(request, client):
    def ask(prompt):
        with client.recording("../answers.jsonl"):
            reply = client.ask("fake", prompt, isolate=True)
        if request.param == "replayed":
            with client.recording("../answers.jsonl", mode="replay"):
                return client.ask("fake", prompt, isolate=True)
        return pickle.loads(pickle.dumps(reply)) if request.param == "pickled" else reply

    return ask


def test_an_edit_never_lands_in_a_twin(file, ask):
    reply = ask(edit("d = 1", "d = 2"))
    file.write_text(mine := TWINS.replace("d = 1", "d = 3", 1))
    with pytest.raises(acp.AcpError, match=r"f\.py: you and the agent changed the same"):
        reply.apply()
    assert file.read_text() == mine


def test_twice_is_once(file, ask):
    reply = ask(edit("d = 1", "d = 2"))
    assert (reply.apply(), reply.apply()) == (["f.py"], [])
    assert file.read_text() == TWINS.replace("d = 1", "d = 2", 1)


def test_an_edit_two_lines_away_is_kept(file, ask):
    reply = ask(edit("d = 1", "d = 2"))
    file.write_text(mine := TWINS.replace("b = 1", "b = 3", 1))
    reply.apply()
    assert file.read_text() == mine.replace("d = 1", "d = 2", 1)


def test_follow_ups_land_on_the_same_line_and_may_revert(client, file):
    first = client.ask("fake", "open('new', 'w'); " + edit("d = 1", "d = 2"), isolate=True)
    first.apply()
    file.write_text(file.read_text() + "# mine\n")
    first.session.ask(edit("d = 2", "d = 3")).apply()
    assert file.read_text() == TWINS.replace("d = 1", "d = 3", 1) + "# mine\n"
    last = first.session.ask("os.remove('new'); " + edit("d = 3", "d = 1"))
    assert (last.changes, last.apply()) == ("", ["f.py", "new"])
    assert state(file.parent).keys() == {"f.py"}
    assert file.read_text() == TWINS + "# mine\n"


def test_what_was_taken_back_returns_only_if_that_patch_is_applied_again(client, file):
    first = client.ask("fake", edit("b = 1", "b = 2"), isolate=True)
    for _ in range(2):
        assert first.apply() == ["f.py"]
        file.write_text(TWINS)
    with pytest.warns(UserWarning, match="took back from f.py stays out"):
        first.session.ask(edit("f = 1", "f = 2")).apply()
    assert file.read_text() == TWINS.replace("f = 1", "f = 2", 1)


def test_after_trying_a_patch_and_a_follow_up_all_of_it_is_within_reach(client, file):
    first = client.ask("fake", edit("b = 1", "b = 2"), isolate=True)
    first.apply()
    file.write_text(TWINS)
    second = first.session.ask("open('notes', 'w').close(); say('done')")
    with pytest.warns(UserWarning, match="apply again"):
        assert second.apply() == ["notes"]
    file.write_text(f"{TWINS}# mine\n")
    assert second.apply() == ["f.py"]
    assert file.read_text() == TWINS.replace("b = 1", "b = 2", 1) + "# mine\n"


def test_the_users_edit_follows_a_rename(file, ask):
    reply = ask("os.rename('f.py', 'g.py'); say('done')")
    file.write_text(TWINS + "# mine\n")
    assert reply.apply() == ["f.py", "g.py"]
    assert file.with_name("g.py").read_text() == TWINS + "# mine\n"


@pytest.mark.parametrize(
    ("agent", "user", "cause"),
    [
        ("rm f.py", "echo >> f.py", "you changed it, and the agent deleted it"),
        ("echo >> f.py", "rm f.py", "you deleted it, and the agent changed it"),
        ("mv f.py g.py", "rm f.py", "you deleted it, and the agent renamed it"),
        ("echo a > g", "echo b > g", "both created it"),
        ("printf 'a\\0' >> f.py", "sed -i 1d f.py", "binary file"),
        ("ln -sf a f.py", "echo >> f.py", "this link"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_written(file, source, agent, user, cause):
    copy, base = source().copy(), Base()
    sh(f"{agent}; echo other > other", copy.root)
    sh(user)
    before = state(file.parent)
    with pytest.raises(acp.AcpError, match=cause):
        base.apply(copy.changes(base), file.parent)
    assert state(file.parent) == before


def test_a_replayed_task_finds_its_base_in_the_commit(client, file):
    sh("git init -q; git add .; git commit -qm one; echo '# later' >> f.py; git commit -qam two")
    tasks = pd.DataFrame({"prompt": [edit("d = 1", "d = 2")]})
    for mode in ("auto", "replay"):
        with client.recording("../answers.jsonl", mode=mode):
            [reply] = client.batch(tasks.assign(ref="HEAD~"), "fake").replies
    assert (reply.replayed, reply.apply()) == (True, ["f.py"])
    assert file.read_text() == TWINS.replace("d = 1", "d = 2", 1) + "# later\n"


@pytest.mark.parametrize("seed", range(12))
def test_rounds_of_edits_by_both_agree_with_a_model(folder, source, seed):
    """The file is cells with equal bodies. The model merges them cell by cell."""
    pick, cells = random.Random(seed), 5

    def text(values):
        return "".join(
            f"def f{n}():\n{BODY}" + f"    x = {value}\n" * (value % 3) + f"    return {value}\n\n"
            for n, value in enumerate(values)
        )

    def edited(values):
        return [pick.randrange(4) if pick.random() < 0.25 else value for value in values]

    applied = users = agents = [0] * cells
    (file := folder / "f.py").write_text(text(users))
    copy, base = source().copy(), Base()
    for _ in range(6):
        users, agents = edited(users), edited(agents)
        if users == [0] * cells and agents == applied:  # That patch would be wanted again.
            continue
        file.write_text(text(users))
        (copy.root / "f.py").write_text(text(agents))
        sides = list(zip(users, applied, agents, strict=True))
        if any(len(set(side)) == 3 for side in sides):
            with pytest.raises(acp.AcpError, match="conflict"):
                base.apply(copy.changes(base), folder)
            assert file.read_text() == text(users)
            users = applied
        else:
            base.apply(copy.changes(base), folder)
            users, applied = [mine if new == old else new for mine, old, new in sides], agents
            assert file.read_text() == text(users)
