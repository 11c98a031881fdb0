"""Telling that a run went to the network for the project itself, where its solution is."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from acp_magic.core.turn import ToolCall, Turn
lazy from acp_magic.turns.isolation import Origin
lazy from acp_magic.workspaces.checkout import Checkout

_MANIFESTS = {
    "pyproject.toml": r"""(?ms)^\[(?:project|tool\.poetry)\].*?^name *= *["']([^"'\n]+)""",
    "setup.cfg": r"(?ms)^\[metadata\].*?^name *= *(\S+)",
    "setup.py": r"""\bname *= *["']([\w.-]+)""",
    "package.json": r'"name"\s*:\s*"([^"]+)"',
    "Cargo.toml": r'(?ms)^\[package\].*?^name *= *"([^"]+)',
}
_OWN_ADDRESS = re.compile(
    r"""(?im)^\W*(?:source[ \w]*|repository|homepage|url)\W+(?:git\+)?"""
    r"https://(?:github|gitlab)\.com/([\w.-]+/[\w.-]+)"
)
_REMOTE = re.compile(r"[^/]+\.\w+(?::\d+)?[:/].*?([\w.-]+/[\w.-]+)/?$")
_FETCHES = r"https?://|git@|\b(?:gh|glab|curl|wget) |\bgit\b.* (?:clone|fetch|pull|ls-remote)\b"
_INSTALLS = (
    r"(?:\b(?:pip[\d.x]*|uv|conda|mamba|micromamba|poetry|npm|pnpm|yarn|bun|cargo)\b[^;&|\n]*?"
    r" (?:install|download|add|i|pack|update|--with|--from)|\b(?:uvx|npx))(?: [^;&|\n]*)? ['\"]?"
)
_REGISTRIES = (
    r"(?:pypi\.\w+\.?\w*/(?:project|pypi|simple)|pythonhosted\.org/\S*|npmjs\.\w+(?:/package)?"
    r"|unpkg\.com|jsdelivr\.net/npm|crates\.io\S*|docs\.rs)/"
)


def names_of(origin: Origin) -> list[str]:
    """Its repositories, as `repository OWNER/NAME`, and its packages, as `package NAME`."""
    selection, packages = origin.selection, []
    found = (_REMOTE.search(url) for url in Checkout(selection.origin).remotes())
    repositories = [match[1] for match in found if match]
    for folder in {selection.origin, selection.cwd}:
        for name, pattern in _MANIFESTS.items():
            file = origin.read((folder / name).relative_to(selection.origin).as_posix())
            text = file.data.decode(errors="replace") if file else ""
            packages += re.findall(pattern, text)[:1]
            repositories += _OWN_ADDRESS.findall(text)
    named = (f"repository {name.removesuffix('.git')}" for name in repositories)
    return sorted({*named, *(f"package {name}" for name in packages)})


@lru_cache(maxsize=64)
def _patterns(names: tuple[str, ...]) -> list[re.Pattern[str]]:
    def patterns() -> Iterator[str]:
        for kind, _, name in (one.partition(" ") for one in names):
            spelt = "[-_.]".join(map(re.escape, re.split(r"[-_.]", name)))
            if kind == "repository":
                yield rf"(?m)^(?=.*(?:{_FETCHES})).*(?<![\w.-]){spelt}(?![\w-])"
            else:
                yield rf"{_INSTALLS}{spelt}(?![\w./-])|{_REGISTRIES}{spelt}(?!\w|-[a-z])"
                yield rf"https?://{spelt}\.readthedocs\.io"

    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns()]


def _subject(call: ToolCall) -> str:
    is_remote = call.kind == "fetch" or (call.name or "").startswith("mcp__")
    return call.command or call.url or (f"{call.title} {call.input}" if is_remote else "")


def fetched(turn: Turn, names: Sequence[str]) -> bool:
    """By what its calls say: a script that it wrote and ran is not looked into."""
    calls = (call for call in turn.tools.values() if call.status != "denied")
    lines = (
        line[:2000] for call in calls for line in _subject(call).replace("\\\n", " ").split("\n")
    )
    return any(pattern.search(line) for line in lines for pattern in _patterns(tuple(names)))
