"""Fuzzes one of our parsers. It is no part of the test suite.

    pip install atheris
    python -m tests.fuzz frames -max_total_time=120

Further arguments go to libFuzzer. A find is saved as crash-*; give that file to run it again.
"""

import os
import sys
import tempfile

import atheris

os.environ["ACP_MAGIC_PATH"] = ""
with atheris.instrument_imports(include=["acp_magic"]):
    from tests.fuzz.targets import TARGETS

if sys.argv[1:2] == [] or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nThe targets: {', '.join(TARGETS)}")
target, here = TARGETS[sys.argv[1]], os.getcwd()
given = [os.path.abspath(word) if os.path.exists(word) else word for word in sys.argv[2:]]
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    flags = [f"-artifact_prefix={here}/", "-timeout=10", "-len_control=0", "-max_len=300"]
    atheris.Setup(["fuzz", *flags, *given], lambda data: target(atheris.FuzzedDataProvider(data)))
    atheris.Fuzz()
