import json
import shutil

import pytest

from acp_magic import BadInput, ask
from acp_magic.core.settings import Settings

PLAIN = '{\n"mcpServers": {\n"é": {"command": "sh", "args": ["-c", "${WORD:-no}"]}\n}\n}\n'


@pytest.fixture
def read(folder, monkeypatch):
    monkeypatch.setenv("WORD", "yes")

    def servers(content):
        (folder / "m.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings().from_flags({"mcp_config": "m.json"})["mcp_servers"]

    return servers


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        "// Ours\n" + PLAIN.replace("]}", "],},"),
        PLAIN.replace("mcpServers", "servers").replace("WORD:-no", "env:WORD"),
        PLAIN.replace("WORD:-no", "UNSET:-yes"),
        PLAIN.replace('"é"', '"off": {"disabled": true}, "é"'),
    ],
)
def test_as_people_and_editors_save_it(read, content):
    server = {"type": "stdio", "command": shutil.which("sh"), "args": ["-c", "yes"], "env": {}}
    assert read(content) == {"é": server}


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (
            {"command": "sh", "env": {"K": "${UNSET}"}},
            r"'a' uses \$\{UNSET\}, which is not set",
        ),
        ({"url": "http://x", "headers": {"K": "${input:key}"}}, "input:key"),
        ({"command": "no-such-program"}, "no-such-program, which was not found"),
        ({"command": "sh", "args": "-c x"}, "a list as `args`"),
        ({"command": "sh", "cwd": "/"}, "`cwd`"),
        ({"type": "ws", "url": "ws://x"}, "unknown type 'ws'"),
        ({}, "no `command`"),
    ],
)
def test_a_faulty_server_is_named(folder, server, message):
    (folder / "m.json").write_text(json.dumps({"mcpServers": {"a": server}}))
    with pytest.raises(BadInput, match=message):
        ask("demo", "hi", mcp_config="m.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace('"sh",', '"sh"'), "line 3"),
        ('{"servers": {"a": {}, "a": {}}}', "Duplicate"),
        ("[]", "lists no servers"),
        pytest.param(" " * 300_000, "over 200,000 bytes", id="huge"),
    ],
)
def test_a_faulty_file_is_explained(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)
