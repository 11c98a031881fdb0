"""The magics in a real kernel, run unattended."""

import json
from html import unescape

from tests.support.helpers import SCRIPTED

ECHO = "say(heard)"


def test_a_cell_gives_one_static_output_and_no_widget(kernel):
    run = kernel.run("%%acp fake --out r\nsay('**bold**'); time.sleep(0.4)")
    [output] = run.outputs
    assert set(output) == {"text/html", "text/markdown", "text/plain"}
    assert "<strong>bold</strong>" in output["text/html"]
    assert run.of_type("comm_open") == []
    assert kernel.run("r").outputs == [output]
    assert kernel.value("len(acp.metrics())") == 1


def test_prompts_arrive_as_typed(kernel):
    kernel.run("x = 'interpolated'")
    body = f'{ECHO}; """\n>>> f"{{x}}" $x\n... !ls\nIn [1]: 2\n  """ # why?'
    kernel.run(f"%%acp fake --out r\n{body}")
    assert kernel.value("r.text") == body
    line = f"{ECHO} # what's {{x}} $x (--yolo?"
    kernel.run(f"if True:\n    %acp fake --out r {line}")
    assert kernel.value("r.text") == line
    kernel.run("%%acp demo\n>>> 1 + 1\n2")
    assert kernel.value("acp.metrics().prompt.iloc[-1]") == ">>> 1 + 1\n2"
    kernel.run("text = '''\n%acp fake why?\n'''\nr = %acp fake say('assigned')")
    assert kernel.value("[text, r.text]") == ["\n%acp fake why?\n", "assigned"]


def test_a_comment_may_end_any_line_that_has_no_prompt(kernel, folder):
    for cell in (
        "%acp_agents   # what's installed?",
        "%acp_record '#1.jsonl'  # (for later",
        "%%acp fake --env A=#1 --out r  # don't --yolo\nsay(os.environ['A'])",
        "%acp_metrics --tools # each call\n%acp_kill fake # done",
    ):
        assert not kernel.run(cell).error, cell
    assert kernel.value("[r.text, r.session.killed]") == ["#1", True]
    assert (folder / "#1.jsonl").exists()


def test_cells_continue_the_conversation_of_their_target_and_name(kernel):
    for line in ("", "", "--session b", "--new", "--session fake-2"):
        kernel.run(f"%%acp fake {line} --quiet\nsay('a')")
    assert kernel.run("%%acp --session b --quiet\nsay('a')").outputs == []
    sessions = kernel.value("acp.metrics().session.tolist()")
    assert sessions == ["fake-1", "fake-1", "fake-2", "fake-3", "fake-2", "fake-2"]


def test_rerunning_a_cell_rewinds_the_conversation(kernel):
    for name in "ABC":
        kernel.run(f"%%acp fake\nsay('answer {name}')", cell_id=name)
    card = kernel.run(f"%%acp fake --out r\n{ECHO}", cell_id="B").text
    assert "Replaces this cell's earlier run and 1 later turn." in card
    heard = kernel.value("r.text")
    assert [f"answer {name}" in heard for name in "ABC"] == [True, False, False]
    kernel.run(f"%%acp fake --keep --out r\n{ECHO}", cell_id="B")
    assert kernel.value("r.text") == ECHO


def test_folder_environment_and_arguments(kernel, folder):
    (folder / "sub dir").mkdir()
    kernel.run("%%acp fake --cwd 'sub dir' --env A=1 --arg --x\nsay('a')")
    kernel.run("%acp fake --out r say(json.dumps([os.getcwd(), os.environ['A'], sys.argv[1]]))")
    assert json.loads(kernel.value("r.text")) == [str(folder / "sub dir"), "1", "--x"]


