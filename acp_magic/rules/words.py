"""What one shell word means, once its quotes are taken off."""

import glob
import re
import shlex
from typing import NamedTuple

_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]++|\\.)*+)"|\\(?P<escaped>.)"""
    r"""|(?P<bare>[^ \t\n'"\\;&|<>()]++)""",
    re.DOTALL,
)
_WORD = re.compile(f"(?:{_PIECE.pattern})+", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\\n|\\([$`"\\])')
_EXPANSION = re.compile(r"`|\$(?![\s/|)]|\Z)")
_BRACES = re.compile(r"\{[^{}]*\}")


class Word(NamedTuple):
    text: str
    #: As a glob, if the shell would expand it to file names.
    glob: str | None = None
    #: It holds a variable, a substitution or braces, so only the shell knows its value.
    computed: bool = False
    #: It begins with a `~` that the shell expands.
    home: bool = False

    @property
    def exact(self) -> bool:
        return self.glob is None and not self.computed

    def __str__(self) -> str:
        """Spelled so that `word` reads it back."""
        if self.exact and not self.home:
            return shlex.quote(self.text)
        spelled = re.sub(r"\[([*?[])\]|([^\w*?[\]!^~/.=:,+-])", _quoted, self.glob or self.text)
        return "\\" + spelled if spelled.startswith("~") and not self.home else spelled


def _quoted(special: re.Match[str]) -> str:
    return shlex.quote(special[1] or special[2])


def word(source: str) -> Word | None:
    """None unless the shell would read `source` as exactly one word."""
    if not _WORD.fullmatch(source):
        return None
    texts, globs, unquoted, computed = [], [], [], False
    for piece in _PIECE.finditer(source):
        quoting = str(piece.lastgroup)
        text = piece[quoting]
        if quoting == "double":
            computed |= bool(_EXPANSION.search(_ESCAPE_IN_QUOTES.sub(" ", text)))
            text = _ESCAPE_IN_QUOTES.sub(r"\1", text)
        elif piece[0] == "\\\n":
            text = ""
        texts.append(text)
        globs.append(text if quoting == "bare" else glob.escape(text))
        unquoted.append(text if quoting == "bare" else "_")
    bare = "".join(unquoted)
    braces = "{" in bare and ("," in bare or ".." in bare)
    pattern = _BRACES.sub("*", "".join(globs)) if braces else "".join(globs)
    return Word(
        "".join(texts),
        pattern if braces or glob.has_magic(bare) else None,
        computed or braces or bool(_EXPANSION.search(bare)),
        source.startswith("~"),
    )


def split(source: str) -> tuple[Word, ...] | None:
    """None unless `source` is only words, with no operator or open quote."""
    if _WORD.sub("", source).strip(" \t"):
        return None
    return tuple(filter(None, (word(match[0]) for match in _WORD.finditer(source))))
