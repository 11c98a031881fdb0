"""Each takes a source of random choices, and raises if a parser crashes or breaks a promise."""

import contextlib
import functools
import json
import os
from pathlib import Path
from unittest.mock import patch

import acp_magic as acp
import acp_magic.transports.acp.transport
from acp_magic.agents import builtin
from acp_magic.core import options
from acp_magic.core.turn import ToolCall
from acp_magic.notebook import as_typed, line
from acp_magic.rules import allowing, denying, grants_for, parse_rules
from tests.render.test_rendering import Inspector
from tests.support import misshapen
from tests.support.routes import FRAMED
from tests.support.stage import Stage

HOSTILE = '"><script>x</script>'
VALUES = [
    *misshapen.WRONG,
    10**400,
    0.5,
    "\ud800",
    HOSTILE,
    "edit",
    "execute",
    "fetch",
    "read",
    "~x",
]
TERMINAL = [
    *("\n", "\r", "\b", "\x1b[", "\x1b]0;", "\x07", "K", "2K", "999C", "5D", "9G", "日", "ready% "),
    *("\x1b[?2004h", "\x1b[?2004l", "A prompt", "● [12:00:00] ", "Initialize ", "Finished x", " "),
    *('{"type": "', 'agent", "text": "', 'tool_call", "tool": "', 'tool_result"', '"}', "}", "{"),
    *('{"sessionId": "s", "response": "', "Execute [sh] ", "Remove "),
]
SHELL = [
    *("git", "push", "rm", "env", "bash -c", "xargs", "sudo", "find . -exec", "eval", "cd", "cat"),
    *" ;|&<>()$`'\"\\\n#*?[]{},~=/-\0\ud800",
    *(
        "$(",
        "${",
        "<<E\n",
        "\nE\n",
        "\"$(cat <<'E'\n",
        '\nE\n)"',
        " && ",
        "..",
        ".env",
        "http://",
        "a.com",
        ":*",
        "[::1]",
        ":99",
        "@",
        "%",
    ),
]
FLAGS = [spelling for flag in options.FLAGS.values() for spelling in flag.spellings]
LINE = [
    *FLAGS,
    *" " * 30,
    *"#,|:='\"()\\?~/\0\t\n",
    "--",
    "demo",
    "all",
    "1",
    "nan",
    "1e999",
    "a=b",
]


def text(choices, words, most=20):
    """Mostly the words that matter to a parser, and now and then anything."""
    return "".join(
        choices.PickValueInList(words)
        if choices.ConsumeIntInRange(0, 5)
        else choices.ConsumeUnicode(4)
        for _ in range(choices.ConsumeIntInRange(0, most))
    )


def spoiled(choices, value):
    for _ in range(choices.ConsumeIntInRange(0, 2)):
        path = choices.PickValueInList(list(misshapen.places(value)))
        other = (
            choices.PickValueInList(VALUES) if choices.ConsumeBool() else text(choices, SHELL, 3)
        )
        value = misshapen.replaced(value, path, other)
    return value


def spliced(choices, data):
    start = choices.ConsumeIntInRange(0, len(data))
    end = start + choices.ConsumeIntInRange(0, 5)
    return data[:start] + choices.ConsumeBytes(choices.ConsumeIntInRange(0, 4)) + data[end:]


def frames(choices):
    def spoil(middle, endings):
        for _ in range(choices.ConsumeIntInRange(1, 8)):
            frame = spoiled(choices, choices.PickValueInList(middle + endings))
            whole = choices.ConsumeIntInRange(0, 5)
            yield frame if whole else spliced(choices, json.dumps(frame).encode()) + b"\n"

    reply = misshapen.play(choices.PickValueInList(list(FRAMED)), spoil)
    assert not Inspector(reply._repr_mimebundle_()["text/html"]).active


