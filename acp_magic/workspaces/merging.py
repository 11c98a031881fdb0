"""A three-way merge of the user's files and the agent's, in memory."""

from collections.abc import Mapping

from acp_magic.core.errors import AcpError
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.git import GitFailed, blank_repository, git


class _Conflict(Exception):
    """Says what each side did."""


def merge(users: Contents, base: Contents, agents: Contents, moves: Mapping[str, str]) -> Contents:
    """All three name the same paths. The user's edits follow a file that the agent moved."""
    users, base, conflicts = dict(users), dict(base), {}
    for old, new in moves.items():
        if base[old] and not (base[new] or users[new]):
            if not users[old]:
                conflicts[old] = "you deleted it, and the agent renamed it"
                continue
            users[new], base[new], users[old] = users[old], base[old], base[old]
    merged = {}
    for path, agents_file in agents.items():
        try:
            merged[path] = _merge_file(users[path], base[path], agents_file)
        except _Conflict as conflict:
            conflicts[path] = str(conflict)
    if conflicts:
        listed = "".join(f"  {path}: {cause}\n" for path, cause in sorted(conflicts.items()))
        raise AcpError(
            f"The changes conflict with your own, so none was applied:\n{listed}"
            "Undo your edits there, or ask again."
        )
    return merged


def is_taken_back(users: Content | None, applied: Content | None, start: Content | None) -> bool:
    """Whether nothing is left of what was applied to a file, as after `git checkout`."""
    try:
        return applied != start and _merge_file(users, applied, start) == users
    except _Conflict:
        return False


def _merge_file(
    users: Content | None, base: Content | None, agents: Content | None
) -> Content | None:
    if users in (base, agents):
        return agents
    if agents == base:
        return users
    if base is None:
        raise _Conflict("you and the agent both created it")
    if users is None:
        raise _Conflict("you deleted it, and the agent changed it")
    if agents is None:
        raise _Conflict("you changed it, and the agent deleted it")
    if users.is_link or base.is_link or agents.is_link:
        raise _Conflict("you and the agent both changed this link")
    mode = agents.mode if users.mode == base.mode else users.mode
    return Content(mode, _merge_bytes(users.data, base.data, agents.data))


def _merge_bytes(users: bytes, base: bytes, agents: bytes) -> bytes:
    if users in (base, agents):
        return agents
    if agents == base:
        return users
    sides = {"user": users, "base": base, "agent": agents}
    if any(b"\0" in data for data in sides.values()):
        raise _Conflict("you and the agent both changed this binary file")
    with blank_repository() as folder:
        for name, data in sides.items():
            (folder / name).write_bytes(data)
        try:
            return git(folder, folder, "merge-file", "--stdout", *sides, user_settings=False)
        except GitFailed as error:
            cause = error.said.strip() or "you and the agent changed the same or adjacent lines"
            raise _Conflict(cause) from None
