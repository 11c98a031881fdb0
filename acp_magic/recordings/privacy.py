"""What one conversation must keep out of all that is saved or sent on."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
lazy from urllib.parse import quote

from acp_magic.core.data import strings_in
from acp_magic.core.places import COPIES
from acp_magic.core.text import printable
from acp_magic.core.turn import WRITING_KINDS, Turn
from acp_magic.recordings.said import Said
lazy from acp_magic.core.codec import encode
lazy from acp_magic.recordings import secrets
lazy from acp_magic.recordings.paths import shortened, with_placeholders
lazy from acp_magic.recordings.redaction import MARK, Redactor
lazy from acp_magic.recordings.secrets import Secret
lazy from acp_magic.recordings.shapes import keys_in

_MOST_FOLDERS = 300
_NOT_OURS = r"\.|_|node_modules$|v?env$|site-packages$"


@lru_cache(maxsize=64)
def _env_files(folder: str, _changed_at: float) -> list[str]:
    """Its own, and where a loader of `.env` files would look above it."""
    own = [os.path.join(folder, name) for name in os.listdir(folder) if secrets.is_env_file(name)]
    return [*sorted(own), *(str(parent / ".env") for parent in PurePath(folder).parents)]


@lru_cache(maxsize=64)
def _in_environment(_raw: object, named: tuple[str, ...]) -> list[Secret]:
    return secrets.in_variables(os.environ.items(), named)


def _at_hand(folder: str, named: tuple[str, ...]) -> list[Secret]:
    # Decoding every variable would take as long as the rest of a replayed turn.
    raw = getattr(os.environ, "_data", os.environ)
    found = list(_in_environment(tuple(raw.items()), named))
    with suppress(OSError):
        changed_at = os.stat(folder).st_mtime
        # Two changes in quick succession may leave one time.
        for file in _env_files(folder, changed_at if time.time() > changed_at + 1 else time.time()):
            found += secrets.in_env_file(file, named)
    return found


def _env_files_below(top: str) -> Iterator[str]:
    """The nearest first, for as long as that is quick."""
    folders = [top]
    for folder in islice(folders, _MOST_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, 2000):
                if secrets.is_env_file(entry.name):
                    yield entry.path
                elif entry.is_dir(follow_symlinks=False) and not re.match(_NOT_OURS, entry.name):
                    folders.append(entry.path)


class Privacy:
    """It never forgets a secret, as a variable may be unset before its value is exported."""

    def __init__(self, folder: str, secret_env: list[str], said: Said | None = None) -> None:
        self.folder, self.secret_env, self.said = folder, secret_env, said or Said()
        #: Paths that mean nothing on another machine, each as it is seen from the working folder.
        self.folders = {folder: "."}
        with suppress(OSError):
            if (here := Path.cwd()) in Path(folder).parents and here != Path.home():
                self.folders[str(here)] = Path(os.path.relpath(here, folder)).as_posix()
        #: Without those that come with a private copy, which a replay does not have.
        self.own_folders = dict(self.folders)
        #: Those that were given to the agent or to its servers.
        self.variables: dict[tuple[str, str], None] = {}
        self._redactor: Redactor | None = None
        self._named: tuple[str, ...] = ()

    def add_variables(self, *variables: Mapping[str, str]) -> None:
        self.variables |= {pair: None for given in variables for pair in given.items()}

    def learn(self, found: Iterable[Secret]) -> Redactor:
        known = self._redactor.secrets if self._redactor else ()
        if len(more := dict.fromkeys([*known, *found])) > len(known) or not self._redactor:
            self._redactor = Redactor(more)
        return self._redactor

    def look_again(self) -> Redactor:
        """At the variables and `.env` files as they are now."""
        named = self._named = tuple(self.secret_env)
        return self.learn(
            [*_at_hand(self.folder, named), *secrets.in_variables(self.variables, named)]
        )

    def look_at_prompt(self, prompt: str, attached: Iterable[str]) -> None:
        self.look_again()
        self.learn(secret for secret in list(self.said.secrets) if secret.text in prompt)
        for text in attached:
            self.learn(secrets.in_output(text))

    def look_at(self, turn: Turn, *, reads_files: bool) -> None:
        """At what it came across. With `reads_files`, more than its tools may have read some."""
        calls, answer = list(turn.tools.values()), turn.text
        # Not every agent tells of every read, but an answer in plain words quotes no file.
        if calls or reads_files or re.search(r"[\d=]", answer):
            self.look_again()
            named = "\n".join(text for call in calls for text in (call.command or "", *call.paths))
            words = re.findall(r"""[^\s'"`=;()<>|&]+""", named) if ".env" in named else []
            paths = (os.path.join(turn.cwd, os.path.expanduser(printable(w))) for w in set(words))
            files = [path for path in paths if secrets.is_env_file(os.path.basename(path))]
            for file in (*files, *_env_files_below(turn.cwd)):
                self.learn(secrets.in_env_file(file, self._named))
            self.look_at_output("\n".join(c.output for c in calls if c.kind not in WRITING_KINDS))

    def look_at_output(self, printed: str) -> None:
        self.learn(secrets.in_output(printed))

    def note_answer(self, answer: str, *, has_secrets: bool) -> None:
        if has_secrets:
            keys = (Secret(answer[a:b], label[len(MARK) : -1]) for a, b, label in keys_in(answer))
            known = (secret for secret in self.redactor.secrets if secret.text in answer)
            self.said.secrets |= dict.fromkeys([*known, *keys])
        for path, relative in self.folders.items():
            if COPIES in path and path in answer:
                self.said.copies[path] = os.path.normpath(os.path.join(self.folder, relative))

    @property
    def redactor(self) -> Redactor:
        """The same one, for as long as no secret is added."""
        if self._redactor is None or self._named != tuple(self.secret_env):
            return self.look_again()
        return self._redactor

    def stored[T](self, data: T) -> T:
        """Without secrets, and with placeholders for this machine's folders."""
        return with_placeholders(self.redactor.data(data), self.folders, if_real=True)

    def public[T](self, data: T) -> T:
        """The same for people to read, also where a folder is spelt as in a URL."""
        as_in_urls = {quote(path): short for path, short in self.folders.items()}
        folders = as_in_urls | self.folders
        return shortened(with_placeholders(self.redactor.data(data), folders, if_real=True))

    def for_pickle(self, turn: Turn) -> Privacy:
        """With only the secrets that the turn itself holds, so that a pickle leaks no others."""
        whole = "\n".join([turn.prompt, turn.text, *strings_in(encode(turn), with_keys=True)])
        whole += printable(whole)
        narrowed = Privacy(self.folder, [])
        narrowed.folders = self.folders
        narrowed.learn(secret for secret in self.look_again().secrets if secret.text in whole)
        return narrowed


def shared_privacy(privacies: Iterable[Privacy]) -> Privacy:
    """For a document of many turns: what is private to one agent may be in a prompt to another."""
    distinct = dict.fromkeys(privacies)
    by_folder = {one.folder: one for one in distinct}
    for one in by_folder.values():
        one.look_again()
    shared = Privacy("", [])
    shared.folders = dict.fromkeys(by_folder, ".")
    shared.learn(secret for one in distinct for secret in one.redactor.secrets)
    return shared
