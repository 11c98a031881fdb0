"""Telling a secret from a setting, in variables, `.env` files and what a tool has printed."""

import io
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
lazy from urllib.parse import quote, unquote

lazy from dotenv.parser import parse_stream

from acp_magic.recordings.shapes import is_placeholder, passwords_in

_LARGEST_ENV_FILE = 1_000_000
#: A name with none of these is no secret's, which spares most variables the patterns below.
_SIGNS = ("KEY", "TOKEN", "SECRET", "PASS", "CRED", "COOKIE", "AUTH", "HOOK")
_ENDINGS = ("_PWD", "_PW", "PAT")
_PASSWORD_NAME = r"PASSW|PASSPHRASE|(^|_|PG)PASS$|._PWD?$"
_SECRET_NAME = (
    rf"{_PASSWORD_NAME}|SECRET(?!AR)|TOKEN(?!S|IZ)|(API|AUTH|ACCESS)_TOKENS|CREDENTIAL|COOKIE|AUTHORIZATION|WEBHOOK"
    r"|(API|ACCESS|PRIVATE|LICENSE|MASTER|ENCRYPTION|SIGNING)_?KEY|(^|_)(PAT|AUTH)$"
)
#: It tells something about a secret, and is none itself.
_ABOUT_ONE = (
    r"_(FILE|PATH|DIR|NAME|TYPE|LENGTH|LIMIT|COUNT|SIZE|TTL|ENDPOINT|HOST|DOMAIN|REGION|ENABLED"
    r"|COLUMN|COL|FIELD|PREFIX|BACKEND|PROVIDER|STORE|ALGORITHM|MODE|CHANNEL)$"
    r"|_(ENCODING|MODEL|FORMAT|SCOPE|AUDIENCE|ISSUER|VERSION|EXPIRY|TIMEOUT|HASHER)$"
    r"|(^|_)(PUBLIC|PUBLISHABLE|PAGE|NEXT|CACHE|OBJECT|S3|IDEMPOTENCY|GPG)_(KEY|TOKEN)$"
    r"|(^|_)(MAX|EOS|BOS|PAD|UNK|SEP|CLS|MASK|STOP)_TOKEN$"
)
_OF_A_TABLE = (
    "SORT|ORDER|GROUP|JOIN|MERGE|INDEX|PRIMARY|FOREIGN|UNIQUE|PARTITION|RANGE|LOOKUP|LABEL|PROJECT"
)
_SETTING = (
    r"(?i:true|false|yes|no|on|off)|[01]|\$\{\w+\}|\$[A-Z_]+|[\w.~/-]*/[\w.-]+\.[a-z]{2,5}"
    r"|[\w.-]+\.(json|pem|ya?ml)"
)
_ASSIGNED = (
    r"(?im)(?:key|token|secret|passw(?:or)?d|pwd|pass)"
    r"""(["']?[ \t]{0,9}[:=][ \t]{0,9}["']?)([^\s"'`,;()\[\]{}]{6,200}+)(?=["',\r]|$)"""
)


class Secret(NamedTuple):
    text: str
    name: str
    #: A plain word also turns up in its own right, so it is a secret only beside its name.
    anywhere: bool = True


