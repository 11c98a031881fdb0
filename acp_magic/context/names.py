"""Finding what the user named. A name is looked up, and never evaluated."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from acp_magic.context.attachment import Attachment
from acp_magic.context.files import describe_file
from acp_magic.context.values import describe
from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
from acp_magic.core.variables import value_of

MAX_ATTACHMENTS = 20
MAX_CHARACTERS = 500_000
MAX_BYTES_OF_IMAGES = 15_000_000
_VARIABLE = "var:"
_USAGE = "attach= takes names and paths, or a mapping such as {'df': df}"


def _unknown(word: str, namespace: Mapping[str, Any], path: Path, folder: Path) -> BadInput:
    known = [name for name in list(namespace) if isinstance(name, str) and name[:1] != "_"]
    with suppress(OSError, ValueError), os.scandir(path.parent) as entries:
        known += [os.path.join(os.path.dirname(word), e.name) for e in islice(entries, 2_000)]
    hint = suggestion(word[:200], sorted(known))
    if any(mark in word for mark in "[(") or word.partition(".")[0] in namespace:
        hint += " To attach the value of an expression, give it a name first."
    hint = hint or " Run the cell that defines it, or check the path."
    return BadInput(f"{word} is neither a variable nor a file in {folder}.{hint}")


def _named(given: object, namespace: Mapping[str, Any], folder: Path, whole: bool) -> Attachment:
    if not isinstance(given, str | os.PathLike):
        raise BadInput(f"{_USAGE}, not a bare {type(given).__name__}.")
    word = os.fsdecode(given)
    if not word.strip():
        raise BadInput("A name to attach is empty. Name a variable or a file.")
    name = word.removeprefix(_VARIABLE)
    path = Path(os.path.abspath(folder / os.path.expanduser(word)))
    if isinstance(given, str) and name in namespace:
        if name == word and os.path.isfile(path):
            raise BadInput(
                f"{word} is both a variable and a file. "
                f"Write {_VARIABLE}{word} for the variable, or ./{word} for the file."
            )
        return describe(name, value_of(name, namespace), whole=whole)
    if not os.path.exists(path):
        raise _unknown(name, namespace, path, folder)
    return describe_file(path, folder, whole=whole)


def attach(
    given: Sequence[str | os.PathLike[str]] | Mapping[str, Any],
    namespace: Mapping[str, Any],
    folder: str,
    *,
    whole: bool = False,
) -> tuple[Attachment, ...]:
    """Relative paths start at `folder`, which is also where the agent will look for them.

    With `whole`, digests cover all the data however large, as a recording needs.
    """
    if isinstance(given, str | os.PathLike):
        given = [given]
    if not isinstance(given, Mapping | Sequence):
        raise BadInput(f"{_USAGE}, not a bare {type(given).__name__}.")
    if len(given) > MAX_ATTACHMENTS:
        raise BadInput(
            f"There are {len(given):,} attachments, and the limit is {MAX_ATTACHMENTS}. "
            "Attach fewer, and name the other files in the prompt."
        )
    if isinstance(given, Mapping):
        found = [describe(str(name), value, whole=whole) for name, value in given.items()]
    else:
        found = [_named(word, namespace, Path(os.path.abspath(folder)), whole) for word in given]
    attachments = tuple(dict.fromkeys(found))
    for unit, total, limit in (
        ("characters", sum(len(a.text) for a in attachments), MAX_CHARACTERS),
        ("bytes of images", sum(len(a.image or b"") for a in attachments), MAX_BYTES_OF_IMAGES),
    ):
        if total > limit:
            raise BadInput(
                f"The attachments have {total:,} {unit}, and the limit is {limit:,}. Attach fewer."
            )
    return attachments
