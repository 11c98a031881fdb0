"""A sandbox as arguments for macOS's sandbox-exec."""

from acp_magic.processes.sandbox import SEATBELT, Sandbox

_START = '(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))'


def arguments(sandbox: Sandbox) -> list[str]:
    """Paths go as parameters, so that none is read as a part of the profile."""
    rules = [
        *((path, "deny file-read-data file-write*") for path in (*sandbox.hidden, *sandbox.unread)),
        *((path, "allow file-read-data") for path in sandbox.readable),
        *((path, "allow file-read-data file-write*") for path in sandbox.writable),
    ]
    rules.sort(key=lambda rule: len(rule[0]))  # The last rule that matches decides.
    profile = "".join(f'({what} (subpath (param "P{n}")))' for n, (_, what) in enumerate(rules))
    parameters = (word for n, (path, _) in enumerate(rules) for word in ("-D", f"P{n}={path}"))
    return [SEATBELT, *parameters, "-p", _START + profile]
