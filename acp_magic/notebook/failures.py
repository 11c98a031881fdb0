"""The last cell that failed, in the form that `%acp_fix` sends it."""

import hashlib
import os
import re
import traceback
from typing import NamedTuple

from acp_magic.context import Attachment
from acp_magic.context.fingerprint import without_local_paths
from acp_magic.core.text import abridged, printable

_MOST_TRACEBACK = 20_000
_CELL_FILE = re.compile(r'File "[^"]*(?:ipykernel_\d+[/\\]\d+\.py|<ipython-input-[^>]*>)"')
_INSTALLED = re.compile(r'File "[^"]*[/\\](?:site-packages|dist-packages|python3\.\d+)[/\\]')


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()


class Failure(NamedTuple):
    source: str
    error: BaseException

    def _traceback(self) -> str:
        frames = self.error.__traceback__
        while frames and f"{os.sep}IPython{os.sep}" in frames.tb_frame.f_code.co_filename:
            frames = frames.tb_next
        text = printable("".join(traceback.format_exception(type(self.error), self.error, frames)))
        text = _INSTALLED.sub('File "', _CELL_FILE.sub('File "<cell>"', text))
        return abridged(text, _MOST_TRACEBACK)

    def attachments(self) -> tuple[Attachment, ...]:
        # Frames inside libraries change with their versions, so a recording goes by the error.
        cause = _CELL_FILE.sub("", "".join(traceback.format_exception_only(self.error)))
        parts = (("failed cell", self.source, self.source), ("traceback", self._traceback(), cause))
        return tuple(
            Attachment(
                name,
                text,
                digest=_digest(identity),
                portable=_digest(without_local_paths(identity)),
            )
            for name, text, identity in parts
        )
