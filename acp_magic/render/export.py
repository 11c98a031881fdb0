"""Transcripts and comparisons as documents, each as a web page and as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from acp_magic.core.events import Diff
from acp_magic.core.text import fenced, one_line, printable, revealed
from acp_magic.core.turn import Turn
from acp_magic.render import wording
from acp_magic.render.bundle import bundle
from acp_magic.render.columns import Table, columns, table_forms
from acp_magic.render.export_page import page
from acp_magic.render.markup import markup


class Part(NamedTuple):
    html: str
    markdown: str


class Report(NamedTuple):
    title: str
    parts: Sequence[Part]
    wide: bool = True

    def html(self) -> str:
        return page(
            self.title, markup(t"{[(part.html, '\n') for part in self.parts]}"), wide=self.wide
        )

    def markdown(self) -> str:
        blocks = [
            "[//]: # (Exported by acp-magic)",
            f"# {self.title}",
            *(part.markdown for part in self.parts),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"


def literal(text: str) -> str:
    """One line of text, which Markdown leaves as it is."""
    return re.sub(r"[\\`*_\[\]<>|&#$~]", r"\\\g<0>", " ".join(printable(text).split()))


def heading(text: str) -> Part:
    return Part(markup(t"<h2>{text}</h2>"), f"## {literal(text)}")


def note(text: str) -> Part:
    return Part(markup(t'<p class="note">{text}</p>'), literal(text))


def table(rows: Table) -> Part:
    forms = table_forms(rows)
    return Part(forms["text/html"], forms["text/markdown"])


def prompt(text: str) -> Part:
    shown = printable(text).strip("\n")
    return Part(markup(t'<div class="prompt">{shown}</div>'), fenced(shown, "text"))


def _diffs(turn: Turn) -> list[Diff]:
    if turn.changes:
        return turn.changes.diffs
    return [diff for c in turn.tools.values() if c.status == "completed" for diff in c.diffs]


def _evidence(turn: Turn) -> list[str]:
    """In Markdown, the diffs and the check's output, which a card holds in its folds."""
    blocks = []
    for diff in _diffs(turn):
        path = wording.local_path(diff.path, turn.cwd)
        blocks += [f"Diff of {literal(path)}:", fenced(revealed(diff.patch), "diff")]
    if turn.check and (detail := printable(wording.check_detail(turn.check))):
        blocks += ["Output of the check:", fenced(detail, "text")]
    return blocks


def card(turn: Turn) -> Part:
    forms = bundle(turn)
    return Part(forms["text/html"], "\n\n".join([forms["text/markdown"], *_evidence(turn)]))


def agents(runs: Iterable[tuple[str, Turn, str]]) -> Part:
    """From each turn's target and version: who answered, said once."""
    rows = dict.fromkeys(
        (target, turn.agent_name, version, one_line(turn.model or ""))
        for target, turn, version in runs
    )
    return table([("agent", "name", "version", "model"), *rows])


def transcript(turns: Sequence[Turn], versions: Sequence[str]) -> Report:
    speakers = dict.fromkeys(f"{t.agent_name} ({v})" for t, v in zip(turns, versions, strict=True))
    parts = [note(f"{len(turns):,} turn{'s' * (len(turns) > 1)} with {', '.join(speakers)}")]
    for number, turn in enumerate(turns, 1):
        parts += [heading(f"Turn {number}"), prompt(turn.prompt), card(turn)]
    return Report("Transcript", parts, wide=False)


def comparison(turns: Mapping[str, Turn], versions: Sequence[str]) -> Report:
    forms = columns(turns)
    blocks = [forms["text/markdown"]]
    for target, turn in turns.items():
        if evidence := _evidence(turn):
            blocks += [f"### Details of {literal(target)}", *evidence]
    parts = [
        prompt(next(iter(turns.values())).prompt),
        *(heading("Agents"), agents(zip(turns, turns.values(), versions, strict=True))),
        *(heading("Answers"), Part(forms["text/html"], "\n\n".join(blocks))),
    ]
    return Report("Comparison", parts)