def test_bad_input_gets_a_few_lines(kernel):
    cases = {
        "%%acp cluade\nhi": "Did you mean claude?",
        "%%acp claude\nhi": "npm install -g @anthropic-ai/claude-code",
        "%%acp\nhi": "None of claude, codex, copilot, gemini, qwen is installed",
        "%%acp fake --nwe\nhi": "Did you mean --new?",
        "%%acp fake --cwd nowhere\nhi": "nowhere is not one",
        "%%acp fake --out 1x\nhi": "variable name",
        "%%acp fake why\nhi": "left over on the %%acp line: why",
        "%%acp fake\n \n": "prompt is empty",
        "%acp fake": "prompt is empty",
        "%acp_kill nobody": "no session 'nobody'",
        "%acp_kill": "Say what to end",
        "%acp_agents --refesh": "Did you mean --refresh?",
        "%acp fake say('a')\n%acp_kill fake\n%acp fake --session fake-1 hi": "was killed",
    }
    for cell, message in cases.items():
        error = kernel.run(cell).error
        assert message in error, cell
        assert len(error.splitlines()) <= 4, cell


def test_a_failure_shows_the_partial_answer_and_its_cause_once(kernel):
    crash = "say('half an answer'); os._exit(3)"
    raised = kernel.run(f"%%acp fake --out r\n{crash}")
    assert "exited with code 3" in raised.error
    assert "half an answer" in raised.text
    assert "code 3" not in raised.text
    assert kernel.value("r.status") == "failed"
    returned = kernel.run(f"%%acp fake --no-raise-error\n{crash}")
    assert not returned.error
    assert "exited with code 3" in returned.text


def test_late_text_updates_the_output(kernel, folder):
    kernel.run("%%acp fake\nsay('early'); end(); wait_for('go'); say(' late')")
    (folder / "go").touch()
    message = kernel.client.get_iopub_msg(timeout=20)
    assert message["msg_type"] == "update_display_data"
    assert "early late" in message["content"]["data"]["text/html"]


def test_the_tables(kernel):
    kernel.run("%acp fake say('a'); end(usage={'inputTokens': 5, 'outputTokens': 2})")
    kernel.run("agents = %acp_agents --refresh\nsessions = %acp_sessions\nturns = %acp_metrics")
    assert kernel.value("list(agents.index[:2])") == ["demo", "fake"]
    assert kernel.value("' '.join(agents)") == "name installed version transport path custom hint"
    row = kernel.value("sessions.astype(str).fillna('<NA>').loc['fake-1'].to_dict()")
    assert (row["alive"], row["turns"], row["tokens"], row["cost_usd"]) == (
        "True",
        "1",
        "7",
        "<NA>",
    )
    assert float(row["memory_mb"]) > 1
    assert kernel.run("%acp_kill --all").text == "Ended fake-1.\n"
    assert kernel.value("len(turns)") == kernel.value("len(acp.metrics())") == 1
    assert "Empty DataFrame" in kernel.run("%acp_sessions").text


def test_config(kernel):
    kernel.run(f"%config AcpMagics.agents = [dict(id='mine', command={SCRIPTED})]")
    kernel.run("%config AcpMagics.default_agent = 'mine'\n%config AcpMagics.allow_all = True")
    assert kernel.run("%%acp\nrun('ls')").text.count("allowed") == 2
    assert kernel.value("acp.ask('fake', 'run(\"ls\")').text") == "allowed"
    assert kernel.run("%reload_ext acp_magic\n%config AcpMagics.allow_all").text.endswith("True")
    assert "above 0" in kernel.run("%config AcpMagics.timeout = 0").text
    assert "`command`" in kernel.run("%config AcpMagics.agents = [dict(id='x')]").text


def test_help_lists_the_flags(kernel):
    assert (
        "--stall-timeout SECONDS"
        in kernel.run("print(get_ipython().find_cell_magic('acp').__doc__)").text
    )


def test_export(kernel, folder):
    kernel.run("%acp fake say('from fake')\n%acp fake,demo:brief --out race say('compared')")
    kernel.run(
        "%acp_export all.md\n%acp_export 'one session.md' fake-1\n%acp_export race.html race"
    )
    pages = {path.name: path.read_text() for path in folder.iterdir()}
    assert {name: ("from fake" in page, "compared" in page) for name, page in pages.items()} == {
        "all.md": (True, True),
        "one session.md": (True, False),
        "race.html": (False, True),
    }
    assert "no session or result" in kernel.run("%acp_export x.md nobody").error


