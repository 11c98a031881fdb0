"""What the demo agent can do. A pattern picks the job; the job is then really done."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from acp_magic.demo import notebook_skills, scoring_skills, summaries
from acp_magic.demo.chat import Chat
from acp_magic.demo.summaries import CannotDo, code, counted, table

HELP = """\
I am the **demo agent**: a few fixed rules, not a language model. I can:

- `list the files`
- `search for WORD`
- `summarise FILE`
- `write FILE: TEXT`, if you allow it
- `replace OLD with NEW in FILE`, each in backticks
- `what did I ask before?`
- `profile it`, given a table by `--with`
- `list the variables`, `inspect NAME` and `run python: CODE`, given `--kernel`
- `call FUNCTION(x=1)`, given `--tool`

For anything else, use a real agent. `%acp_agents` shows how to get one."""

_MOST_FILES = 2000
_MOST_BYTES = 5_000_000
_SKIPPED = ("__pycache__", "node_modules")
_DATA = r"`json\n(?P<data>\{.*\n\})\n`"
_FILE = r"""[`'"]?(?P<name>[^\s`'":]*[^\s`'":.?,!])[`'"]?"""


def _files(folder: Path) -> Iterator[Path]:
    def walk() -> Iterator[Path]:
        for root, folders, names in os.walk(folder):
            folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SKIPPED)
            yield from (Path(root, name) for name in sorted(names) if name[0] != ".")

    return (p for p in itertools.islice(walk(), _MOST_FILES) if p.is_file() and not p.is_symlink())


def _inside(chat: Chat, name: str) -> Path:
    path = (chat.folder / name).resolve()
    if not path.is_relative_to(chat.folder):
        raise CannotDo(f"{code(name)} is outside my folder, so I leave it alone.")
    return path


def _read(path: Path) -> str:
    if not path.is_file():
        raise CannotDo(f"There is no file {code(path.name)} here. Try `list the files`.")
    if path.stat().st_size > _MOST_BYTES:
        raise CannotDo(f"{code(path.name)} is over {_MOST_BYTES // 10**6} MB, too much for me.")
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise CannotDo(f"{code(path.name)} is not UTF-8 text.")
    return text


def _use(chat: Chat, kind: str, title: str, path: Path) -> None:
    chat.end_tool(chat.begin_tool(kind, title, path, []), worked=True)


def list_files(chat: Chat) -> None:
    names = [code(str(path.relative_to(chat.folder))) for path in _files(chat.folder)]
    _use(chat, "search", "List files", chat.folder)
    shown = names[: 40 if chat.thorough else 8]
    amount = (
        f"at least {_MOST_FILES:,} files" if len(names) == _MOST_FILES else counted(names, "file")
    )
    if len(shown) < len(names):
        shown.append(f"and {len(names) - len(shown):,} more")
    listing = "\n\n- " + "\n- ".join(shown) if chat.thorough else " " + ", ".join(shown)
    chat.say(f"This folder has {amount}" + (f":{listing}" if names else "."))


def search(chat: Chat, word: str) -> None:
    hits = []
    for path in _files(chat.folder):
        try:
            lines = [] if path.suffix == ".ipynb" else _read(path).splitlines()
        except CannotDo, OSError:
            continue
        name = code(str(path.relative_to(chat.folder)))
        matching = (hit for hit in enumerate(lines, 1) if word.lower() in hit[1].lower())
        hits += [(name, str(number), code(line.strip()[:100])) for number, line in matching]
    _use(chat, "search", f"Search for {word}", chat.folder)
    files = {hit[0] for hit in hits}
    chat.say(f"{code(word)} is on {counted(hits, 'line')} in {counted(files, 'file')}.")
    if hits and chat.thorough:
        chat.say("\n\n" + table(("file", "line", "text"), hits[:20]))


def summarise(chat: Chat, name: str) -> None:
    path = _inside(chat, name)
    text = _read(path)
    steps = [f"Read {name}", "Describe what it holds"]
    chat.plan(steps, done=0)
    _use(chat, "read", f"Read {name}", path)
    chat.plan(steps, done=1)
    headline, detail = summaries.describe(name, text)
    chat.say(f"{headline}\n\n{detail}" if chat.thorough else headline)
    chat.plan(steps, done=2)


def write(chat: Chat, name: str, text: str) -> None:
    _save(chat, name, new := text.rstrip("\n") + "\n")
    chat.say(f"I wrote {counted(new.splitlines(), 'line')} to {code(name)}.")


def replace(chat: Chat, old: str, new: str, name: str) -> None:
    """The brief model stops at the first place."""
    text = _read(_inside(chat, name))
    if not (places := re.findall(re.escape(old), text)[: None if chat.thorough else 1]):
        raise CannotDo(f"{code(name)} has no {code(old)}.")
    _save(chat, name, text.replace(old, new, len(places)))
    chat.say(f"I replaced {code(old)} with {code(new)} in {counted(places, 'place')}.")


def _save(chat: Chat, name: str, new: str) -> None:
    path = _inside(chat, name)
    old = _read(path) if path.exists() else None
    diff = {"type": "diff", "path": str(path), "oldText": old, "newText": new}
    tool_id = chat.begin_tool("edit", f"Write {name}", path, [diff])
    if not chat.may(tool_id):
        chat.end_tool(tool_id, worked=False)
        raise CannotDo(f"That was not allowed, so I did not write {code(name)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(new, "utf-8")
    chat.end_tool(tool_id, worked=True)


def recall(chat: Chat) -> None:
    asked = [code(" ".join(prompt.split())[:200]) for prompt in chat.earlier]
    if not asked:
        chat.say("Nothing yet: this is our first turn.")
    elif chat.thorough:
        chat.say("You asked:\n\n" + "\n".join(f"{n}. {text}" for n, text in enumerate(asked, 1)))
    else:
        chat.say(f"You last asked: {asked[-1]}")


_RULES: tuple[tuple[Callable[..., None], str], ...] = (
    (scoring_skills.judge, rf"^You are a judge\.[^\n]*(?P<rubric>.*?)\nThe JSON below.*?{_DATA}"),
    (scoring_skills.write_task, rf"^You write a task\..*?{_DATA}"),
    (notebook_skills.explain_failure, r"^This notebook cell failed"),
    (notebook_skills.run_python, r"^\s*run python:(?P<source>.+)"),
    (notebook_skills.call_function, r"^\s*call (?P<source>\w+\(.*\))"),
    (notebook_skills.inspect_variable, r"^\s*inspect `?(?P<name>\w+)"),
    (notebook_skills.list_variables, r"^\s*(?:list|which|what)\b[^\n]*\bvariables\b"),
    (notebook_skills.profile, r"^\s*profile\b"),
    (
        write,
        rf"^\s*(?:write|create)\s+(?:(?:a|the|to|file)\s+)*{_FILE}"
        r"\s*(?::|with\b|\n)[ ]?\n?(?P<text>.+)",
    ),
    (replace, r"\breplace `(?P<old>[^`]+)` with `(?P<new>[^`]+)` in `(?P<name>[^`]+)`"),
    (summarise, rf"\b(?:summari[sz]e|describe)\s+(?:(?:the|file)\s+)*{_FILE}"),
    (search, r"""\b(?:search|grep|look)\b[^\n]*?\bfor\s+[`'"]?(?P<word>[^`'"\n?]*[^`'"\s?.])"""),
    (recall, r"\bwhat (?:did|have) I\b|\brecall\b"),
    (list_files, r"\b(?:list|show|what|which)\b[^\n]*\bfiles\b|^\s*ls\s*$"),
)


def respond(chat: Chat, prompt: str) -> None:
    for skill, pattern in _RULES:
        if match := re.search(pattern, prompt, re.IGNORECASE | re.DOTALL):
            rule = skill.__name__.replace("_", " ")
            chat.think(f'I follow rules, with no language model. This matches "{rule}".')
            try:
                skill(chat, **match.groupdict())
            except CannotDo as reason:
                chat.say(str(reason))
            return
    chat.say(HELP)
