"""What holds whatever an agent says, however it is cut up, and in whatever order things happen."""

import json
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import acp_magic as acp
from acp_magic.core import events as ev
from acp_magic.core.text import well_formed
from acp_magic.recordings.privacy import Privacy
from acp_magic.render import html
from acp_magic.render.bundle import bundle
from acp_magic.render.pages import Pages
from acp_magic.turns.pending import Choice, PendingPermission
from tests.render.test_rendering import Inspector, hostile_text
from tests.replies.test_export import Page
from tests.support import misshapen
from tests.support.routes import FRAMED, TRANSPORTS
from tests.support.stage import Stage

each_transport = pytest.mark.parametrize("transport", TRANSPORTS)
each_protocol = pytest.mark.parametrize("transport", FRAMED)

AWKWARD = [
    *("a", " ", "\n", "\n\n", "\r\n", "\r", "\b", "日本", "😀", "\u2028", "{", '"', "\\", "> "),
    *("\x1b[1m", "\x1b[K", "\x1b[2D", "\x1b]0;{title}\x07", "\x1b[?2004h", "\x1b[?2004l", "ready%"),
]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)


def examples(count):
    return settings(max_examples=count, suppress_health_check=[HealthCheck.too_slow])


def doings(text):
    kinds = st.sampled_from(
        ["chunk", "chunk", "thought", "plan", "call", "edit", "asking", "noise"]
    )
    return st.lists(st.tuples(kinds, text), max_size=8)


def printed(agent, kind, text, tool_id="t"):
    """Where a dialect has no such thing, it is said instead."""
    if kind == "noise" and hasattr(agent, "thought"):
        return text.encode(errors="replace").decode() + "\n"
    if not hasattr(agent, kind):
        return agent.chunk(text)
    if kind in ("chunk", "thought", "plan"):
        return getattr(agent, kind)(text)
    if kind == "asking":
        return agent.asking(text, tool_id, tool_id)
    began = agent.edit(text, text, tool_id) if kind == "edit" else agent.call(text, tool_id)
    return began + agent.outcome(tool_id, text)


def whole_turn(agent, done):
    parts = [printed(agent, kind, text, str(n)) for n, (kind, text) in enumerate(done)]
    return "".join(parts) + agent.ending()


def substance(reply):
    turn = reply.turn
    blocks = [vars(b) if hasattr(b, "title") else b.text for b in turn.blocks]
    return reply.status, reply.text, blocks, reply.plan, turn.model, turn.usage


def unescaped(stream):
    """As agents in JavaScript write it, so that there are characters to cut in two."""
    for text in ("日本", "😀", "\u2028"):
        stream = stream.replace(json.dumps(text)[1:-1], text)
    return stream


@each_transport
@examples(40)
@given(doings(awkward_text), st.sets(st.floats(0, 1)) | st.none(), st.booleans())
def test_any_way_of_cutting_the_stream_gives_the_same_reply(transport, done, cuts, damaged):
    def reply_to(cut):
        with Stage(transport) as stage:
            data = unescaped(whole_turn(stage.begin().agent, done)).encode()
            data = data.replace("本".encode(), b"\xe6\x9c") if damaged else data
            for start, end in pairwise([0, *sorted(cut(len(data))), len(data)]):
                stage.print(data[start:end])
                stage.step()
            return substance(stage.finish())

    cut = range if cuts is None else lambda size: {int(share * size) for share in cuts}
    assert reply_to(cut) == reply_to(lambda _: ())


MOVES = {
    "step": Stage.step,
    "listen": Stage.listen,
    "begin": Stage.begin,
    "speak": lambda stage: stage.agent.say("a\n"),
    "call": lambda stage: stage.print(printed(stage.agent, "call", "ls")),
    "ask": lambda stage: stage.print(printed(stage.agent, "asking", "ls", str(len(stage.events)))),
    "allow": lambda stage: stage.answer(Choice.SESSION),
    "end": lambda stage: stage.agent.end(),
    "fail": lambda stage: stage.transport in FRAMED and stage.agent.fail("No"),
    "exit": lambda stage: stage.puppet and stage.puppet.exit(3),
    "cancel": lambda stage: stage.session.cancel(),
    "kill": lambda stage: stage.session.kill(),
    "abandon": lambda stage: stage.task.abandon(),
    "pause": lambda stage: stage.clock.advance(3),
    "hang": lambda stage: stage.clock.advance(10_000),
}
ENDINGS = {"end", "fail", "exit", "kill", "abandon", "pause", "hang", "cancel"}


