"""A recorded turn, put together from its line and those that were added to it later."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from acp_magic.recordings.file import Line, Record

type Events = list[dict[str, Any]]


class Verdict(NamedTuple):
    passed: bool
    output: str
    problem: str | None
    #: For a command, a digest of all that it could read; None if that is not known.
    inputs: str | None = None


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
