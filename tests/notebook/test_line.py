import pytest

import acp_magic as acp
from acp_magic.notebook.line import parse_line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", (None, {}, "")),
        ("claude what does --yolo do", ("claude", {}, "what does --yolo do")),
        ("claude what's {x} $y  ?", ("claude", {}, "what's {x} $y  ?")),
        ("claude -- --new is a flag", ("claude", {}, "--new is a flag")),
        ("claude # is a prompt", ("claude", {}, "# is a prompt")),
        ("claude -5 plus 3", ("claude", {}, "-5 plus 3")),
        ("--new claude:a:b --yolo", ("claude:a:b", {"new": True, "allow_all": True}, "")),
        ("a, b|c hi", ("a, b|c", {}, "hi")),
        ("a --cwd 'my data' hi", ("a", {"cwd": "my data"}, "hi")),
        (r"a --cwd=my\ data hi", ("a", {"cwd": "my data"}, "hi")),
        ('a --env A="b c" --env D=', ("a", {"env": ["A=b c", "D="]}, "")),
        ("a --arg --new --arg shell(echo ')')", ("a", {"args": ["--new", "shell(echo ')')"]}, "")),
    ],
)
def test_reading_a_line(line, expected):
    assert parse_line(line) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a --sesion x", "Did you mean --session"),
        ("a --help", r"no flag --help\.\n%%acp\? lists"),
        ("a --model", "--model needs a value"),
        ("a --out --quiet", "--out needs a value"),
        ("a --allow-all=no", "takes no value"),
        ("a --cwd 'x", "unclosed '"),
        ("a --model x --model y", "given twice"),
    ],
)
def test_a_bad_line(line, message):
    with pytest.raises(acp.BadInput, match=message):
        parse_line(line)
