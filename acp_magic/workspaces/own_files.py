"""Knowing a recording or an export by how it starts."""

import re

START = 100
SUFFIXES = (".jsonl", ".json", ".html", ".md")
starts_ours = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{"version": \d+, "key": "\w+", "recorded": '
    rb"|.*Exported by acp-magic"
).match
