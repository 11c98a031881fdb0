"""Transcripts and comparisons as documents, each as a web page and as Markdown."""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from acp_magic.core.events import Diff
from acp_magic.core.text import fenced, one_line, printable, revealed
from acp_magic.core.turn import Turn
from acp_magic.render import wording
from acp_magic.render.bundle import bundle
from acp_magic.render.columns import Table, cards, score_table, table_forms
from acp_magic.render.export_page import page
from acp_magic.render.markup import markup


class Attached(NamedTuple):
    name: str
    text: str
    image: bytes | None
    mime: str | None


class Exchange(NamedTuple):
    """A turn with nothing private in it, the version of its agent, and what its prompt carried."""

    turn: Turn
    version: str
    attached: Sequence[Attached]
    lacks_earlier_turns: bool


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


def _attachment(attached: Attached) -> Part:
    name, text = f"Attached: {one_line(attached.name, 200)}", printable(attached.text).strip("\n")
    html, markdown = markup(t"<pre>{text}</pre>"), [literal(name), fenced(text, "text")]
    if attached.image:
        address = f"data:{attached.mime};base64,{b64encode(attached.image).decode()}"
        html = markup(t'{html}<img src="{address}" alt="{name}">')
        markdown.append(f"![{literal(name)}]({address})")
    return Part(
        markup(t'<details class="attached"><summary>{name}</summary>{html}</details>'),
        "\n\n".join(markdown),
    )


def prompt(exchange: Exchange) -> list[Part]:
    shown = printable(exchange.turn.prompt).strip("\n")
    asked = Part(markup(t'<div class="prompt">{shown}</div>'), fenced(shown, "text"))
    lost = note("This is a follow-up. Its earlier turns were not saved with it.")
    return [*[lost] * exchange.lacks_earlier_turns, asked, *map(_attachment, exchange.attached)]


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


def agents(runs: Iterable[tuple[str, Exchange]]) -> Part:
    """Who answered for each target, said once."""
    rows = dict.fromkeys(
        (target, turn.agent_name, version, one_line(turn.model or ""))
        for target, (turn, version, *_) in runs
    )
    return table([("agent", "name", "version", "model"), *rows])


def transcript(exchanges: Sequence[Exchange]) -> Report:
    speakers = ", ".join(dict.fromkeys(f"{e.turn.agent_name} ({e.version})" for e in exchanges))
    parts = [note(f"{len(exchanges):,} turn{'s' * (len(exchanges) > 1)} with {speakers}")]
    for number, exchange in enumerate(exchanges, 1):
        parts += [heading(f"Turn {number}"), *prompt(exchange), card(exchange.turn)]
    return Report("Transcript", parts, wide=False)


def _side_by_side(exchanges: Mapping[str, Exchange]) -> Iterator[Part]:
    """Of one prompt."""
    turns = {target: exchange.turn for target, exchange in exchanges.items()}
    forms = cards(turns)
    blocks = [forms["text/markdown"]]
    for target, turn in turns.items():
        if evidence := _evidence(turn):
            blocks += [f"### Details of {literal(target)}", *evidence]
    yield from prompt(next(iter(exchanges.values())))
    yield Part(forms["text/html"], "\n\n".join(blocks))


def comparison(conversations: Mapping[str, Sequence[Exchange]]) -> Report:
    """The last turn of each conversation is the one that is compared."""
    latest = {target: exchanges[-1] for target, exchanges in conversations.items()}
    # One agent may have had a follow-up that the others did not.
    earlier: dict[tuple[int, str], dict[str, Exchange]] = defaultdict(dict)
    for target, exchanges in conversations.items():
        for number, exchange in enumerate(exchanges[:-1], 1):
            earlier[number, exchange.turn.prompt][target] = exchange
    scores = score_table({target: exchange.turn for target, exchange in latest.items()})
    parts = [heading("Result"), Part(scores["text/html"], scores["text/markdown"])]
    for (number, _), exchanges_of_turn in sorted(earlier.items()):
        parts += [heading(f"Earlier turn {number}"), *_side_by_side(exchanges_of_turn)]
    parts += [heading("Answers"), *_side_by_side(latest), heading("Agents"), agents(latest.items())]
    return Report("Comparison", parts)