@each_transport
@examples(150)
@given(st.booleans(), st.lists(st.sampled_from([*MOVES, "step", "step"]), max_size=12))
def test_any_order_of_events_cancel_and_exit_ends_a_turn_once(transport, begun, moves):
    with Stage(transport) as stage:
        for move in ["begin"] * begun + moves:
            MOVES[move](stage)
        reply = stage.finish()
        status = reply.status
        assert stage.run.done
        for move in moves:
            MOVES[move](stage)
    assert [event.status for event in reply.events if isinstance(event, ev.Ended)] == [status]
    told = [event for event in stage.events if isinstance(event, ev.Ended)]
    assert len(told) == 1 or (not told and "abandon" in moves)
    assert (reply.status, stage.session.replies, stage.session.busy) == (status, [reply], False)
    assert stage.run.waiting is None
    if next((move for move in moves if move in ENDINGS), None) == "cancel":
        assert status == "cancelled"


@each_transport
@examples(25)
@given(doings(awkward_text | st.text(st.characters(), max_size=5)))
def test_a_replay_gives_what_the_turn_gave(transport, done):
    if transport not in FRAMED:
        done = [(kind, well_formed(text)) for kind, text in done]
    with tempfile.TemporaryDirectory() as folder:
        client = acp.Client()
        recording = partial(client.recording, Path(folder, "answers.jsonl"))
        with recording(), Stage(transport, client=client, allow_all=True) as stage:
            stage.begin().print(whole_turn(stage.agent, [*done, ("chunk", "\nThe end.")]))
            live = stage.finish()
        with recording("replay"), Stage(transport, client=client, allow_all=True) as stage:
            again = stage.finish()
    assert (again.replayed, stage.puppet) == (True, None)
    assert again._repr_mimebundle_() == live._repr_mimebundle_()
    assert (again.status, again.text, again.plan) == (live.status, live.text, live.plan)
    bodies = (bundle(reply.turn)["text/plain"].rpartition("fake · ")[0] for reply in (live, again))
    assert len(set(bodies)) == 1


@each_transport
@examples(25)
@given(doings(hostile_text), hostile_text, hostile_text)
def test_nothing_that_an_agent_sends_is_active_in_any_view(transport, done, model, error):
    with Stage(transport) as stage, tempfile.TemporaryDirectory() as folder:
        stage.agent.model = model
        if transport == "acp":
            stage.agent.SESSION["models"] = {"availableModels": [], "currentModelId": model}
        turn, pages = stage.begin().run.turn, []
        live = Pages(turn, Privacy(".", []))
        for number, (kind, text) in enumerate(done):
            stage.print(printed(stage.agent, kind, text, str(number)))
            stage.step()
            pages += [html.header(turn, "working"), html.plan(turn.plan), *live.render()]
            if isinstance(question := stage.run.waiting, PendingPermission):
                pages.append(html.question(question.call, list(map(str, question.grants)), turn))
                stage.answer(Choice.SESSION)
        stage.agent.fail(error) if transport in FRAMED else stage.puppet.exit(1)
        reply = stage.finish()
        assert reply.error
        forms = reply._repr_mimebundle_()
        Path(folder, "card.md").write_text(forms["text/markdown"])
        files = [
            Path(folder, "card.md"),
            *(reply.export(f"{folder}/a.{e}") for e in ("md", "html")),
        ]
        exports = list(map(Page, files))
    assert [
        found for page in (*pages, forms["text/html"]) for found in Inspector(page).active
    ] == []
    assert "\x1b" not in "".join([*pages, *forms.values(), *(page.source for page in exports)])
    assert [len(page.all("style")) for page in exports] == [0, 0, 1]
    for tag, attributes in (element for page in exports for element in page.elements):
        assert tag not in ("script", "img")
        assert attributes.get("href", "#").startswith(("#", "http"))
        assert not [name for name in attributes if name.startswith("on") or name == "src"]


@each_protocol
@pytest.mark.parametrize("wrong", misshapen.WRONG, ids=repr)
def test_a_wrong_value_anywhere_in_any_frame_costs_at_most_that_frame(transport, wrong):
    def everywhere(frames):
        return [misshapen.replaced(f, path, wrong) for f in frames for path in misshapen.places(f)]

    reply = misshapen.play(transport, lambda frames, _: everywhere(frames))
    assert (reply.status, reply.text[-11:]) == ("ok", "Still here.")
    with Stage(transport) as stage:
        count = len(everywhere(misshapen.frames(transport, stage.begin().agent)[1]))
    for number in range(count):
        assert misshapen.play(transport, lambda _, ends, n=number: [everywhere(ends)[n]]).status
