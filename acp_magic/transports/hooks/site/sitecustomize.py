"""Loads a hook as Python starts, and hides itself from the programs that the agent runs."""

import contextlib
import importlib
import os
import sys
import traceback
import types


def _load(name: str, secret: str, scratch: str) -> None:
    here = os.path.dirname(__file__)
    sys.path.remove(here)
    os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"][len(here) + 1 :]
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(__name__)  # The installation's own, which this one hid.
    sys.modules.setdefault(__name__, this)

    package = sys.modules["acp_magic_hooks"] = types.ModuleType("acp_magic_hooks")
    package.__path__ = [os.path.dirname(here)]
    link = importlib.import_module("acp_magic_hooks.link").Link(secret)
    importlib.import_module(f"acp_magic_hooks.{name}").install(link, scratch)


if "ACP_MAGIC_HOOK" in os.environ:
    try:
        _load(*os.environ.pop("ACP_MAGIC_HOOK").split(" ", 2))
    except BaseException:
        # Python would carry on, and the agent would act without asking.
        traceback.print_exc()
        print("acp-magic cannot drive this version of the program.", flush=True)
        os._exit(1)
