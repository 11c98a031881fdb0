"""Bash is the oracle: what it really runs and writes, the rules must have foreseen."""

import os
import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from acp_magic.core.turn import ToolCall
from acp_magic.rules import allowing, denying, parse_rules

SPELLINGS = [
    "bad",
    "'bad'",
    'b"a"d',
    "\\bad",
    "b\\\nad",
    "$'bad'",
    "{bad,}",
    "ok",
    "ok x",
    "ok bad",
]
NOISE = [*" \n\t\r;&|#'\"\\`(){}$<>=!", "\\\n", "$(", "${", "<<E\n", "\nE\n", "ok", "bad", ">f"]
FORMS = [
    *("(@)", "{ @; }", "ok $(@)", 'ok "`@`"', "ok <(@)", "! @", "env @", "A=1 @", "time @", "@ >f"),
    *("ok ${x:-$(@)}", "ok <<E\n$(@)\nE", "ok <<'E'\nx\nE\n@", "ok #@", "ok '@'", "2>&1 @"),
    *("if ok; then @; fi", "g() { @; }; g", "ok <<<x @", "ok <<E | @\nx\nE"),
]


def grown(inner):
    return st.one_of(
        st.builds(lambda form, x: form.replace("@", x), st.sampled_from(FORMS), inner),
        st.builds(str.join, st.sampled_from([";", "&&", " | ", "\n"]), st.tuples(inner, inner)),
        st.builds("{} {}".format, st.sampled_from(["bash -c", "eval"]), inner.map(shlex.quote)),
        st.builds(
            lambda x, n, y: x[:n] + y + x[n:], inner, st.integers(0, 12), st.sampled_from(NOISE)
        ),
    )


COMMANDS = st.one_of(
    st.recursive(st.sampled_from(SPELLINGS), grown, max_leaves=4),
    st.lists(st.sampled_from(NOISE), max_size=6).map(lambda noise: f"ok {''.join(noise)}bad"),
)


def test_bash_does_nothing_that_the_rules_did_not_see(tmp_path, folder):
    stubs = tmp_path / "bin"
    stubs.mkdir()
    for name, body in (("ok", ""), ("bad", "echo ran >&$REPORT")):
        (stubs / name).write_text(f"#!/bin/bash\n{body}\n")
        (stubs / name).chmod(0o755)
    for name, program in (("bash", "/bin/bash"), ("env", "/usr/bin/env")):
        (stubs / name).symlink_to(program)
    cwd, outcomes = str(folder), set()

    @settings(max_examples=400)
    @given(COMMANDS)
    def check(command):
        reader, writer = os.pipe()
        with open(reader, "rb") as report:
            subprocess.run(
                ["/bin/bash", "-c", command],
                env={"PATH": str(stubs), "REPORT": str(writer)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=[writer],
            )
            os.close(writer)
            ran = bool(report.read())
        written = [path.unlink() for path in folder.iterdir()]
        call = ToolCall("1", kind="execute", command=command)
        allowed = bool(allowing(parse_rules(["shell(ok:*)"]), call, cwd))
        outcomes.add((ran, allowed))
        assert not (allowed and (ran or written))
        assert not ran or denying(parse_rules(["shell(bad)"]), call, cwd)
        assert not written or denying(parse_rules(["write"]), call, cwd)

    check()
    assert {(True, False), (False, True)} <= outcomes
