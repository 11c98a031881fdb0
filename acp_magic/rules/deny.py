"""Deny rules, read widely: a rule denies whatever it could apply to."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from acp_magic.core.data import strings_in
from acp_magic.core.turn import WRITING_KINDS, ToolCall
from acp_magic.rules import paths, programs, urls
from acp_magic.rules.calls import READING_KINDS, folder_of, mcp_name
from acp_magic.rules.rule import Rule
from acp_magic.rules.shell import Script, Unreadable
from acp_magic.rules.words import Word

#: Past this many paths, counting each folder that a command moves to, it is not examined.
MAX_PATHS = 20_000

_HARMLESS_KINDS = ("think", "switch_mode")
_KNOWN_KINDS = {*WRITING_KINDS, *READING_KINDS, *_HARMLESS_KINDS, "execute", "fetch"}
#: Searches that show names and no content.
_LISTINGS = ("glob", "ls", "list", "list_directory")
_PATH_PIECE = re.compile(r"""[^\s'"`=:@,;()<>|&{}]+""")
_URL_PIECE = re.compile(r"""[^\s'"`=,;()<>|&]+""")
_KNOWN_VARIABLE = re.compile(r"\$(HOME|PWD)\b|\$\{(HOME|PWD)\}")


def denying(rules: Sequence[Rule], call: ToolCall, cwd: str) -> Rule | None:
    """The first rule that denies the call."""
    screen = _Screen(call, cwd)
    return next(filter(screen.is_denied_by, rules), None)


def _simplified(name: str) -> str:
    """Agents replace what their model's API forbids in a tool's name."""
    return re.sub(r"\W", "_", name).lower()


def _pieces(texts: Iterable[str], piece: re.Pattern[str]) -> set[str]:
    """Each text, and what it names inside: `--file=.env`, `-f.env`, `open('.env')`."""
    found = {part for text in texts for part in (text, *piece.findall(text)) if len(part) < 4096}
    return found | {part[2:] for part in found if re.match(r"-\w.", part)}


class _Screen:
    def __init__(self, call: ToolCall, cwd: str) -> None:
        self._call, self._cwd, self._mcp = call, cwd, mcp_name(call)

    def is_denied_by(self, rule: Rule) -> bool:
        call = self._call
        unknown = call.kind not in _KNOWN_KINDS and not self._mcp
        if rule.kind == "mcp":
            wanted = _simplified(f"{rule.server}__{rule.pattern or ''}")
            name = _simplified(self._mcp or "")
            named = name == wanted if rule.pattern else name.startswith(wanted)
            named |= rule.server == "*" and bool(self._mcp)
            return named or (unknown and not call.name and not call.command)
        if not (call.command or self._mcp) and (unknown or call.kind == "execute"):
            return True
        try:
            if call.command and self._denies_command(rule):
                return True
            if rule.kind == "url":
                return self._denies_fetch(rule)
            return rule.kind != "shell" and self._denies_files(rule)
        except Unreadable, OSError:  # A link may go, or be unreadable, as it is followed.
            return True

    @cached_property
    def _arguments(self) -> list[str]:
        """Of an MCP tool: any of them may be a path or an address."""
        return list(strings_in(self._call.input)) if self._mcp else []

    def _denies_fetch(self, rule: Rule) -> bool:
        call = self._call
        if call.kind == "fetch" and not call.url and not self._mcp:
            return True
        if rule.pattern is None:
            return bool(call.url) or call.kind == "fetch"
        named = _pieces(self._arguments, _URL_PIECE) | {call.url or ""}
        return any(urls.widely(rule.pattern, text) for text in named if text)

    def _denies_files(self, rule: Rule) -> bool:
        call, files = self._call, self._call.files
        local = re.match(r"\s*file:(?://localhost)?([^?#]*)", call.url or "", re.IGNORECASE)
        reads, writes = call.kind in READING_KINDS or bool(local), call.kind in WRITING_KINDS
        applies = reads if rule.kind == "read" else writes
        if rule.pattern is None:
            return applies
        denied = paths.Denied(rule.pattern, self._cwd)
        # An edit shows what it replaces, and a move puts the file where no rule covers it.
        if not (applies or writes or self._mcp):
            return False
        if local:
            files = [*files, unquote(local[1])]
        if self._mcp:
            files = [*files, *(text for text in self._arguments if 0 < len(text) < 4096)]
        if any(denied.covers(path, self._cwd) for path in files):
            return True
        if self._mcp or (call.name or "").lower() in _LISTINGS:
            return False
        if call.kind in ("search", "move", "delete"):
            return not files or any(denied.is_within(path, self._cwd) for path in files)
        return applies and not files

    @cached_property
    def _script(self) -> Script:
        return programs.unfold(self._call.command or "")

    def _denies_command(self, rule: Rule) -> bool:
        if rule.kind == "shell":
            return not rule.words or any(
                programs.runs(c, rule.words) for c in self._script.commands
            )
        script = self._script
        commands, redirected = script.commands, script.reads + script.writes
        if rule.kind == "write":
            commands = [command for command in commands if not programs.changes_nothing(command)]
            redirected = script.writes
            # What a reader prints may become the arguments of a writer.
            if any(word.computed for command in commands for word in command):
                commands = script.commands
        named = {word for command in commands for word in command[1:]}
        named.update(redirected, script.other_words if commands else ())
        if rule.kind == "url":
            texts = _pieces((word.text for word in named), _URL_PIECE)
            if rule.pattern is None:
                return any("://" in text for text in texts) or any(
                    map(programs.downloads, commands)
                )
            return any(urls.widely(rule.pattern, text) for text in texts)
        if rule.pattern is None:
            if rule.kind == "write":
                return bool(commands or redirected)
            return bool(script.reads) or not all(map(programs.reads_nothing, commands))
        if any(word.computed for word in (script.writes if rule.kind == "write" else script.reads)):
            return True
        denied = paths.Denied(rule.pattern, self._cwd)
        named.update(command[0] for command in commands if "/" in command[0].text)
        return self._names(denied, named) or any(self._reaches(denied, c) for c in commands)

    @cached_property
    def _folders(self) -> list[str]:
        """Each folder that some part of the command may run in."""
        folders = [folder_of(self._call, self._cwd)]
        for command in self._script.commands:
            if command[0].text in ("cd", "pushd"):
                target = os.path.expanduser(_value(command[-1]) if command[1:] else "~")
                moved = (os.path.normpath(os.path.join(folder, target)) for folder in folders)
                # Many of these do not exist, as each `cd` may or may not have been run.
                folders += dict.fromkeys(
                    folder
                    for n, folder in reversed(list(enumerate(moved)))
                    if folder not in folders and (n == len(folders) - 1 or os.path.isdir(folder))
                )
                if len(folders) > 100:
                    raise Unreadable
        return folders

    def _expanded(self, words: Iterable[Word], folder: str) -> set[str]:
        found: set[str] = set()
        for word in words:
            found.add(_value(word))
            if word.glob is not None and len(word.glob) < 4096:
                pattern = os.path.expanduser(_value(Word(word.glob)))
                if sum(map(glob.has_magic, pattern.split("/"))) > 4:
                    raise Unreadable
                hidden = word.computed  # Braces may spell a leading dot.
                matches = glob.iglob(pattern, root_dir=folder, include_hidden=hidden)
                found.update(islice(matches, MAX_PATHS + 1))
            if len(found) > MAX_PATHS:
                raise Unreadable
        return found

    def _names(self, denied: paths.Denied, words: set[Word]) -> bool:
        for folder in self._folders:
            named = _pieces(self._expanded(words, folder), _PATH_PIECE) - {""}
            if len(named) * len(self._folders) > MAX_PATHS:
                raise Unreadable
            if any(denied.covers(path, folder) for path in named):
                return True
        return False

    def _reaches(self, denied: paths.Denied, command: Sequence[Word]) -> bool:
        """Whether it works through a folder that holds a denied file."""
        searches = programs.searches_folders(command)
        if not (searches or programs.descends(command)):
            return False
        operands = [word for word in command[1:] if not word.text.startswith("-")]
        name = programs.name_of(command[0])
        if name in ("mv", "cp"):
            operands = operands[:-1] or operands  # The last argument is only the destination.
        hidden = not programs.skips_hidden(command)
        for folder in self._folders:
            targets = self._expanded(operands, folder)
            places = self._expanded(operands[1:][-1:] if searches else operands, folder)
            given = any(os.path.exists(os.path.join(folder, os.path.expanduser(p))) for p in places)
            if (searches or name == "find") and not given:
                targets.add(".")
            if any(denied.is_within(path, folder, hidden=hidden) for path in targets if path):
                return True
        return False


def _value(word: Word) -> str:
    return _KNOWN_VARIABLE.sub(lambda m: "~" if "HOME" in m[0] else ".", word.text)
