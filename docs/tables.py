"""Writes the tables that the docs take from the code: `make tables`."""

import re
from pathlib import Path

from acp_magic.agents import builtin
from acp_magic.agents.transport import transport_class
from acp_magic.core.options import FLAGS, AskKeywords, BatchKeywords
from tests.real_agents.clis import CLIS

DOCS = Path(__file__).parent
CONSENT = {
    "asks": "asks",
    "read-only": "read-only, or `--allow-all`",
    "unasked": "needs `--allow-all`",
}
# Each flag with its keyword, and the field of arguments that would carry it.
OPTIONS = {
    "model": ("model", "model_args"),
    "effort": ("effort", "effort_args"),
    "add-dir": ("add_dir", "add_dir_args"),
    "mcp-config": ("mcp_config", "mcp_args"),
    "resume": ("resume", "resume_args"),
    "continue": ("continue_", "continue_args"),
}


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def flags():
    keywords = AskKeywords.__optional_keys__ | BatchKeywords.__optional_keys__

    def row(name, flag):
        usage = ", ".join(f"`{f'{word} {flag.metavar}'.strip()}`" for word in flag.spellings)
        default = f"Default {flag.default:g}." if flag.default else ""
        notes = " ".join(filter(None, [flag.help, default, "Standing." * flag.standing]))
        return [usage, f"`{name}=`" if name in keywords else "", notes]

    return table(["flag", "in Python", "meaning"], [row(*pair) for pair in FLAGS.items()])


def support(agent, flag):
    keyword, field = OPTIONS[flag]
    if getattr(agent, field):
        return "yes"
    if flag in agent.ignores or flag not in transport_class(agent).by_protocol:
        return "no"
    tested = CLIS.get(agent.id)
    if agent.transport == "acp" and (tested is None or flag in ("model", "effort")):
        return "if offered"
    return "no" if keyword in tested.refuses else "yes"


def agents():
    def row(agent):
        for_real = agent.id in (*CLIS, "openclaw") or agent.transport == "pty"
        return [
            f"`{agent.id}`",
            agent.name,
            agent.transport,
            CONSENT[agent.consent],
            *(support(agent, flag) for flag in OPTIONS),
            "yes" if agent.reports_cost else "no",
            "run for real" if for_real else "from docs",
        ]

    real = [builtin.definition(name) for name in builtin.IDS if name != "demo"]
    kinds = [kind for agent in real for kind in (agent, *agent.variants)]
    header = ["id", "name", "transport", "before it writes", *OPTIONS, "cost", "basis"]
    return table(header, map(row, kinds))


def pages():
    """Each page as it should be."""
    for name, marker, make in (("magics.md", "flags", flags), ("agents.md", "agents", agents)):
        before, after = re.split(
            rf"(?s)(?<=<!-- {marker} -->\n).*?(?=<!-- end)", (DOCS / name).read_text()
        )
        yield DOCS / name, f"{before}\n{make()}\n{after}"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
