"""A change's message as a prompt, and what keeps that from being a fair one."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from acp_magic.core.text import printable, some_of
from acp_magic.evaluation.mining.candidates import Candidate, is_source
from acp_magic.workspaces.contents import Contents
from acp_magic.workspaces.patch import is_test_file

_LONGEST, _FEWEST_WORDS, _MOST_NAMES = 10_000, 3, 40
_NO_PART = re.compile(
    r"(?im)^[ \t]*(?:[\w-]+-(?:by|to|id|on|session|with|sha):[ \t]"
    r"|(?:cc|reviewers?|see-also|pr-url):[ \t]"
    r"|(?:refs?|link|bug|changelog|differential revision):[ \t]+\S+$"
    r"|(?:fixes|closes|resolves):? +(?:#\d+|https?://\S+|[0-9a-f]{7,40}\b.*)\.?$"
    r"|\(cherry picked from commit |this reverts commit |see merge request |\W*generated with \["
    r"|-{5,}$|#? ?conflicts:$|#\t).*\n?"
)
_MERGE_LINE = re.compile(
    r"(?m)^(?:\* )?(?:Merge (?:pull request #\d|(?:remote-tracking )?(?:branch|tag)(?:es)? ')"
    r"|Merged in \S+ \(pull request).*\n?"
)
_DIFF = re.compile(r"(?ms)^(?:```diff$|diff --git |--- a/).*")
_SAYS_NOTHING = re.compile(
    r"a(dd|ddress|lso|nd?|pply)|bugs?|changes?|cleanup|code|comments|feedback|fix(e[sd])?"
    r"|follow(up)?|for|from|i[nt]|issue|minor|misc|more|o[fn]|pr|py|refactor|revert|review"
    r"|small|some|stuff|tests?|th(e|is)|to|tweak|up|update[sd]?|wip|with"
).fullmatch
_DEFINES = re.compile(
    r"(?m)\b(?:def|class|function\*?|fn|func|struct|enum|trait|interface|type) +(\w+)"
    r"|^(?:export +)?(?:(?:const|let|var) +)?(\w+) *(?::[^=\n]+)?=[^=]|\bexports\.(\w+)"
)
#: What source may define, and how a test would then use it: a parameter, an attribute, an option.
_OTHER_NAMES = (
    (r"[(,]\s*(\w+) *(?::[^=\n,]+)?[=,)]", r"[(,]\s*(\w+)=[^=]"),
    (r"(?m)(?:\b(?:self|this)\.|^ +)(\w+) *(?::[^=\n]+)?(?:=[^=]|\(.*\) *\{$)", r"\.(\w+)"),
    (r"""["'](--[\w-]+)["']""", r"(--[\w-]+)"),
)


def _cleaned(message: str) -> str:
    # A subject such as "BUG: ..." is no trailer.
    subject, _, body = _DIFF.sub("", printable(message)).partition("\n")
    text = _MERGE_LINE.sub("", f"{subject}\n{_NO_PART.sub('', body)}")
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m) *\(#\d+\) *$", "", text)).strip()


def prompt_of(candidate: Candidate) -> str:
    """For a merged branch, the messages of its commits follow that of the merge."""
    prompt = ""
    for text in (_cleaned(commit.message) for commit in (candidate.commit, *candidate.merged)):
        if prompt and text.startswith(prompt):
            prompt = text
        elif text not in prompt and len(prompt) + len(text) < _LONGEST:
            prompt += f"\n\n{text}" if prompt else text
    return prompt or _cleaned(candidate.commit.message)[:_LONGEST]


def _text(files: Contents, wanted: Callable[[str], object]) -> str:
    return "\n".join(f.data.decode(errors="replace") for p, f in files.items() if f and wanted(p))


def _words(text: str) -> set[str]:
    return {*re.findall(r"\w+", text), *re.findall(r"--[\w-]+", text)}


def _defined(code: str) -> set[str]:
    return {name for names in _DEFINES.findall(code) for name in names if name}


def new_names(before: Contents, after: Contents, was_there: Callable[[str], bool]) -> list[str]:
    """Those that the solution brings in, and that its tests use."""
    source, tests = _text(after, is_source), _text(after, is_test_file)
    names = _defined(source) & _words(tests)
    for defining, using in _OTHER_NAMES:
        names |= {*re.findall(defining, source)} & {*re.findall(using, tests)}
    imports = _words("\n".join(re.findall(r".*\b(?:import|require|from)\b.*", tests)))
    new_files = (path for path in after if after[path] and not before[path] and is_source(path))
    names |= imports & {PurePosixPath(path).stem for path in new_files}
    own = {*re.findall(r"\b(?:def|class|function) +(\w+)", tests)}
    unseen = sorted(names - own - _words(_text(before, bool)))[:_MOST_NAMES]
    return [name for name in unseen if len(name) > 1 and not was_there(name)]


def lacking(names: Iterable[str], prompt: str) -> list[str]:
    given = _words(prompt)
    return [name for name in names if name not in given]


def warning_on(prompt: str, names: Iterable[str]) -> str | None:
    words = {w for w in re.findall(r"[^\W\d_]{2,}", prompt.lower()) if not _SAYS_NOTHING(w)}
    # Some languages have no spaces between their words.
    is_thin = len(words) < _FEWEST_WORDS and len(re.findall(r"[\u3040-\u9fff]", prompt)) < 10
    needed = some_of(lacking(names, prompt), 5)
    warnings = [
        "Its message is too thin." * is_thin,
        needed and f"Its tests need {needed}, which the prompt does not name.",
    ]
    return " ".join(filter(None, warnings)) or None
