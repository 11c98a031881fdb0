"""Getting prompts past IPython's input transformers unchanged."""

import re
from collections.abc import Sequence
from tokenize import TokenInfo
from typing import Self

from IPython.core.inputtransformer2 import EscapedCommand


class AcpLine(EscapedCommand):
    """Claims `%acp claude why?` before IPython reads its `?` as a request for help."""

    priority = 1

    @classmethod
    def find(cls, tokens_by_line: Sequence[Sequence[TokenInfo]]) -> Self | None:
        for tokens in tokens_by_line:
            first = next((token for token in tokens if token.string.strip()), None)
            if first and re.match(r"%acp(_fix)?\s+[^\s?]", first.line[first.start[1] :]):
                return cls(first.start)
        return None


def body_as_typed(raw_cell: str, line: str) -> str | None:
    """IPython strips `>>> ` and indents from a cell magic's body; the raw cell still has them."""
    header = re.match(r"\s*(?:%%(?!acp\b).*\n\s*)*%%acp\b(.*)\n", raw_cell)
    return raw_cell[header.end() :] if header and header[1].strip() == line.strip() else None


def is_assigned(raw_cell: str, line: str) -> bool:
    return re.search(rf"=\s*%acp\s+{re.escape(line.strip())}", raw_cell) is not None
