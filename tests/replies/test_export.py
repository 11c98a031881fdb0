"""Transcripts, comparisons and batches as files for other people."""

import pickle
import re
import resource
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import acp_magic as acp
from acp_magic.core.errors import BadInput
from acp_magic.replies.reply import export_replies
from tests.support.helpers import SCRIPTED

SECRET = "sk-0123456789abcdef"
HOSTILE = (
    "<script>alert(1)</script> <img src=x onerror=alert(1)> ![i](http://localhost/i.png) "
    "[go](javascript:alert(1)) </div></pre><style>*{}</style> | ``` "
    r"$\text{<script>alert(1)</script>}$ $\color{x}{y}$ $\href{javascript:alert(1)}{z}$"
)
EDIT = "open('a.txt', 'w').write('new\\n' if 'OTHER' in os.environ else 'bad\\n'); say('Edited')"
CHECK = "echo looked-at-$(cat a.txt); grep -q new a.txt"
both_forms = pytest.mark.parametrize("name", ["out.html", "out.md"])


class Page(HTMLParser):
    """An export as a browser gets it. Markdown goes through a renderer that trusts it."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text, self.source = [], "", path.read_text()
        renderer = MarkdownIt("commonmark").enable("table")
        renderer.validateLink = lambda url: True
        self.feed(renderer.render(self.source) if path.suffix == ".md" else self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


@pytest.fixture(autouse=True)
def agents(client, fake):
    fake(version_command=["/bin/echo", "4.5.6"])
    client.register_agent(acp.Agent("other", SCRIPTED, env={"OTHER": "1"}))


@pytest.fixture
def repository(folder):
    (folder / "a.txt").write_text("old\n")
    subprocess.run(["git", "init", "-q"], check=True)


@both_forms
def test_a_transcript_has_each_prompt_and_answer_in_order(name, session):
    session.ask("say('fir' + 'st')")
    session.ask("say('ha' + 'lf'); os._exit(3)", no_raise_error=True)
    text = Page(export_replies(session.replies, name)).text
    wanted = ["(4.5.6)", "say('fir' + 'st')", "first", "os._exit(3)", "half", "AgentExited"]
    places = [text.index(part) for part in wanted]
    assert places == sorted(places)


def test_a_page_needs_nothing_else(session):
    answer = "$\\frac{a<b}{2}$ costs $5 and $10, $\\frac{$\n\n```python\ndef f(): ...\n```"
    page = Page(export_replies([session.ask(f"say({answer!r})")], "out.html"))
    [policy] = [m for m in page.all("meta") if m.get("http-equiv") == "Content-Security-Policy"]
    assert policy["content"].startswith("default-src 'none';")
    assert "script" not in policy["content"]
    assert len(page.all("mfrac")) == 1
    assert "a<b2 costs $5 and $10, \\frac{" in page.text
    assert {"class": "k"} in page.all("span")
    assert page.source.count(".highlight .k {") == 2


@both_forms
def test_nothing_from_the_agent_or_the_user_is_active(client, name):
    prompt = f"say({HOSTILE!r}); tool(title={HOSTILE!r}); think({HOSTILE!r})"
    exports = [
        lambda: export_replies([client.ask("fake", prompt)], name),
        lambda: client.compare(["fake", "other"], prompt).export(name),
        lambda: client.batch({HOSTILE: prompt}, "fake").export(name),
    ]
    for export in exports:
        page = Page(export())
        assert "<script>alert(1)</script>" in page.text
        assert not page.all("script") + page.all("img")
        assert len(page.all("style")) == name.endswith(".html")
        for _, attributes in page.elements:
            assert attributes.get("href", "#").startswith(("#", "http"))
            assert not [a for a in attributes if a.startswith("on") or a in ("src", "mathcolor")]


@both_forms
def test_no_secret_or_private_path_is_written(client, name, folder, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", SECRET)
    head, tail = SECRET[:6], SECRET[6:]
    prompt = (
        f"key = {SECRET!r}; say(key[:6], key[6:], ' in {folder}/a and {Path.home()}/b ')\n"
        "tool(title=key); say(key[:6] + '\\x1b[31m' + key[6:]); sys.stderr.write(key + '\\n')\n"
        "'OTHER' in os.environ and os._exit(1)"
    )
    exports = [
        lambda: export_replies([client.ask("other", prompt, no_raise_error=True)], name),
        lambda: client.compare(["fake", "other"], prompt).export(name),
        lambda: client.batch({f"{SECRET} {folder}": prompt}, ["fake", "other"]).export(name),
    ]
    for export in exports:
        page = Page(export())
        assert "[redacted:MY_API_KEY] in ./a and ~/b" in page.text
        for private in (head, tail, str(folder), str(Path.home())):
            assert private not in page.source + page.text


def test_one_agents_secret_is_kept_out_of_anothers_turn(client):
    client.register_agent(acp.Agent("other", SCRIPTED, env={"OTHER_KEY": SECRET}))
    race = client.compare(["fake", "other"], f"say({SECRET!r})")
    assert race.export("out.md").read_text().count("[redacted:OTHER_KEY]") == 3


@both_forms
def test_a_comparison_has_versions_checks_and_diffs(client, name, repository):
    race = client.compare(["fake", "other"], EDIT, isolate=True, check=CHECK)
    text = Page(race.export(name)).text
    for part in ("4.5.6", "Check failed", "Check passed", "looked-at-bad", "-old\n+new"):
        assert part in text


@both_forms
def test_a_batch_is_reported_by_task_and_agent(client, name, repository):
    tasks = {"edit": EDIT, "crash": "os._exit(1)"}
    batch = client.batch(tasks, ["fake", "other"], repeats=2, check=CHECK)
    text = Page(batch.export(name)).text
    for part in ("8 runs", batch.summary().attrs["verdict"], "4.5.6", "looked-at-bad", "+new"):
        assert part in text
    marks = "".join(mark for mark in text[text.index("A mark per run") :] if mark in "✓✕!")
    assert marks[3:11] == "✕✕✓✓!!!!"


def test_each_mark_links_to_its_run(client):
    batch = client.batch(["say('a')", "say('b')"], ["fake", "other"], repeats=2)
    page = Page(batch.export("out.html"))
    links = [a["href"][1:] for a in page.all("a") if "mark" in a.get("class", "")]
    assert len(set(links)) == 8
    assert links == [div["id"] for div in page.all("div") if "id" in div]


def test_a_replayed_turn_does_not_claim_the_installed_version(client):
    with client.recording("answers.jsonl"):
        client.ask("fake", "say('hi')")
    client.register_agent(acp.Agent("fake", SCRIPTED, version_command=["echo", "7.8.9"]))
    with client.recording("answers.jsonl"):
        reply = client.ask("fake", "say('hi')")
    text = export_replies([reply], "out.md").read_text()
    assert "(4.5.6, recorded)" in text
    assert "7.8.9" not in text


@pytest.mark.parametrize("path", ["out.pdf", "out", "", None])
def test_another_suffix_is_refused(path, session, folder):
    with pytest.raises(BadInput, match=r"must end in \.html or \.md"):
        export_replies([session.ask("say('hi')")], path)
    assert not list(folder.iterdir())


def test_nothing_to_export_is_refused():
    with pytest.raises(BadInput, match="nothing to export"):
        export_replies([], "out.md")


def test_a_failed_write_keeps_the_old_file(session, folder):
    reply = session.ask("say('hi')")
    old = folder / "out.html"
    old.write_text("precious")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(BadInput, match="File too large"):
            export_replies([reply], old)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert old.read_text() == "precious"
    assert list(folder.iterdir()) == [old]


def test_a_file_that_is_replaced_keeps_its_links_and_its_mode(session, folder):
    real, link = folder / "real.md", folder / "link.md"
    real.touch(0o600)
    link.symlink_to(real)
    export_replies([session.ask("say('hi')")], link)
    assert "# Transcript" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


@both_forms
def test_attachments_are_there_without_secrets_or_left_out(client, name, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)
    Path("notes.txt").write_text(f"what-was-attached {SECRET} {HOSTILE}")
    options = {"attach": ["notes.txt"]}
    for result in (
        client.ask("fake", "say('a')", **options),
        client.compare("fake,other", "say('a')", **options),
        client.batch(["say('a')"], "fake", **options),
    ):
        page = Page(result.export(name))
        assert "what-was-attached [redacted" in page.text
        assert (SECRET in page.source, page.all("script"), page.all("img")) == (False, [], [])
        assert "notes.txt" not in result.export(name, attachments=False).read_text()


@both_forms
def test_an_attached_figure_is_in_the_file(client, fake, name):
    fake("HELLO['agentCapabilities'] = {'promptCapabilities': {'image': True}}")
    reply = client.ask("fake", "say('a')", attach={"chart": Figure()})
    [image] = Page(reply.export(name)).all("img")
    assert image["src"].startswith("data:image/png;base64,iVBOR")


@both_forms
def test_a_follow_up_has_its_earlier_turns(client, name):
    race = client.compare("fake,other", "say('fir' + 'st')")
    race["other"].session.ask("say('as' + 'ide'); os._exit(3)", no_raise_error=True)
    later = race.ask("say('la' + 'st')")
    assert re.findall("first|aside|last", Page(later.export(name)).text) == [
        *("first", "first", "aside", "last", "last")
    ]
    assert re.findall("first|aside|last", Page(later["fake"].export(name)).text) == [
        "first",
        "last",
    ]
    assert re.findall("first|aside|last", Page(race["fake"].export(name)).text) == ["first"]


@both_forms
def test_a_batch_has_the_tasks_own_columns(client, name):
    tasks = pd.DataFrame({"prompt": ["say('a')"] * 2, "area": ["<b>joins", None], "owner": [3, 4]})
    text = Page(client.batch(tasks, "fake").export(name)).text
    assert re.findall(r"(area|owner)(?:: )?(<b>joins|\d|None|nan)", text) == [
        *(("area", "<b>joins"), ("owner", "3"), ("owner", "4"))
    ]


def test_the_magic_takes_a_background_result_and_refuses_a_name_of_two_things(kernel, folder):
    kernel.run("%%acp fake --bg --out later\nwait_for('go'); say('la' + 'te')")
    assert "still running" in kernel.run("%acp_export a.md later").error
    (folder / "go").touch()
    assert not kernel.run("later.result()\n%acp_export a.md later").error
    assert "late\n" in (folder / "a.md").read_text()
    kernel.run("%acp fake --session later say('other')")
    error = kernel.run("%acp_export b.md later").error
    assert all(way in error for way in ("later.result().export('b.md')", "fake-2"))
    assert not (folder / "b.md").exists()


def test_a_folder_that_is_spelt_as_in_a_url_is_not_written(client, folder):
    (folder / "my data").mkdir()
    script = "import pathlib; say(f'[n]({pathlib.Path(\"n.md\").absolute().as_uri()})')"
    page = Page(client.ask("fake", script, cwd="my data").export("out.html"))
    assert (page.all("a")[0]["href"], str(folder) in page.source) == ("n.md", False)


def test_an_unpickled_follow_up_says_what_it_lacks(session):
    first, second = (pickle.loads(pickle.dumps(session.ask("say('a')"))) for _ in range(2))
    assert ["not saved" in Page(r.export("a.md")).text for r in (first, second)] == [False, True]
