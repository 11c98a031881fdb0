"""No secret is saved or sent on, and nothing else is touched."""

import json
import os
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_magic.core.places import state_folder
from acp_magic.recordings import paths
from acp_magic.recordings.privacy import Privacy
from acp_magic.recordings.redaction import Redactor, Stream
from acp_magic.recordings.secrets import in_output, in_variables
from tests.recordings.corpus import BY_SHAPE, HARMLESS, SECRET_VARIABLES, SETTINGS, made_up
from tests.support.helpers import LOAD
from tests.support.projects import does
from tests.workspaces.test_copies import write

pytestmark = pytest.mark.usefixtures("fake")
KNOWING_ALL = Redactor(in_variables((SECRET_VARIABLES | SETTINGS).items(), ()))


def streamed(text, size):
    stream = Stream(KNOWING_ALL)
    pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    return "".join([*pieces, stream.feed("", last=True)])


@pytest.mark.parametrize(("text", "secrets"), BY_SHAPE.values(), ids=BY_SHAPE)
def test_a_well_known_shape_goes_however_it_is_split(text, secrets):
    text = f"Before {text} \nafter"
    chunks = [text[at : at + 7] for at in range(0, len(text), 7)]
    whole = Redactor().text(text)
    assert "".join(Redactor().pieces(chunks)) == whole == Redactor().text(whole)
    for form in (whole, streamed(text, 1), streamed(text, 7)):
        assert (form[:7], form[-5:]) == ("Before ", "after")
        assert not [secret for secret in secrets if secret[-12:] in form]


@pytest.mark.parametrize(("name", "value"), SECRET_VARIABLES.items())
def test_a_secret_variable_goes_wherever_it_is(name, value):
    for form in (value, json.dumps(value)[1:-1]):
        assert KNOWING_ALL.text(f"It is {form}.") == f"It is [redacted:{name}]."
        assert streamed(f"It is {form}.", 3) == f"It is [redacted:{name}]."


@pytest.mark.parametrize("text", [*HARMLESS, *(f"{k}={v} {v}" for k, v in SETTINGS.items())])
def test_all_else_stays(text):
    assert KNOWING_ALL.text(text) == streamed(text, 5) == text


def test_a_plain_word_goes_only_beside_its_name():
    redactor = Redactor(in_variables([("POSTGRES_PASSWORD", "postgres")], ()))
    for text in ("POSTGRES_PASSWORD=<>", "'POSTGRES_PASSWORD': '<>'", "`POSTGRES_PASSWORD` is <>."):
        told = redactor.text("Use postgres. " + text.replace("<>", "postgres"))
        assert told == "Use postgres. " + text.replace("<>", "[redacted:POSTGRES_PASSWORD]")


def test_code_that_a_tool_prints_teaches_no_secret():
    code = "private_key: Ed25519PrivateKey,\napi_key=settings.api_key_2\nTOKEN=$A"
    assert not list(in_output(code))


ENV_FILE = "# OLD_TOKEN=old-token-1\nexport DB_PASSWORD='new pass#2' # ours\nSORT_KEY=order_date\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", [".env", ".env.local", "prod.env", "../.env"])
def test_an_env_file_as_people_save_it(folder, name, encoding):
    unnamed = "7" + made_up(31)
    (folder / name).write_text(f"{ENV_FILE}BILLING={unnamed}", encoding, newline="\r\n")
    (folder / ".env.example").write_text("API_KEY=an-example-1")
    os.mkfifo(folder / ".env.pipe")
    told = Privacy(str(folder), []).redactor.text(f"old-token-1 new pass#2 {unnamed} order_date")
    assert told == "[redacted:OLD_TOKEN] [redacted:DB_PASSWORD] [redacted:BILLING] order_date"
    assert Privacy(str(folder), []).redactor.text("an-example-1") == "an-example-1"


def test_nothing_that_is_saved_holds_what_the_agent_came_across(kernel, folder):
    token, unseen = "ghp_" + made_up(36), "9" + made_up(39)
    (folder / "api").mkdir()
    (folder / "api/.env").write_text("DB_PASSWORD=blue-giraffe\n")
    (folder / "credentials").write_text(f"aws_secret_access_key = {unseen}\n{token}\n")
    script = """
out = subprocess.getoutput(command := "cat api/.env credentials; echo $MY_TOKEN")
tool("t", kind="execute", status="completed", rawInput={"command": command}, rawOutput=out)
think(out); plan_step = {"content": out, "status": "completed"}; update("plan", entries=[plan_step])
for word in out.replace("=", " ").split(): say(word[:9]); say(word[9:] + " ")
say("\\n```python\\nkey = '" + out.split()[-2] + "'\\n```")
"""
    kernel.run(LOAD.replace('"fake"', '"other"'))
    kernel.run("%env MY_TOKEN=in-the-environment-1")
    cells = [
        f"%%acp fake --new --out plain\n{script}",
        "plain",
        f"%%acp fake,other --out race\n{script}",
        "race.diff('fake', 'other')",
        "%acp_record answers.jsonl",
        f"%%acp fake --new --check 'cat credentials'\n{script}",
        f"batch = acp.batch([{script!r}], 'fake'); _ = batch.export('batch.md')",
        "print(batch.metrics.to_csv(), acp.metrics(tools=True).to_csv(), [plain], batch.replies)",
        "print(acp.load().replies[0].text, [reply.text for reply in acp.history()])",
        "%acp_export all.html",
    ]
    runs = [kernel.run(cell) for cell in cells]
    assert not [run.error for run in runs if run.error]
    files = [folder / name for name in ("answers.jsonl", "batch.md", "all.html")]
    files += Path(state_folder()).rglob("*.jsonl")
    saved = str([(run.outputs, run.text) for run in runs]) + "".join(f.read_text() for f in files)
    for secret in ("blue-giraffe", unseen, token, "in-the-environment-1"):
        assert secret in kernel.value("plain.text")
        assert secret not in saved


