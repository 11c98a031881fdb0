"""Taking secrets out of text, and out of a turn."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, takewhile
from operator import eq
from typing import Any
lazy import base64
lazy import zlib

from acp_magic.core.data import map_strings, strings_in
from acp_magic.core.text import printable
from acp_magic.recordings.secrets import Secret
from acp_magic.recordings.shapes import Span, keys_in, passwords_in

MARK = "[redacted:"
_BESIDE = r"""(?:[ \t"'`*|:=,>]|\b(?:is|was|set|to)\b){1,12}"""
_CONTEXT, _LONGEST_KEY = 200, 20_000


def _binary_contents(patch: str) -> Iterator[str]:
    for hunk in re.findall(r"(?m)^(?:literal|delta) \d+\n((?:[A-Za-z]\S+\n)+)", patch):
        packed = b"".join(base64.b85decode(line[1:]) for line in hunk.split())
        yield zlib.decompressobj().decompress(packed).decode(errors="replace")


def _places_of(secret: Secret, text: str) -> Iterator[tuple[int, int]]:
    if not secret.anywhere:
        pattern = rf"(?i:{re.escape(secret.name)}){_BESIDE}({re.escape(secret.text)})(?![\w-])"
        yield from (match.span(1) for match in re.finditer(pattern, text))
        return
    end = 0
    while (start := text.find(secret.text, end)) >= 0:
        yield start, (end := start + len(secret.text))


class Redactor:
    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = tuple(dict.fromkeys(secrets))

    def _spans(self, text: str) -> list[Span]:
        """In order, and apart. Of two in one place the longer wins, and then a variable's name."""
        found = [
            Span(*place, f"{MARK}{secret.name}]")
            for secret in self.secrets
            if secret.text in text
            for place in _places_of(secret, text)
        ]
        found += (*keys_in(text), *passwords_in(text))
        spans: list[Span] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end)):
            if spans and span.start < spans[-1].end:
                spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
            else:
                spans.append(span)
        return spans

    def finds(self, text: str) -> bool:
        return bool(self._spans(text) or ("\x1b" in text and self._spans(printable(text))))

    def pieces(self, pieces: Sequence[str]) -> list[str]:
        """Text in pieces, any of whose boundaries may fall inside a secret."""
        redacted = self._replaced(pieces)
        # A terminal escape may split one too, as when grep colours a part of it.
        shown = [printable(piece) if "\x1b" in piece else piece for piece in redacted]
        unmasked = shown if shown == redacted else self._replaced(shown)
        return redacted if unmasked == shown else unmasked

    def _replaced(self, pieces: Sequence[str]) -> list[str]:
        whole = "".join(pieces)
        spans = iter(self._spans(whole))
        span, position, result = next(spans, None), 0, []
        for end in accumulate(map(len, pieces)):
            parts = []
            while span and span.start < end:
                parts += [whole[position : span.start], span.label]
                position, span = span.end, next(spans, None)
            result.append("".join([*parts, whole[position:end]]))
            position = max(position, end)
        return result

    def text(self, text: str) -> str:
        return self.pieces([text])[0] if self.finds(text) else text

    def data[T](self, value: T) -> T:
        """The very same value, if it holds no secret."""
        has_any = self.finds("\n\0".join(strings_in(value, with_keys=True)))
        return map_strings(self.text, value) if has_any else value

    def turn(self, encoded: dict[str, Any]) -> dict[str, Any]:
        """The very same value, if it holds no secret."""
        events = list(encoded["events"])
        for kind in ("text", "thought"):
            places = [n for n, entry in enumerate(events) if entry["event"] == kind]
            spoken = self.pieces([events[n]["text"] for n in places]) if places[1:] else ()
            for n, text in zip(places, spoken, strict=False):
                events[n] = events[n] | {"text": text}
        for n, entry in enumerate(events):
            if entry["event"] == "changes":
                if any(map(self.finds, _binary_contents(entry["patch"]))):
                    events[n] = entry | {"patch": "", "redacted": True}
                elif self._spoils(entry["patch"]):
                    events[n] = entry | {"redacted": True}
            elif entry["event"] == "tool" and self._is_a_word_alone(entry["changes"].get("output")):
                events[n] = entry | {"changes": entry["changes"] | {"output": f"{MARK}password]"}}
        return self.data(encoded if events == encoded["events"] else encoded | {"events": events})

    def _spoils(self, patch: str) -> bool:
        """A line that the agent did not write can be put back from the file that it came from."""
        if not self.finds(patch):
            return False
        lines, redacted = patch.split("\n"), self.text(patch).split("\n")
        return len(lines) != len(redacted) or any(
            line != other and (line[:1] not in " -@" or line.startswith("--- "))
            for line, other in zip(lines, redacted, strict=True)
        )

    def _is_a_word_alone(self, output: str | None) -> bool:
        """As `echo $NAME` prints it."""
        word = output.strip() if output and len(output) < 20 else ""
        return len(word) > 3 and any(secret.text == word for secret in self.secrets)


class Stream:
    """For text that cannot be taken back once it is out. It holds back what may begin a secret."""

    def __init__(self, redactor: Redactor) -> None:
        #: The line so far, and how much of it has been given out, as it was given.
        self._redactor, self._text, self._given = redactor, "", ""

    def feed(self, chunk: str, *, last: bool = False) -> str:
        self._text += chunk
        redacted = self._redactor.text(self._text)
        # Letters that have gone out may turn out to be the start of a token.
        start = sum(takewhile(bool, map(eq, self._given, redacted, strict=False)))
        end = len(redacted) if last else max(self._settled(redacted), start)
        self._given, rest = redacted[:end], redacted[end:]
        if self._text.endswith(rest) and MARK not in rest and (last or end > start):
            # A little stays, as a name there may make a secret of what follows.
            self._given = "" if last else self._given.rpartition("\n")[2][-_CONTEXT:]
            self._text = self._given + rest
        return redacted[start:end]

    def _settled(self, redacted: str) -> int:
        is_in_key = re.search(r"-----BEGIN(?!.*-----END.*-----)", self._text, re.DOTALL)
        if is_in_key and len(self._text) < _LONGEST_KEY:
            return 0
        if redacted.endswith("]") and not self._text.endswith("]"):
            return redacted.rfind(MARK)  # It may go on.
        word = re.split(r"[^!-~]", redacted[-_LONGEST_KEY:])[-1]
        held = 0 if re.fullmatch(r"[A-Za-z]{0,12}[.,!?]?", word) else len(word)
        for secret in self._redactor.secrets:
            tail = redacted[-len(secret.text) :]
            starts = (at for at, letter in enumerate(tail) if letter == secret.text[0])
            held = max(
                [held, *(len(tail) - at for at in starts if secret.text.startswith(tail[at:]))]
            )
        return len(redacted) - held
