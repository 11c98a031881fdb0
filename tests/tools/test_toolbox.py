import asyncio
import logging
import sys
from concurrent.futures import Future
from dataclasses import dataclass

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from acp_magic.core.errors import BadInput
from acp_magic.tools import Result, Toolbox, function_tool, inspection_tools, python_tool


def at_once(tool, arguments):
    future = Future()
    future.set_result(tool.run(arguments))
    return future


def use(toolbox, action, mode="auto"):
    async def connected(server):
        async with (
            httpx2.AsyncClient(headers=server["headers"], trust_env=False) as http,
            Client(streamable_http_client(server["url"], http_client=http), mode=mode) as client,
        ):
            return await action(client)

    return asyncio.run(connected(toolbox.server))


def call(toolbox, tool, mode="auto", **arguments):
    return use(toolbox, lambda client: client.call_tool(tool, arguments), mode)


@pytest.fixture
def toolbox():
    made = Toolbox()
    made.offer(inspection_tools({"n": 7, "picture": Image.new("RGB", (2, 2)), "_i": "x", "In": []}))
    yield made
    made.discard()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_calls_are_answered_only_while_open(toolbox, mode):
    listed = use(toolbox, lambda client: client.list_tools(), mode)
    assert [tool.name for tool in listed.tools] == ["list_variables", "describe_variable"]
    assert call(toolbox, "list_variables", mode).is_error
    toolbox.open(at_once)
    assert call(toolbox, "list_variables", mode).content[0].text == "n: int\npicture: Image"
    described = call(toolbox, "describe_variable", mode, name="picture")
    assert described.content[1].mime_type == "image/png"
    toolbox.shut()
    assert call(toolbox, "list_variables", mode).is_error


def test_a_token_opens_its_own_toolbox_alone(toolbox):
    toolbox.open(at_once)
    other, server = Toolbox(), toolbox.server
    other.open(at_once)
    assert other.server["url"] == server["url"]
    assert "no tool list_variables" in call(other, "list_variables").content[0].text
    assert server["headers"]["Authorization"][7:] not in repr(toolbox)
    toolbox.discard()
    for headers in ({}, {"Authorization": "Bearer wrong"}, server["headers"]):
        assert httpx2.post(server["url"], headers=headers, trust_env=False).status_code == 401


def test_shutting_answers_a_waiting_call(toolbox):
    toolbox.open(lambda *_: asyncio.get_running_loop().call_soon(toolbox.shut) and Future())
    assert "turn ended" in call(toolbox, "list_variables").content[0].text


def test_the_server_logs_nothing(toolbox, caplog):
    caplog.set_level(logging.DEBUG)
    call(toolbox, "list_variables")
    call(toolbox, "list_variables", "legacy")
    server = toolbox.server
    httpx2.post(server["url"], headers=server["headers"], json=[1], trust_env=False)
    assert caplog.records
    assert not [record for record in caplog.records if record.threadName == "acp-magic tools"]


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(BadInput, match=r"acp-magic\[kernel\]"):
        Toolbox()


@pytest.mark.parametrize("name", ["_i", "In", "n + 1", 5])
def test_only_the_users_names_are_described(toolbox, name):
    assert toolbox.tools["describe_variable"].run({"name": name}).failed


@dataclass
class Point:
    x: int


def test_a_function_gets_checked_arguments(toolbox):
    def scale(point: Point, /, copy: int = 2, key: str = "secret"):
        """Scales a point."""
        return {"x": point.x // copy}

    tool = function_tool(scale)
    assert (tool.description, tool.schema["required"]) == ("Scales a point.", ["point"])
    assert "secret" not in str(tool.schema)
    toolbox.offer([tool])
    toolbox.open(at_once)
    assert call(toolbox, "scale", point={"x": 8}).content[0].text == '{"x": 4}'
    assert "point.x" in tool.run({"point": {"x": "a"}}).text
    assert "ZeroDivisionError" in tool.run({"point": {"x": 1}, "copy": 0}).text


def untyped(x): ...
def starred(*x: int): ...
def opaque(x: Toolbox): ...
def undefined(x: Missing): ...  # noqa: F821


def undefined_in_quotes(x: "Missing"): ...  # noqa: F821, UP037
async def waiting(): ...


@pytest.mark.parametrize(
    "function", [untyped, starred, opaque, undefined, undefined_in_quotes, waiting, lambda: 1, 3]
)
def test_an_unusable_function_is_refused(function):
    with pytest.raises(BadInput):
        function_tool(function)


def test_a_tool_is_bounded_and_lets_only_an_interrupt_through():
    tool = python_tool(lambda code: Result(eval(code), [b"png"] * 20))
    result = tool.run({"code": "'x' * 10**6"})
    assert (len(result.text) <= 20_000, len(result.images), tool.runs_code) == (True, 8, True)
    assert tool.run({"code": "sys.exit()"}).failed
    with pytest.raises(KeyboardInterrupt):
        tool.run({"code": "exec('raise KeyboardInterrupt')"})
