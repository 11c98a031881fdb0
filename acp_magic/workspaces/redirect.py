"""Makes a Python that runs in a copy import the copy's code, wherever it would take the original's.

An editable install points at the original through a path or through a finder of its own; both
are redirected. This file is not imported: its text, and a call to `redirect`, are written where
Python reads them as it starts. That may be any Python 3, so it uses nothing recent.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def redirect(origin: str, copy: str) -> None:
    inside = os.path.join(origin, "")
    prefixes = [os.path.join(os.path.realpath(p), "") for p in (sys.prefix, sys.base_prefix)]
    # These may lie in the user's folder, and are no part of the project.
    apart = (os.path.join(copy, ""), *(p for p in prefixes if p.startswith(inside) and p != inside))

    def counterpart(path: str) -> "str | None":
        real = os.path.join(os.path.realpath(path), "")
        if not real.startswith(inside) or real.startswith(apart) or "/site-packages/" in real:
            return None
        return os.path.normpath(os.path.join(copy, real[len(inside) :]))

    def path_hook(path: str) -> "Any":
        moved = counterpart(path)
        if moved is None or os.path.isfile(path):
            raise ImportError(path)
        # With no finder, a folder that the copy lacks is not read from the original either.
        return folder_hook(moved) if os.path.isdir(moved) else None

    def redirected(find_spec: "Any") -> "Any":
        def find_in_copy(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
            spec = find_spec(name, path, target)
            moved = spec and spec.has_location and counterpart(spec.origin)
            if not moved:
                return spec
            return spec_from_file_location(name, moved) if os.path.exists(moved) else None

        return find_in_copy

    folder_hook = next(hook for hook in sys.path_hooks if "FileFinder" in repr(hook))
    sys.path_hooks.insert(0, path_hook)
    sys.path_importer_cache.clear()
    for finder in sys.meta_path:
        if "editable" in finder.__module__:
            finder.find_spec = redirected(finder.find_spec)  # type: ignore[method-assign]


def run_hidden_sitecustomize() -> None:
    """Python runs only the first one on its path."""
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))
