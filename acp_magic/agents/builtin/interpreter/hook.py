"""Replaces Open Interpreter's terminal view with a loop over its public streaming API."""

from __future__ import annotations

import builtins
import contextlib
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NoReturn

from acp_magic_link import Link, replace, require_version

_SHELLS = ("bash", "sh", "shell", "zsh")
_PROGRAMS = {"javascript": "node -e", "js": "node -e", "py": "python -c", "python": "python -c"}
_DECLINED = {"role": "user", "type": "message", "content": "I have declined to run this code."}


def install(link: Link, scratch: str) -> None:
    require_version("open-interpreter", "0.4")
    start = import_module("interpreter.terminal_interface.start_terminal_interface")
    settings = import_module("interpreter.terminal_interface.validate_llm_settings")

    def no_key(*_: object, **__: object) -> NoReturn:
        link.give_up("no API key was found.", signed_out=True)

    def question(text: str = "") -> NoReturn:
        # Either answer would change its settings files.
        link.give_up("it has a question about its settings. Run it once in a terminal.")

    def view(interpreter: Any, _: object) -> NoReturn:
        # Keeps it from offering its hosted model. The flag --offline would also skip its check
        # for a key, and it would then send the prompt with a dummy one.
        interpreter.offline = True
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                _turn(link, interpreter, link.next_prompt())

    replace(builtins, "input", question)
    replace(settings, "prompt", no_key)
    replace(start, "check_for_update", lambda: False)
    replace(start, "contribute_conversation_launch_logic", lambda _: None)
    replace(import_module("interpreter.core.core"), "terminal_interface", view)
    _never_resume_a_stream(link, import_module("litellm"))


def _never_resume_a_stream(link: Link, litellm: Any) -> None:
    """It would add a second attempt to what the first had sent, be that text or code to run."""
    original = litellm.completion

    def completion(**params: Any) -> Iterator[Any]:
        if link.outcome:
            raise ConnectionError(link.outcome["failed"])
        began = False
        try:
            for chunk in original(**params):
                began = True
                yield chunk
        except Exception as error:
            if began:
                link.fail(error)
            raise

    replace(litellm, "completion", completion)


def _command(language: str, code: str) -> str:
    """Code in other languages is put as the shell command that would run it, for the rules."""
    if language in _SHELLS:
        return code
    program = _PROGRAMS.get(language, f"{language} -e")
    return "{} '{}'".format(program, code.replace("'", "'\\''"))


def _turn(link: Link, interpreter: Any, prompt: str) -> None:
    interpreter.auto_run = False  # Whatever its profile says.
    link.tell(model=interpreter.llm.model)
    running: int | None = None
    output: list[str] = []
    try:
        for chunk in interpreter.chat(prompt, display=False, stream=True):
            kind, content = chunk["type"], chunk.get("content")
            if running and (chunk["role"] == "assistant" or kind == "confirmation"):
                link.done(running, output="".join(output))
                running = None
            if kind == "message" and content:
                link.tell(text=content)
            elif chunk.get("format") == "output" and content:
                output.append(content)
            elif kind == "confirmation":
                command, output = _command(content["format"], content["content"]), []
                if not (running := link.ask(kind="execute", title=command, command=command)):
                    interpreter.messages.append(dict(_DECLINED))
                    break
    except (KeyboardInterrupt, SystemExit):  # In mid-answer it turns the one into the other.
        if running:
            interpreter.computer.terminate()
        return
    except Exception as error:
        # It wraps a refused key in advice and a traceback.
        refusal = re.search(r"AuthenticationError: .*", str(error))
        link.fail(refusal[0] if refusal else error, bool(refusal))
    if running:
        link.done(running, output="".join(output))
