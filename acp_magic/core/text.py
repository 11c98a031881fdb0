"""Making text from an agent safe to show, and short enough to read."""

import re
from collections.abc import Iterable
lazy from difflib import get_close_matches

# Compiled on first use, which a plain answer never needs.
_ESCAPES = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links and device strings
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_HIDDEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]"
_NO_LABEL = re.compile(r"[^A-Za-z0-9+#.-]")


def well_formed(text: str) -> str:
    """Join surrogate pairs that were split over chunks, and replace lone halves."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Drop terminal escapes and control characters."""
    return text if text.isprintable() else re.sub(_ESCAPES, "", well_formed(text))


def revealed(text: str) -> str:
    """Spell out what cannot be seen: dropping it could disguise a command that awaits consent."""
    if text.isprintable():
        return text
    return re.sub(_HIDDEN, lambda match: ascii(match[0])[1:-1], well_formed(text))


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def abridged(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return (
        f"{text[: most // 2]}\n… {len(text) - most:,} characters left out …\n{text[-most // 2 :]}"
    )


def last_lines(text: str, count: int = 8) -> str:
    lines = [line for line in printable(text[-4000:]).splitlines() if line.strip()]
    return "\n".join("  " + line[:300] for line in lines[-count:])


def fence_for(code: str) -> str:
    """Longer than any fence in it, so that it cannot close its block."""
    runs = re.findall(r"```+", code) if "```" in code else ()
    return "`" * max([3, *(len(run) + 1 for run in runs)])


def fenced(code: str, language: str = "") -> str:
    """As a Markdown block."""
    fence = fence_for(code)
    label, body = _NO_LABEL.sub("", language), code.removesuffix("\n")
    return f"{fence}{label}\n{body}\n{fence}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(items: Iterable[object], most: int = 3) -> str:
    names = [one_line(str(item)) for item in items]
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, if one is near."""
    nearest = get_close_matches(word, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def drop_end(chunks: list[str], length: int) -> int:
    """Take that many characters off the end. Returns how many more there were to take."""
    while chunks and length:
        last = chunks.pop()
        if len(last) > length:
            chunks.append(last[:-length])
        length = max(length - len(last), 0)
    return length
