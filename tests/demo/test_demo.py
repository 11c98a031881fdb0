import pytest


@pytest.fixture(autouse=True)
def files(folder):
    (folder / "json.py").write_text('def shadow():\n    """Not the real one."""\n')
    (folder / "sales.csv").write_text("region,units\nnorth,3\nsouth,\nnorth,5\n")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("What is the meaning of life?", "not a language model"),
        ("Which files are here?", "2 files:\n\n- `json.py`\n- `sales.csv`"),
        ("search for North.", "`North` is on 2 lines in 1 file"),
        ("Please summarize sales.csv.", "| `units` | 3 to 5, mean 4 | 1 |"),
        ("summarise `json.py`", "| `shadow` | Not the real one. |"),
        ("summarise gone.txt", "no file `gone.txt`"),
        ("summarise ../wire.jsonl", "outside my folder"),
    ],
)
def test_jobs(client, prompt, expected):
    assert expected in client.ask("demo", prompt).text


def test_the_two_models_differ_and_are_deterministic(client):
    brief, again, thorough = (
        client.ask(f"demo:{model}", "summarise sales.csv")
        for model in ("brief", "brief", "thorough")
    )
    assert brief.text == again.text == "`sales.csv` is a table of **3 rows** and 2 columns."
    assert thorough.text.startswith(brief.text + "\n\n|")
    assert brief.metrics["input_tokens"] is None


def test_it_writes_only_when_allowed(client, folder):
    assert "did not write" in client.ask("demo", "write notes.md: hello").text
    assert not (folder / "notes.md").exists()
    client.ask("demo", "write notes.md: hello\nworld", allow_all=True)
    assert (folder / "notes.md").read_text() == "hello\nworld\n"


def test_it_recalls_earlier_turns_even_in_a_new_process(client):
    session = client.ask("demo", "list the files").session
    session.close()
    assert session.ask("What did I ask before?").text == "You asked:\n\n1. `list the files`"
