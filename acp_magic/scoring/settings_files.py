"""Files that configure tests among much else: putting back that part of them alone."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import tomli_w

#: For each table that holds test settings: the way to it, and their keys in it.
type _Keys = tuple[tuple[tuple[str, ...], str], ...]

_IN_PYPROJECT: _Keys = (
    (("tool",), "pytest|pytest[-_]env|coverage|tox"),
    (("tool", "hatch", "envs"), "hatch-test|tests?"),
    (("project", "entry-points"), "pytest11"),
)
_IN_PACKAGE: _Keys = (
    ((), "jest|vitest|mocha|ava|tap|c8|nyc"),
    (("scripts",), "(pre|post)?(test|check)([:_-].*)?"),
)
_IN_SETUP: _Keys = (((), "tool:pytest|pytest|coverage:.*|tox:.*|testenv.*"),)
_TEST_RULE = re.compile(r"(?m)^(test|check)[\w-]*[ \t]*:(?!=).*\n?(?:(?:\t.*|[ ]*)\n|\t.*\Z)*")


def _table(data: Any, way: tuple[str, ...], *, make: bool = False) -> Any:
    for name in way:
        data = data.setdefault(name, {}) if make else data.get(name, {})
    return data


def _by_keys(
    keys: _Keys, load: Callable[[str], Any], dump: Callable[[Any], str]
) -> Callable[[str, str], str]:
    def restore(old_text: str, new_text: str) -> str:
        old, new = load(old_text), load(new_text)
        mixed = deepcopy(new)
        for way, pattern in keys:
            for key in list(filter(re.compile(pattern).fullmatch, _table(mixed, way))):
                del _table(mixed, way)[key]
            for key in filter(re.compile(pattern).fullmatch, _table(old, way)):
                _table(mixed, way, make=True)[key] = _table(old, way)[key]
        return new_text if mixed == new else dump(mixed)

    return restore


def _load_ini(text: str) -> dict[str, dict[str, str]]:
    (parser := configparser.RawConfigParser(strict=False)).read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(sections: dict[str, dict[str, str]]) -> str:
    (parser := configparser.RawConfigParser()).read_dict(sections)
    parser.write(text := io.StringIO())
    return text.getvalue()


def _make_rules(old_text: str, new_text: str) -> str:
    """Rules that the patch adds stay, as an old one may have come to need them."""
    old = {rule[0].partition(":")[0].strip(): rule[0] for rule in _TEST_RULE.finditer(old_text)}

    def as_before(rule: re.Match[str]) -> str:
        before = old.pop(rule[0].partition(":")[0].strip(), rule[0])
        return rule[0] if before.strip() == rule[0].strip() else before.rstrip("\n") + "\n"

    return "\n".join([_TEST_RULE.sub(as_before, new_text), *old.values()])


_RESTORERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": _by_keys(_IN_PYPROJECT, tomllib.loads, tomli_w.dumps),
    "package.json": _by_keys(_IN_PACKAGE, lambda text: json.loads(text or "{}"), json.dumps),
    "setup.cfg": _by_keys(_IN_SETUP, _load_ini, _dump_ini),
    "Makefile": _make_rules,
}
NAMES = _RESTORERS.keys()


def with_old_settings(name: str, old: bytes, new: bytes) -> bytes:
    """`new` itself, if its test settings are those of `old`.

    Also if either cannot be read: mending the file may be the task, and breaking it gains nothing.
    """
    try:
        after = new.decode("utf-8-sig")
        mixed = _RESTORERS[name](old.decode("utf-8-sig"), after)
    except ValueError, TypeError, AttributeError, RecursionError, configparser.Error:
        return new
    return new if mixed == after else mixed.encode()