def test_a_live_card_is_redacted_and_a_question_is_whole(kernel):
    token, asked = ("ghp_" + made_up(36) for _ in "ab")
    script = f"say('{token} seen'); tool('a', title='{token}'); run('echo {asked}')"
    run = kernel.start(f"%%acp fake\n{script}", live=True)
    run.draw_widgets()
    run.click("Deny")
    sent = json.dumps(run.finish().of_type("comm_open", "comm_msg"))
    assert ("seen" in sent, token in sent, asked in sent) == (True, False, True)
    assert asked not in str(run.outputs)


def test_a_secret_stays_out_after_its_variable_is_gone(client, folder, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("OTHER_TOKEN", "never-said-1")
    reply = client.ask("fake", "say(os.environ['MY_TOKEN'])")
    monkeypatch.delenv("MY_TOKEN")
    packed = pickle.dumps(reply)
    assert b"never-said-1" not in packed
    for one in (reply, pickle.loads(packed)):
        assert "hunter2" not in one.export("a.md").read_text()


def test_a_result_with_no_secret_is_the_same_live_and_replayed(client, folder, monkeypatch):
    for name, value in (SETTINGS | {"POSTGRES_PASSWORD": "postgres"}).items():
        monkeypatch.setenv(name, value)
    text = "\n".join([*HARMLESS, *SETTINGS.values(), "postgres ⟦~⟧ ⟦ ~ ."])
    code = f"open('{Path.home()}/a.csv'); open('{folder}/b.csv')\n{text}"
    replies = []
    for _ in range(2):
        with client.recording("answers.jsonl"):
            replies.append(client.ask("fake", does("cat new.py", **{"new.py": code}), isolate=True))
    live, again = replies
    assert (again.replayed, again.text, again.changes) == (True, live.text, live.changes)
    assert again.tool_calls[0].output == again.outcome["text"] == code
    assert str(Path.home()) not in (folder / "answers.jsonl").read_text()
    again.apply()
    assert (folder / "new.py").read_text() == code


@given(st.lists(st.sampled_from(["/w/p", "/w/p2", "/", "⟦", "⟧", ".", "~", "a", " "])).map("".join))
def test_placeholders_give_back_the_text(text):
    assert paths.expanded(paths.with_placeholders(text, {"/w/p": "."}), "/w/p") == text


def test_prompts_that_differ_only_in_a_token_are_apart(client):
    prompts = [f"say(os.urandom(4).hex()) # ghp_{made_up(36)}" for _ in "ab"]
    with client.recording("answers.jsonl"):
        live = [client.ask("fake", prompt).text for prompt in prompts]
    with client.recording("answers.jsonl", "replay"):
        assert [client.ask("fake", prompt).text for prompt in prompts[::-1]] == live[::-1]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("cd api && cat .env", {}),
        ("echo 'DB_PASSWORD=blue-giraffe' | tee api/.env.new; rm api/.env", {"isolate": True}),
        (None, {"check": "cat api/.env"}),
        (None, {"attach": ["api/.env"]}),
        ("grep -h PASS compose.yml; grep -h pass a.toml; rm api/.env", {}),
    ],
)
def test_however_it_came_across_one_and_whoever_is_told_next(client, folder, command, options):
    files = {"compose.yml": "DB_PASSWORD: Winter2024!\n", "a.toml": 'db_password = "Summer-24"\n'}
    write(folder, {"api/.env": "DB_PASSWORD=blue-giraffe\n", **files})
    secrets = ["Winter2024!", "Summer-24"] if "compose" in (command or "") else ["blue-giraffe"]
    script = f"{does(command) if command else ''}say({' '.join(secrets)[::-1]!r}[::-1])"
    with client.recording("answers.jsonl"):
        first = client.ask("fake", script, **options)
        second = client.ask("fake", f"say({first.text!r})")
    saved = f"{first._repr_mimebundle_()}{second._repr_mimebundle_()}"
    saved += (folder / "answers.jsonl").read_text()
    assert [secret for secret in secrets if secret in saved or secret not in second.text] == []


def test_a_secret_beside_an_edit_does_not_spoil_the_patch(ask, folder):
    write(folder, {"db.py": "URL = 'postgresql://app:Xy77zzq@db'\nSIZE = 1\n"})
    ask(does("sed -i s/1$/2/ db.py"), isolate=True)
    again = ask(does("sed -i s/1$/2/ db.py"), isolate=True, check="grep -q 'SIZE = 2' db.py")
    assert (again.replayed, again.passed, again.apply()) == (True, True, ["db.py"])
    assert (folder / "db.py").read_text() == "URL = 'postgresql://app:Xy77zzq@db'\nSIZE = 2\n"
    assert "Xy77zzq" not in (folder / "answers.jsonl").read_text()


def test_a_short_folder_name_may_be_something_else():
    text = "/tmp/no-such-item and /tmp"
    assert paths.with_placeholders(text, {"/tmp": "."}, if_real=True) == "/tmp/no-such-item and ⟦.⟧"
