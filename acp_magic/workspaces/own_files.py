"""Knowing a recording, an export, a saved batch or a table of results by how it starts."""

import re
from contextlib import suppress

START = 100
SUFFIXES = (".jsonl", ".json", ".html", ".md")
starts_ours = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{"version": \d+, "key": "\w+", "recorded": '
    rb'|(\xef\xbb\xbf)?\s*\{"version": \d+, "saved_batch": '
    rb"|.*Exported by acp-magic"
).match

_OUR_COLUMN = re.compile(
    rb"\b(duration_s|first_token_s|startup_s|replayed|files_changed|tool_calls|cost_usd|passed"
    rb"|pass_rate|ci_low|median_s)\b"
)
_COMMON_COLUMN = re.compile(rb"\b(task|target|agent)\b")


def is_our_table(path: str) -> bool:
    if path.endswith((".csv", ".tsv", ".json", ".jsonl")):
        with suppress(OSError), open(path, "rb") as file:
            header = file.readline(2000)
            return len(set(_OUR_COLUMN.findall(header))) + bool(_COMMON_COLUMN.search(header)) > 1
    return False
