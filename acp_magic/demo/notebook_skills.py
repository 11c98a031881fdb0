"""What the demo agent can do with the notebook: attachments, and the kernel's tools."""

import ast
import re
from typing import Any

from acp_magic.demo.chat import Chat
from acp_magic.demo.summaries import CannotDo, code, table

_ATTACHMENT = re.compile(r'(?ms)^Attachment "(.*?)":\n(`{3,})\n(.*?)\n\2$')
_COLUMN = re.compile(r"(?m)^  (.+): (.+), (?:about )?([\d,]+) null$")


def split_attachments(message: str) -> tuple[str, dict[str, str]]:
    prompt, _, rest = message.partition("\n\nThe user attached the following.")
    return prompt, {name: text for name, _, text in _ATTACHMENT.findall(rest)}


def _block(text: str, language: str = "") -> str:
    return f"````{language}\n{text.replace('````', '')}\n````"


def profile(chat: Chat) -> None:
    if not chat.attached:
        raise CannotDo("Nothing is attached. Add `--with df` to the cell.")
    for name, text in chat.attached.items():
        chat.say(f"{code(name)}: {text.partition(chr(10))[0][:200]}\n\n")
        columns = _COLUMN.findall(text)
        if columns and chat.thorough:
            rows = [(code(column), dtype, nulls) for column, dtype, nulls in columns[:40]]
            chat.say(table(("column", "type", "missing"), rows) + "\n\n")
        gaps = ", ".join(column for column, _, nulls in columns if nulls != "0")
        if gaps and text.startswith("pandas DataFrame") and name.isidentifier():
            line = f"{name}[{name}[[{gaps}]].isna().any(axis=1)]"
            chat.say(f"To see the rows with gaps:\n\n{_block(line, 'python')}\n\n")


def explain_failure(chat: Chat) -> None:
    error = chat.attached.get("traceback", "").strip().rpartition("\n")[2]
    chat.say(f"The cell ended in {code(error)}. Working out a fix takes a real agent.")


def _call(chat: Chat, tool: str, arguments: dict[str, Any]) -> None:
    server = next((server for server in chat.servers() if tool in server.tools()), None)
    if server is None:
        raise CannotDo(f"I have no tool {code(tool)}. Add `--kernel`, or `--tool` with a function.")
    result = server.call(tool, arguments)
    text = "\n".join(part.get("text", "[image]") for part in result["content"])
    chat.say(f"{code(tool)} {'failed' if result.get('isError') else 'gave'}:\n\n{_block(text)}")


def list_variables(chat: Chat) -> None:
    _call(chat, "list_variables", {})


def inspect_variable(chat: Chat, name: str) -> None:
    _call(chat, "describe_variable", {"name": name})


def run_python(chat: Chat, source: str) -> None:
    _call(chat, "run_python", {"code": source.strip()})


def call_function(chat: Chat, source: str) -> None:
    try:
        call = ast.parse(source.strip(), mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        arguments = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except SyntaxError, ValueError:
        raise CannotDo("Write the call with keywords and plain values: `call f(x=1)`.") from None
    _call(chat, ast.unparse(call.func), arguments)