def test_telemetry_is_off_until_asked_for_and_skips_replays(kernel):
    kernel.run("%acp fake say('off')")
    assert not kernel.value("'opentelemetry' in __import__('sys').modules")
    kernel.run("""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
spans, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
%config AcpMagics.telemetry = True
%acp_record answers.jsonl
%acp fake --new say('on')
%acp_record answers.jsonl
%acp fake --new say('on')
""")
    assert kernel.value("[span.name for span in spans.get_finished_spans()]") == [
        "invoke_agent fake"
    ]


def test_a_refused_rerun_costs_nothing(kernel):
    for name in "AB":
        kernel.run(f"%%acp demo\nlist the files, {name}", cell_id=name)
    assert "no model" in kernel.run("%%acp demo --model nope\nhi", cell_id="A").error
    assert "2. `list the files, B`" in kernel.run("%acp demo what did I ask?", cell_id="C").text


def test_a_rerun_takes_back_the_cells_earlier_options_and_agent(kernel):
    def model(line, cell_id):
        kernel.run(f"%acp {line} --out r list the files, {cell_id}", cell_id=cell_id)
        return kernel.value("r.metrics['model']")

    assert [model("demo --model brief", "A"), model("demo", "B")] == ["brief", "brief"]
    assert [model("demo", "A"), model("demo", "B")] == ["thorough", "thorough"]
    model("demo:brief", "B")
    recalled = kernel.run("%acp demo what did I ask?", cell_id="C").text
    assert ("files, A" in recalled, "files, B" in recalled) == (True, False)
    for line, isolated in (("demo --isolate", True), ("demo", False)):
        model(line, "A")
        assert kernel.value("r.session.cwd != __import__('os').getcwd()") == isolated


def test_the_small_magics_parse_and_explain_their_flags_as_the_large_one_does(kernel):
    assert "Did you mean --tools?" in kernel.run("%acp_metrics --tool").error
    assert "--mode needs a value" in kernel.run("%acp_record a.jsonl --mode").error
    assert "takes no argument claude" in kernel.run("%acp_sessions claude").error
    assert not kernel.run("%acp_record --mode=record 'a b.jsonl'  # Ask again.").error
    assert kernel.run("%acp_record").text.startswith("Recording to a b.jsonl, in record mode: 0")
    told = kernel.value("get_ipython().find_line_magic('acp_record').__doc__")
    assert "--prune \n        Drop this notebook's turns" in told


def test_show_draws_the_latest_turns_and_a_comparison_or_batch_as_one(kernel):
    assert "nothing to show" in kernel.run("%acp_show").error
    drawn = [
        kernel.run(cell).outputs[0]
        for cell in ("%acp fake say('a')", "%acp fake,demo say('b')", "%acp fake -n 2 say('c')")
    ]
    assert kernel.run("%acp_show").outputs == drawn[-1:]
    assert kernel.run("%acp_show 99").outputs == drawn
    assert all("a number of turns" in kernel.run(f"%acp_show {n}").error for n in ("0", "x", "1 2"))


def test_a_sum_says_that_it_is_partial_and_kill_says_what_had_ended(kernel):
    def totals():
        kernel.run("table = %acp_sessions")
        return kernel.value("table[['tokens', 'partial']].to_numpy().tolist()")

    kernel.run("%acp fake say('a'); raw(spending(10, 5, 0.5))")
    assert totals() == [[15, False]]
    kernel.run("%acp fake say('b')")
    assert totals() == [[15, True]]
    assert kernel.value("acp.metrics().turn.tolist()") == [1, 2]
    assert kernel.run("%acp_kill fake-1 fake").text == "Ended fake-1.\nfake had already ended.\n"


def test_install_hints_are_shown_whole(kernel):
    [output] = kernel.run("agents = %acp_agents\nagents[['name', 'hint']]").outputs
    longest = kernel.value("max(agents.hint.dropna(), key=len)")
    assert len(longest) > 50
    assert longest in output["text/plain"]
    assert longest in unescape(output["text/html"])
