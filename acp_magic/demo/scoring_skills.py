"""The demo agent as a judge, and as a writer of tasks. Both go by words alone."""

import json
import re

from acp_magic.demo.chat import Chat


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def judge(chat: Chat, rubric: str, data: str) -> None:
    given, wanted = json.loads(data), _words(rubric)
    found = wanted & _words(f"{given['answer']} {given.get('patch', '')}")
    reason = f"It has {len(found)} of the rubric's {len(wanted)} longer words. I only count them."
    chat.say(json.dumps({"reason": reason, "score": round(len(found) / (len(wanted) or 1), 2)}))


def write_task(chat: Chat, data: str) -> None:
    given = json.loads(data)
    tests = re.findall(r"(?m)^\+\s*def test_(\w+)", given.get("tests", ""))
    wishes = [f"Change the code so that {name.replace('_', ' ')}." for name in tests]
    names = [f"Call it `{name}`." for name in given.get("names", ())]
    chat.say(" ".join([*wishes, *names]))
