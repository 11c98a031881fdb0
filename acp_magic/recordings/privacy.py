"""What one conversation must keep out of all that is saved or sent on."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from acp_magic.core.data import strings_in
from acp_magic.core.text import printable
from acp_magic.core.turn import WRITING_KINDS, Turn
lazy from acp_magic.core.codec import encode
lazy from acp_magic.recordings import secrets
lazy from acp_magic.recordings.paths import shortened, with_placeholders
lazy from acp_magic.recordings.redaction import Redactor
lazy from acp_magic.recordings.secrets import Secret

_MOST_NAMED_FILES = 50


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


class Privacy:
    """It never forgets a secret, as a variable may be unset before its value is exported."""

    def __init__(self, folder: str, secret_env: list[str]) -> None:
        self.folder, self.secret_env = folder, secret_env
        #: Paths that mean nothing on another machine, each as it is seen from the working folder.
        self.folders = {folder: "."}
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

    def look_at(self, turn: Turn) -> None:
        """At what its tools came across."""
        calls = list(turn.tools.values())
        if not calls:
            return
        self.look_again()
        named = "\n".join(text for call in calls for text in (call.command or "", *call.paths))
        words = re.findall(r"""[^\s'"`=;()<>|&]+""", named) if ".env" in named else []
        files = [
            word for word in dict.fromkeys(words) if secrets.is_env_file(os.path.basename(word))
        ]
        for file in files[:_MOST_NAMED_FILES]:
            path = os.path.join(turn.cwd, os.path.expanduser(file))
            self.learn(secrets.in_env_file(path, self._named))
        outputs = (call.output for call in calls if call.kind not in WRITING_KINDS)
        self.learn(secrets.in_output("\n".join(outputs)))

    @property
    def redactor(self) -> Redactor:
        """The same one, for as long as no secret is added."""
        if self._redactor is None or self._named != tuple(self.secret_env):
            return self.look_again()
        return self._redactor

    def stored[T](self, data: T) -> T:
        """Without secrets, and with placeholders for this machine's folders."""
        return with_placeholders(self.redactor.data(data), self.folders)

    def public[T](self, data: T) -> T:
        """The same for people to read."""
        return shortened(self.stored(data))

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