def _looks_random(value: str) -> bool:
    """It has a long run in which letters, capitals and digits take turns, unlike a class's name."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        parts = re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", run)
        is_name = re.search(r"[A-Z][a-z]{4}", run) and len(run) > 3 * len(parts)
        if not is_name and len(parts) >= (4 if re.search(r"\d", run) else 8):
            return True
    return False


def _is_plain(value: str) -> bool:
    """Too short to tell from other text, or a word that one could say."""
    is_word = re.fullmatch(r"(?i)(?!.*[^aeiouy]{5})[a-z]{1,12}", value)
    in_one_case = value.islower() or value.isupper() or value.istitle()
    return len(value) < (8 if value.isdigit() else 6) or bool(is_word and in_one_case)


def _is_words(value: str) -> bool:
    parts = re.split(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z][a-z])", value)
    return all(re.fullmatch(r"([A-Z]?[a-z]{1,14}|[A-Z]{1,14})?\d{0,4}", part) for part in parts)


def _is_secret(name: str, value: str) -> bool:
    name = name.upper().replace("-", "_")
    has_sign = name.endswith(_ENDINGS) or any(sign in name for sign in _SIGNS)
    if not has_sign or re.search(_ABOUT_ONE, name):
        return False
    if re.fullmatch(_SETTING, value) or (
        name.endswith(("_USER", "_USERNAME")) and _is_words(value)
    ):
        return False
    if re.search(_PASSWORD_NAME, name):
        return True
    if "://" in value:  # Only a webhook's address is the secret as a whole.
        return "WEBHOOK" in name and value.rstrip("/").count("/") > 2
    if os.path.isabs(value) and os.path.exists(value):
        return False
    if re.search(_SECRET_NAME, name):
        return not (value.isdigit() and len(value) < 8)
    # Most other keys are those of tables and caches.
    is_column = _is_words(value) and ("-" not in value or re.search(_OF_A_TABLE, name))
    return bool(re.search(r"KEY(?![A-Z])", name)) and len(value) >= 8 and not is_column


def _forms(name: str, value: str) -> Iterator[Secret]:
    """As it may be quoted: in a header, a URL or JSON, or a line at a time as in a diff."""
    bare = value.removeprefix("Bearer ").strip()
    lines = [line for line in value.splitlines() if len(line) >= 16 and "-----" not in line]
    forms = [bare, quote(bare, safe="", errors="replace"), json.dumps(bare)[1:-1], *lines]
    return (Secret(form, name) for form in dict.fromkeys(forms) if form)


@lru_cache(maxsize=4096)
def _in_variable(name: str, value: str, declared: bool = False) -> tuple[Secret, ...]:
    found = [
        text for start, end, _ in passwords_in(value) if not _is_plain(text := value[start:end])
    ]
    found += map(unquote, list(found)) if found else ()
    if declared or (value and _is_secret(name, value)):
        if declared or not (_is_plain(value) or is_placeholder(value)):
            found.append(value)
        else:
            return (Secret(value, name, anywhere=False),)
    return tuple(form for text in found for form in _forms(name, text))


def in_variables(variables: Iterable[tuple[str, str]], named: Collection[str]) -> list[Secret]:
    """`named` are those that the user has declared to be secret."""
    return [s for name, value in variables for s in _in_variable(name, value, name in named)]


def is_env_file(name: str) -> bool:
    is_one = name.startswith(".env") or name.endswith(".env")
    return is_one and not name.endswith((".example", ".sample", ".template", ".dist"))


@lru_cache(maxsize=64)
def _variables(data: bytes) -> tuple[tuple[str, str], ...]:
    text = data.decode(json.detect_encoding(data), errors="replace")
    # A key that was commented out may still be valid.
    bindings = parse_stream(io.StringIO(re.sub(r"(?m)^[ \t]*#+", "", text), newline=None))
    return tuple((one.key, one.value) for one in bindings if one.key and one.value)


def _in_env_data(data: bytes, named: Collection[str]) -> list[Secret]:
    variables = _variables(data[:_LARGEST_ENV_FILE])
    # Here a value that was made at random is a secret under any name.
    made_up = [
        name
        for name, value in variables
        if re.fullmatch(r"[\w+/=-]{24,}", value) and _looks_random(value)
        if not re.search(rf"(?i){_ABOUT_ONE}|(ID|SHA|COMMIT|REVISION|HASH|BUCKET)$", name)
    ]
    return in_variables(variables, [*named, *made_up])


def in_env_file(path: str, named: Collection[str]) -> list[Secret]:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # A pipe, as password managers mount, would never end.
            with open(path, "rb") as file:
                return _in_env_data(file.read(_LARGEST_ENV_FILE), named)
    return []


def settings_in(data: bytes) -> list[tuple[str, str]]:
    """The variables of a `.env` file, with no value where that holds a secret."""
    secret = {one.name for one in _in_env_data(data, ())}
    return [
        (name, "" if name in secret or passwords_in(value) else value)
        for name, value in _variables(data[:_LARGEST_ENV_FILE])
    ]


def in_output(text: str) -> Iterator[Secret]:
    """Those of files and variables that we have not seen, so that no answer can repeat them."""
    for start, end, _ in passwords_in(text):
        if not _is_plain(text[start:end]):
            yield Secret(text[start:end], "password")
    for match in re.finditer(_ASSIGNED, text):
        name = re.split(r"[^\w-]", text[max(match.start() - 60, 0) : match.start(1)])[-1]
        value, is_quoted = match[2], match[1][-1] in "'\""
        # In code, what follows the name is more often another name than a value.
        is_name = re.fullmatch(r"[A-Za-z_.-]+\d?" if is_quoted or name.isupper() else ".*", value)
        is_value = _looks_random(value) or not (is_name or is_placeholder(value))
        if is_value and (name.isupper() or re.search(_SECRET_NAME, name.upper())):
            yield from _in_variable(name, value)
