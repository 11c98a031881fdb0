"""Loads a hook as Python starts, and hides itself from the programs that the agent runs."""

import contextlib
import importlib
import os
import runpy
import sys
import traceback


def _load(secret: str, hook: str, scratch: str) -> None:
    here = os.path.dirname(__file__)
    link = importlib.import_module("acp_magic_link").Link(secret)
    sys.path.remove(here)
    os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"][len(here) + 1 :]
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(__name__)  # The installation's own, which this one hid.
    sys.modules.setdefault(__name__, this)
    runpy.run_path(hook)["install"](link, scratch)


if "ACP_MAGIC_HOOK" in os.environ:
    try:
        _load(*os.environ.pop("ACP_MAGIC_HOOK").split("\n"))
    except BaseException:
        # Python would carry on, and the agent would act without asking.
        traceback.print_exc()
        print("acp-magic cannot drive this version of the program.", flush=True)
        os._exit(1)
