"""Programs with sub-commands: `git stash push` and `git log --grep push` are no `git push`.

Only a known program is read this way. In `rm a important.txt`, `a` is no sub-command.
"""

import re
from collections.abc import Callable, Sequence

from acp_magic.rules.words import Word

_CONTAINERS = (
    "builder buildx compose container exec image manifest network plugin run system volume"
)
_PACKAGES = "dlx exec explore global m multi npm recursive run run-script workspace workspaces x"
#: Each command that takes a sub-command, with those of them that can run another one.
#: After one of those, a denied word counts anywhere, as in `docker image push`.
PASSING_ON = {
    command: passing.split()
    for commands, passing in (
        ("git", "annex bisect config filter-branch for-each-repo lfs rebase submodule subtree svn"),
        ("git remote,git stash,git worktree", ""),
        ("gh", "alias"),
        ("gh issue,gh pr,gh release,gh repo,gh run,gh workflow", ""),
        ("docker,podman", _CONTAINERS),
        ("npm,pnpm,yarn", _PACKAGES),
        ("uv", "pip python run tool"),
        ("poetry", "run self"),
        ("conda,mamba,micromamba", "env run"),
        ("cargo", "hack release watch workspaces ws xtask"),
        ("kubectl", "debug exec run"),
        ("brew", "bundle"),
        ("uv pip,pip,pip3,apt,apt-get,systemctl", ""),
    )
    for command in commands.split(",")
}
#: The options before the sub-command that take a value. Of other programs, any may.
WITH_VALUE = {
    "git": "-C|-c|--git-dir|--work-tree|--namespace|--config-env|--attr-source|--super-prefix"
    "|--shallow-file"
}
#: In an option, it gives some command another name.
ALIAS = r"alias\."


def named_in(denied: Sequence[Word]) -> list[tuple[str, Word]]:
    """A rule's sub-commands, each after the command that it belongs to."""
    command, found = denied[0].text.rpartition("/")[2].lower(), []
    for word in denied[1:]:
        if command not in PASSING_ON or not word.text[:1].isalpha():
            break
        found.append((command, word))
        command += f" {word.text}"
    return found


def _places(command: str, words: Sequence[Word], start: int) -> list[int]:
    """Where its sub-command may be, as a word after an option may be that option's value."""
    places, valued, option = [], WITH_VALUE.get(command), ""
    for n, word in enumerate(words[start:], start):
        if valued and re.fullmatch(valued, option):
            option = ""
        elif word.text.startswith("-"):
            option = word.text
        else:
            places.append(n)
            if valued or not option or "=" in option:
                break
            option = ""
    return places


def may_match(
    words: Sequence[Word], denied: Sequence[Word], same: Callable[[Word, Word], bool]
) -> bool:
    """False only if the command surely runs another sub-command than the denied one."""
    start = 1
    for command, wanted in named_in(denied):
        places = _places(command, words, start)
        leading = words[start : places[-1] + 1 if places else None]
        if any(not word.exact or re.search(f"(?i){ALIAS}", word.text) for word in leading):
            return True
        # After a word such as `+nightly` or the `{}` of `find`, the sub-command is unknown.
        if places and not re.fullmatch(r"[a-z][\w-]*", words[places[-1]].text):
            return True
        if any(words[n].text in PASSING_ON[command] for n in places):
            return True
        matches = [n for n in places if same(words[n], wanted)]
        if len(matches) != 1:
            return bool(matches)
        start = matches[0] + 1
    return True
