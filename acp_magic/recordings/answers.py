"""A recorded turn, put together from its line and those that were added to it later."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import convert

from acp_magic.core.score import Score
from acp_magic.recordings.file import Line, Record

type Events = list[dict[str, Any]]

#: So many of a score's fields are written even if they are empty.
_ALWAYS = 3


class Verdict(NamedTuple):
    score: Score
    #: For a command, a digest of all that it could read; None if that is not known.
    inputs: str | None = None

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> Verdict:
        """Raises ValueError or LookupError if they are damaged."""
        defaults = {name: Score._field_defaults[name] for name in Score._fields[_ALWAYS:]}
        score = convert([(defaults | dict(fields))[name] for name in Score._fields], Score)
        if not 0 <= (score.value or 0) <= 1:
            raise ValueError("its score is not from 0 to 1")
        return cls(score, convert(fields.get("inputs"), str | None))

    def fields(self) -> dict[str, Any]:
        given = self.score._asdict().items()
        kept = {k: v for n, (k, v) in enumerate(given) if n < _ALWAYS or v not in (None, ())}
        return kept | {"inputs": self.inputs}


class Answer:
    def __init__(self, line: Line, record: Record) -> None:
        self.line, self.record = line, record
        self.lines = [line]
        #: By check: the line that has its latest verdict.
        self.verdicts: dict[str, tuple[Line, Any]] = {}
        #: The lines in which other notebooks say that they use it too.
        self.users: list[Line] = []

    def add(self, line: Line, record: Record) -> None:
        if "verdict" in record:
            self.verdicts[str(record.get("check"))] = line, record["verdict"]
        elif "events" in record:
            self.lines.append(line)
            self.record["turn"]["events"][record["after"] :] = record["events"]
        else:
            self.users.append(line)


def answers_in(lines: Iterable[Line]) -> list[Answer]:
    """The latest first."""
    answers: list[Answer] = []
    by_seal: dict[str | None, Answer] = {}
    for line in lines:
        if "turn" in (record := line.record()):
            answers.append(answer := Answer(line, record))
            by_seal[line.head.seal] = answer
        elif line.head.seal in by_seal:
            by_seal[line.head.seal].add(line, record)
    return answers[::-1]


def amendment(stored: Sequence[dict[str, Any]], events: Events) -> tuple[int, Events]:
    """How many of the stored events stay, and what follows them. Text that grew is not repeated."""
    kept = 0
    for index, event in enumerate(events):
        said = 0
        while kept < len(stored) and event["event"] in ("text", "thought"):
            piece = stored[kept].get("text", "")
            if stored[kept]["event"] != event["event"] or not event["text"].startswith(piece, said):
                break
            kept, said = kept + 1, said + len(piece)
            if said == len(event["text"]):
                break
        if "text" in event and said == len(event["text"]) and event["event"] != "notice":
            continue
        if said:
            return kept, [event | {"text": event["text"][said:]}, *events[index + 1 :]]
        if stored[kept : kept + 1] != [event]:
            return kept, events[index:]
        kept += 1
    return kept, []
