"""Files: images as images, small text as content, and the rest by reference."""

import re
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from acp_magic.context.attachment import Attachment
from acp_magic.context.fingerprint import Fingerprint
from acp_magic.context.images import MAX_IMAGE_BYTES
from acp_magic.core.errors import BadInput
from acp_magic.core.text import well_formed

MAX_CONTENT = 100_000
_MAX_READ_WHOLE, _BLOCK = 32_000_000, 1 << 20
_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def _png_pixels(data: bytes) -> bytes:
    """A PNG without its metadata, which names the program that wrote it, or its compression."""
    head, packed, at = [], [], 8
    while at < len(data):
        size, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        if kind == b"IDAT":
            packed.append(data[at + 8 : at + 8 + size])
        elif kind in (b"IHDR", b"PLTE", b"tRNS"):
            head.append(data[at + 8 : at + 8 + size])
        at += size + 12
    stream = zlib.decompressobj()
    rows = stream.decompress(b"".join(packed), _MAX_READ_WHOLE)
    if not stream.eof and not stream.unconsumed_tail:
        raise zlib.error("it is cut short")
    return b"".join([*head, rows, stream.unconsumed_tail])


def _image(name: str, file: BinaryIO, size: int, mime: str, found: Fingerprint) -> Attachment:
    if size > MAX_IMAGE_BYTES:
        raise BadInput(
            f"{name} has {size:,} bytes, and the limit for an image file is {MAX_IMAGE_BYTES:,}. "
            "Open it with PIL.Image.open() and attach that variable, which is scaled to fit."
        )
    data = file.read()
    try:
        found.add_bytes(_png_pixels(data) if mime == "image/png" else data)
    except zlib.error as problem:
        raise BadInput(f"{name} is a damaged PNG ({problem}). Save it again.") from None
    return Attachment(name, "An image file, attached.", data, mime, found.digest())


def _read(name: str, path: Path, file: BinaryIO, size: int, found: Fingerprint) -> Attachment:
    found.note("file", name)
    start = file.read(12)
    file.seek(0)
    for mime, signature in _IMAGES.items():
        if re.match(signature, start):
            return _image(name, file, size, mime, found)

    text = None
    if size > _MAX_READ_WHOLE:
        for _ in found.blocks(size, _BLOCK):
            found.add_bytes(file.read(_BLOCK))
    else:
        data = file.read(_MAX_READ_WHOLE)
        with suppress(UnicodeDecodeError):
            text = None if b"\0" in data else data.decode("utf-8-sig").replace("\r\n", "\n")
        found.add_bytes(data if text is None else found.text(text).encode())
    if text is None or len(text) > MAX_CONTENT:
        reason = "too large" if text or size > _MAX_READ_WHOLE else "not UTF-8 text"
        text = f"A file of {size:,} bytes, not included as it is {reason}."
        return Attachment(name, text, digest=found.digest(), path=path)
    return Attachment(name, text, digest=found.digest())


def describe_file(path: Path, folder: Path, *, whole: bool) -> Attachment:
    inside = path.is_relative_to(folder)
    name = well_formed(path.relative_to(folder).as_posix() if inside else path.name)
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name files in it, or use --add-dir.")
    if not path.is_file():
        raise BadInput(f"{path} is not a regular file. Save its content to one, and attach that.")
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            attachment = _read(name, path, file, size, found := Fingerprint(whole=whole))
            if not found.is_local:
                return attachment
            file.seek(0)
            portable = _read(name, path, file, size, Fingerprint(whole=whole, portable=True))
            return replace(attachment, portable=portable.digest)
    except OSError as problem:
        raise BadInput(f"{path} cannot be read: {problem.strerror}. Attach a copy.") from None