def terminal(choices):
    transport = choices.PickValueInList(["pty", "stdio", "exec"])
    reader = builtin.definition(choices.PickValueInList(["demo", "forge", "warp", "zcode"])).dialect
    data = text(choices, TERMINAL, 40).encode(errors="surrogatepass")

    def reply_in_reads_of(size):
        with Stage(transport, {"dialect": reader} if transport == "exec" else None) as stage:
            stage.begin()
            for start in range(0, len(data), size):
                stage.print(data[start : start + size])
            stage.agent.end()
            reply = stage.finish()
        assert stage.run.done
        assert "\x1b" not in "".join(reply._repr_mimebundle_().values())
        return reply.status, reply.text

    cut, whole = reply_in_reads_of(choices.ConsumeIntInRange(1, 7)), reply_in_reads_of(4096)
    assert cut == whole, (transport, data, cut, whole)


def _scandir_here(path=".", scandir=os.scandir):
    """Rules list the folders that a command names, and these commands name any."""
    if not isinstance(path, int) and not Path(path).resolve().is_relative_to(os.getcwd()):
        raise PermissionError(path)
    return scandir(path)


@patch("os.scandir", _scandir_here)
def rules(choices):
    kind = choices.PickValueInList(["shell", "read", "write", "url", "Server"])
    subject, folder = text(choices, SHELL), os.getcwd()
    call = choices.PickValueInList(
        [
            ToolCall("1", kind="execute", command=subject, input={"cwd": text(choices, SHELL, 2)}),
            ToolCall("1", kind="read", paths=[subject]),
            ToolCall("1", kind="edit", paths=[subject]),
            ToolCall("1", kind="fetch", url=subject),
            ToolCall("1", name=f"mcp__{subject}", input={"path": subject}),
        ]
    )
    if grants := grants_for(call, folder):
        assert allowing(grants, call, folder), (call, grants)
    parsed = parse_rules(["shell(git push),read(.env),write(src/*),url(a.com)"])
    with contextlib.suppress(acp.BadInput):
        parsed = parse_rules([f"{kind}({text(choices, SHELL, 6)})" + text(choices, SHELL, 1)])
    allowing(parsed, call, folder)
    denying(parsed, call, folder)


def lines(choices):
    typed, store = text(choices, LINE), acp.Client().manager
    as_typed.body_as_typed(f"%%acp {typed}\nA prompt", typed)
    as_typed.is_assigned(f"r = %acp {typed}", typed)
    with contextlib.suppress(acp.AcpError):
        line.parse_arguments(typed, options.FLAGS, "%acp_export")
    with contextlib.suppress(acp.AcpError):
        store.targets.one(typed)
    with contextlib.suppress(acp.AcpError):
        parsed = line.parse_line(
            typed, choices.PickValueInList([None, "--to"]), above_cell=choices.ConsumeBool()
        )
        assert typed.endswith(parsed.rest)
        store.targets.several(parsed.targets or "demo", store.settings.from_flags(parsed.options))


@functools.cache
def _a_record():
    client = acp.Client()
    with client.recording("sample.jsonl"), Stage("acp", client=client, allow_all=True) as stage:
        agent = stage.begin().agent
        stage.print(agent.thought("Hm") + agent.plan("Step") + agent.edit("a", "new", "e"))
        stage.print(agent.asking("ls") + agent.outcome("t", "x") + agent.chunk("Hello"))
        stage.print(agent.update_frame("notice", title="Mind") + agent.spending(1, 2, 0.5))
        stage.finish()
    return json.loads(Path("sample.jsonl").read_text())


def recordings(choices):
    data = json.dumps(spoiled(choices, _a_record())).encode() + b"\n"
    Path("a.jsonl").write_bytes(data if choices.ConsumeIntInRange(0, 3) else spliced(choices, data))
    client = acp.Client()
    with (
        contextlib.suppress(acp.BadInput),
        client.recording("a.jsonl", "replay"),
        Stage("acp", client=client, allow_all=True) as stage,
    ):
        reply = stage.finish()
        assert reply.status, "a replayed turn has not ended"
        assert all([reply.metrics, repr(reply.tool_rows)])
        assert not Inspector(reply._repr_mimebundle_()["text/html"]).active


TARGETS = {target.__name__: target for target in (frames, terminal, rules, lines, recordings)}
