"""A REPL for the pty and stdio transports. `run CODE` runs Python; any other prompt is quoted back.

repl_agent.py READER MARKER
"""

import os
import sys
import time

reader, marker = sys.argv[1:]


def say(text):
    os.write(1, text) if isinstance(text, bytes) else print(text, end="", flush=True)


def read():
    if reader == "toolkit":
        from prompt_toolkit import prompt

        return prompt(marker)
    if reader == "readline":
        import readline  # noqa: F401

        return input(marker)
    say(marker)
    line = sys.stdin.readline() or sys.exit()
    if reader == "echoing":
        say(line)
    return line.rstrip("\n")


exec(os.environ.get("BEFORE", ""))
while True:
    try:
        line = read()
        if line.startswith("run "):
            exec(line[4:], {"say": say, "sleep": time.sleep, "os": os, "sys": sys})
            say("\n")
        else:
            say(f"Got {line!r}\n")
    except KeyboardInterrupt:
        say("\n")
