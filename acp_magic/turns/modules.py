"""Noticing that an agent has edited a module which the kernel has already imported."""

import os
import sys

# File times come from a coarser clock than time.time().
_SLACK_S = 0.02


def edited_since(folder: str, when: float) -> list[str]:
    edited = []
    for name, module in list(sys.modules.items()):
        # Not by attribute: that would set off modules that load lazily.
        file = (
            getattr(module, "__dict__", {}).get("__file__") if type(module) is type(sys) else None
        )
        if isinstance(file, str) and file.startswith(folder + os.sep) and "-packages" not in file:
            try:
                if name != "__main__" and os.stat(file).st_mtime >= when - _SLACK_S:
                    edited.append(name)
            except OSError:
                continue
    return sorted(edited)


def reload_note(names: list[str]) -> str:
    return (
        f"The kernel still has the old {', '.join(names)}. "
        f"Reload with importlib.reload({names[0]}), or restart the kernel."
    )
