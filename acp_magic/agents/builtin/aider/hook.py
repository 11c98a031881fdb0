"""Has aider ask before each file that it reads into the chat, each write and each command.

aider has no protocol, and no flag makes it ask before it edits a file that is in the chat.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import shlex
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from acp_magic_link import Link, replace, require_version, wrap

# These only show things, or choose the files that the model sees. Any other is the model's text.
_OWN_COMMAND = re.compile(r"/(add|drop|read-only|ls|map|tokens)( [^\n]*)?\n?")
# What follows these is asked about in its turn, or needs no consent. Others are answered no.
_AGREED = ("Run shell command", "Edit the files?", "Add command output", "Try to proceed anyway?")
# A settings file in the folder could have these run at start-up, and no flag unsets them.
_START_UP_ACTIONS = (
    *("load", "message", "message_file", "apply", "apply_clipboard_edits"),
    *("commit", "lint", "test", "upgrade", "install_main_branch"),
)


def install(link: Link, scratch: str) -> None:
    require_version("aider-chat", "0.86")
    coders = import_module("aider.coders.base_coder")
    terminal = import_module("aider.io").InputOutput
    _leave_no_trace(scratch)
    _take_prompts(link, coders.Coder, terminal)
    _report_answers(link, coders.Coder)
    _ask_questions(link, coders, terminal)
    _ask_before_writing(link, coders.Coder, terminal)


def _leave_no_trace(scratch: str) -> None:
    main = import_module("aider.main")
    # It would make a repository, or put a made-up name in the settings of this one.
    replace(main, "setup_git", lambda root, _: root)
    replace(import_module("aider.repomap").RepoMap, "TAGS_CACHE_DIR", f"{scratch}/tags")

    @wrap(import_module("configargparse").ArgumentParser, "parse_args")
    def _(self: Any, original: Any, *args: Any, **keywords: Any) -> Any:
        settings = original(self, *args, **keywords)
        vars(settings).update(dict.fromkeys(_START_UP_ACTIONS))
        return settings


def _take_prompts(link: Link, coder: Any, terminal: Any) -> None:
    @wrap(coder, "get_input")
    def _(self: Any, original: Any) -> str:
        prompt = link.next_prompt()
        link.tell(model=self.main_model.name)
        self.ignore_mentions.clear()  # A refusal holds for one turn.
        return prompt

    @wrap(coder, "preproc_user_input")
    def _(self: Any, original: Any, prompt: str) -> Any:
        if link.typed:
            return original(self, prompt)
        if not _OWN_COMMAND.fullmatch(prompt):
            self.check_for_file_mentions(prompt)
            return prompt
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            try:
                return original(self, prompt)
            finally:
                link.tell(text=shown.getvalue().strip())

    @wrap(terminal, "tool_error")
    def _(self: Any, original: Any, message: object = "", strip: bool = True) -> None:
        original(self, message, strip)
        link.tell(notice=str(message))

    # At a second Ctrl-C it would exit.
    replace(coder, "keyboard_interrupt", lambda _: None)


def _report_answers(link: Link, coder: Any) -> None:
    def report(message: Any) -> None:
        if thought := getattr(message, "reasoning_content", None):
            link.tell(thought=thought)
        if text := getattr(message, "content", None):
            link.tell(text=text)

    @wrap(coder, "send")
    def _(self: Any, original: Any, *args: Any, **keywords: Any) -> Iterator[str]:
        if "failed" in (link.outcome or ()):
            link.tell(model_call="retried")
        else:
            link.tell(model_call="continued" if self.multi_response_content else "new")
        link.outcome = None
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                yield from original(self, *args, **keywords)
        except Exception as error:
            if type(error).__name__ == "FinishReasonLength":
                link.outcome = {"ended": "truncated"}
            else:
                link.fail(error, type(error).__name__ == "AuthenticationError")
            raise

    @wrap(coder, "show_send_output_stream")
    def _(self: Any, original: Any, completion: Any) -> Any:
        def chunks() -> Iterator[Any]:
            for chunk in completion:
                report(chunk.choices and chunk.choices[0].delta)
                yield chunk

        return original(self, chunks())

    @wrap(coder, "show_send_output")
    def _(self: Any, original: Any, completion: Any) -> Any:
        report(completion.choices and completion.choices[0].message)
        # For a streamed answer it has only its own estimate.
        if usage := getattr(completion, "usage", None):
            link.tell(usage=[usage.prompt_tokens, usage.completion_tokens])
        return original(self, completion)


def _ask_questions(link: Link, coders: Any, terminal: Any) -> None:
    root, run = "", coders.run_cmd

    @wrap(coders.Coder, "check_for_file_mentions")
    def _(self: Any, original: Any, text: str) -> Any:
        nonlocal root
        root = self.root
        return original(self, text)

    @wrap(terminal, "confirm_ask")
    def _(self: Any, original: Any, question: str, subject: str = "", **how: Any) -> bool:
        if question.startswith("Login to OpenRouter"):
            link.give_up("no model was chosen and no API key was found.", signed_out=True)
        if question != "Add file to the chat?":
            return question.startswith(_AGREED)
        path = os.path.join(root, subject)
        if tool_id := link.ask(kind="read", title=f"Read {subject}", paths=[path]):
            link.done(tool_id)
        return bool(tool_id)

    # It asks once for a block, but gives each line a shell of its own: rules must see the lines.
    def run_if_allowed(command: str, cwd: str, **how: Any) -> tuple[int, str]:
        if not os.path.samefile(cwd, "."):
            command = f"cd {shlex.quote(cwd)} && {command}"
        if not (tool_id := link.ask(kind="execute", title=command, command=command)):
            return 1, "The user declined to run this."
        with contextlib.redirect_stdout(io.StringIO()):
            code, output = run(command, cwd=cwd, **how)
        link.done(tool_id, code == 0, output)
        return code, output

    replace(coders, "run_cmd", run_if_allowed)


def _ask_before_writing(link: Link, coder: Any, terminal: Any) -> None:
    """Unpatched, it asks only about files that are not in the chat, and stages them in git."""
    edits: list[Any] = []
    #: For this answer: the calls allowed before their text was known, and the files refused.
    allowed: dict[str, int] = {}
    refused: set[str] = set()

    def ask(paths: list[str], old: str | None = None, new: str | None = None) -> int | None:
        title = f"Edit {os.path.relpath(paths[0])}"
        change = None if new is None else (paths[0], old, new)
        if not (tool_id := link.ask(change, kind="edit", title=title, paths=paths)):
            refused.add(paths[0])
        return tool_id

    @wrap(coder, "prepare_to_edit")
    def _(self: Any, original: Any, proposed: list[Any]) -> Any:
        edits[:] = proposed
        return original(self, proposed)

    @wrap(coder, "allowed_to_edit")
    def _(self: Any, original: Any, name: str) -> bool:
        path, own = self.abs_root_path(name), [edit for edit in edits if edit[0] == name]
        if self.repo and self.repo.git_ignored_file(name) and path not in self.abs_fnames:
            self.io.tool_error(f"Aider does not edit {name}, which git ignores.")
            return False
        # Edits of three parts end in the new text. The other formats can also delete and move.
        plain = all(len(edit) == 3 for edit in own)
        if plain and os.path.exists(path):
            return True
        moves = filter(None, (getattr(edit[1], "move_path", None) for edit in own))
        paths = [path, *map(self.abs_root_path, moves)]
        new = "".join("".join(edit[2]) for edit in own) if plain else None
        if not (tool_id := ask(paths, None, new)):
            return False
        allowed.update(dict.fromkeys(paths, tool_id))
        return os.path.exists(path) or bool(import_module("aider.utils").touch_file(path))

    @wrap(terminal, "write_text")
    def _(self: Any, original: Any, file: Any, text: str, *args: Any, **keywords: Any) -> None:
        path = os.path.realpath(file)
        if tool_id := allowed.get(path) or ask([path], self.read_text(path, silent=True), text):
            with link.uninterrupted():
                original(self, file, text, *args, **keywords)
            link.done(tool_id, not self.dry_run)

    @wrap(coder, "apply_updates")
    def _(self: Any, original: Any) -> set[str]:
        try:
            edited = {name for name in original(self) if self.abs_root_path(name) not in refused}
            self.abs_fnames.update(filter(os.path.isfile, map(self.abs_root_path, edited)))
            for tool_id in set(allowed.values()):
                link.done(tool_id, not (self.reflected_message or self.dry_run))
            if refused:
                names = ", ".join(sorted(map(self.get_rel_fname, refused)))
                self.cur_messages += [
                    {"role": "user", "content": f"I declined your edits to {names}."},
                    {"role": "assistant", "content": "Ok."},
                ]
            return edited
        finally:
            allowed.clear()
            refused.clear()
