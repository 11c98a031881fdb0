"""Keeping secrets, and the paths of this machine, out of what is written down."""

import base64
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any
from urllib.parse import quote

from acp_magic.core.text import printable

_SECRET_NAME = re.compile(
    r"(?i)KEY(?![a-z])|TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION"
    r"|(^|_)(PASS|PAT|DSN|AUTH)$|._PWD$"
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]{6,})@")
# Shorter values, such as "1" or "true", are settings; hiding them would shred the text.
_SHORTEST_SECRET = 8


@lru_cache(maxsize=4096)  # The whole environment is looked through for every turn.
def _secrets_in(name: str, value: str, named: bool) -> tuple[str, ...]:
    if named or (_SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET):
        # A key of several lines may be quoted a line at a time, as in a diff.
        lines = [line for line in value.splitlines() if len(line) >= 16]
        bare = value.removeprefix("Bearer ").strip()
        return value, bare, quote(bare, safe="", errors="replace"), *lines
    return tuple(_PASSWORD_IN_URL.findall(value))


def secrets_in(variables: Iterable[tuple[str, str]], named: Collection[str]) -> dict[str, str]:
    """Each secret in these variables or in our own environment, with what to write instead."""
    return {
        secret: f"[redacted:{name}]"
        for name, value in (*os.environ.items(), *variables)
        for secret in _secrets_in(name, value, name in named)
        if secret
    }


def _binary_contents(patch: str) -> Iterator[str]:
    for hunk in re.findall(r"(?m)^(?:literal|delta) \d+\n((?:[A-Za-z]\S+\n)+)", patch):
        packed = b"".join(base64.b85decode(line[1:]) for line in hunk.split())
        yield zlib.decompressobj().decompress(packed).decode(errors="replace")


class Redactor:
    """Shortens `folders` and the home folder too, so that a record reads the same anywhere.

    With None for `folders`, paths are left as they are.
    """

    def __init__(self, folders: Mapping[str, str] | None, secrets: Mapping[str, str]) -> None:
        #: The secrets and folders that it has come across so far.
        self.found: set[str] = set()
        home = os.path.expanduser("~")
        places = {} if folders is None else {home: "~", os.path.realpath(home): "~", **folders}
        places = {path: short for path, short in places.items() if path != os.path.dirname(path)}
        self._replacements = {**places, **secrets}
        # A folder is matched whole: /home/al is not in /home/alex, nor /data in /mnt/data.
        self._pattern = re.compile(
            "|".join(
                re.escape(text) if text in secrets else rf"{re.escape(text)}(?![\w-]|\.\w)"
                for text in sorted(self._replacements, key=len, reverse=True)
            )
            or "(?!)"
        )
        self._shallow = {path for path in places if path.count(os.sep) < 2 and path not in secrets}

    def _matches(self, text: str) -> Iterator[re.Match[str]]:
        for match in self._pattern.finditer(text):
            within_a_longer_path = match.start() and text[match.start() - 1].isalnum()
            if not (match[0] in self._shallow and within_a_longer_path):
                self.found.add(match[0])
                yield match

    def pieces(self, pieces: Sequence[str]) -> list[str]:
        """Text in pieces, any of whose boundaries may fall inside a secret."""
        redacted = self._replaced(pieces)
        # A terminal escape may split one too, as when grep colours a part of it.
        shown = [printable(piece) for piece in redacted]
        unmasked = shown if shown == redacted else self._replaced(shown)
        return redacted if unmasked == shown else unmasked

    def _replaced(self, pieces: Sequence[str]) -> list[str]:
        whole = "".join(pieces)
        matches = self._matches(whole)
        match, position, result = next(matches, None), 0, []
        for end in accumulate(map(len, pieces)):
            parts = []
            while match and match.start() < end:
                parts += [whole[position : match.start()], self._replacements[match[0]]]
                position, match = match.end(), next(matches, None)
            result.append("".join([*parts, whole[position:end]]))
            position = max(position, end)
        return result

    def text(self, text: str) -> str:
        return (
            self.pieces([text])[0] if self._pattern.search(text) or not text.isprintable() else text
        )

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(str(value))
        if isinstance(value, Mapping):
            return {self.data(key): self.data(item) for key, item in value.items()}
        return [self.data(item) for item in value] if isinstance(value, list | tuple) else value

    def turn(self, encoded: Mapping[str, Any]) -> dict[str, Any]:
        events = [dict(entry) for entry in encoded["events"]]
        for kind in ("text", "thought"):
            spoken = [entry for entry in events if entry["event"] == kind]
            for entry, text in zip(spoken, self.pieces([e["text"] for e in spoken]), strict=True):
                entry["text"] = text
        for entry in (entry for entry in events if entry["event"] == "changes"):
            if [
                match for text in _binary_contents(entry["patch"]) for match in self._matches(text)
            ]:
                entry.update(patch="", redacted=True)
            entry["redacted"] |= self.text(entry["patch"]) != entry["patch"]
        redacted: dict[str, Any] = self.data({**encoded, "events": events})
        return redacted
