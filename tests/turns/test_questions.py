"""An agent asks the user something."""

import json

import pytest

SCHEMA = {
    "type": "object",
    "required": ["size", "count"],
    "properties": {
        "size": {"type": "string", "oneOf": [{"const": c, "title": c.upper()} for c in "sl"]},
        "count": {"type": "integer", "title": "How many"},
        "extras": {"type": "array", "items": {"type": "string", "enum": ["milk", "sugar"]}},
        "hot": {"type": "boolean", "default": True},
        "note": {"type": "string"},
    },
}
ASK = (
    "response = request('elicitation/create', mode='form', message='Your order?', "
    f"requestedSchema={SCHEMA}); say(json.dumps(response['result']))"
)


@pytest.mark.parametrize(
    ("typed", "content"),
    [
        (
            ["2", "many", "3", "1, sugar", "", ""],
            {"size": "l", "count": 3, "extras": ["milk", "sugar"], "hot": True},
        ),
        (["S", "1", "", "n", "hi"], {"size": "s", "count": 1, "hot": False, "note": "hi"}),
        (["1", ""], None),
    ],
)
def test_a_form_is_typed_field_by_field(session, monkeypatch, typed, content):
    shown = []
    monkeypatch.setattr("builtins.input", lambda text: shown.append(text) or typed.pop(0))
    result = json.loads(session.ask(ASK).text)
    assert result == (
        {"action": "accept", "content": content} if content else {"action": "decline"}
    )
    assert shown[0].startswith("fake asks: Your order?\nsize\n  1. S\n  2. L\n")
    assert not typed


def test_with_nobody_to_answer_it_is_declined_even_under_allow_all(session):
    reply = session.ask(ASK, allow_all=True)
    assert json.loads(reply.text) == {"action": "decline"}
    assert "Declined: Your order?" in reply._repr_mimebundle_()["text/plain"]


def test_in_a_live_cell(kernel):
    run = kernel.start(f"%%acp fake --out r\n{ASK}", live=True)
    run.draw_widgets()
    for typed in ("1", "2", "", "", ""):
        kernel.client.get_stdin_msg(timeout=30)
        kernel.client.input(typed)
    assert len(run.finish().outputs) == 1
    assert json.loads(kernel.value("r.text"))["content"]["count"] == 2
