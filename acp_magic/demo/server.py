"""The demo agent's side of ACP. It streams, plans, asks and cancels as a real agent does."""

import json
import re
import sys
import threading

from acp_magic.demo import skills
from acp_magic.demo.chat import Cancelled, Chat, Json, responses, send
from acp_magic.demo.notebook_skills import split_attachments

_TRANSCRIPT = re.compile(r"<earlier_turns>\n.*\n((?:\{.*\n)*)</earlier_turns>\n\n")
_CAPABILITIES = {"mcpCapabilities": {"http": True}}


def _take_turn(chat: Chat, request_id: object, blocks: list[Json]) -> None:
    prompt = "".join(block.get("text", "") for block in blocks)
    if transcript := _TRANSCRIPT.match(prompt):
        chat.earlier = [
            split_attachments(json.loads(line)["user"])[0]
            for line in transcript[1].split("\n")[:-1]
        ]
        prompt = prompt[transcript.end() :]
    prompt, chat.attached = split_attachments(prompt)
    try:
        skills.respond(chat, prompt)
    except Cancelled:
        send(id=request_id, result={"stopReason": "cancelled"})
    except Exception as error:
        send(id=request_id, error={"code": -32603, "message": str(error)})
    else:
        chat.earlier.append(prompt)
        send(id=request_id, result={"stopReason": "end_turn"})


def main() -> None:
    chats: dict[str, Chat] = {}
    for line in sys.stdin:
        message = json.loads(line)
        request_id, params = message.get("id"), message.get("params", {})
        match message.get("method"):
            case None:
                responses.pop(request_id).put(message.get("result", {}))
            case "initialize":
                send(
                    id=request_id, result={"protocolVersion": 1, "agentCapabilities": _CAPABILITIES}
                )
            case "session/new":
                chat = Chat(params["cwd"], params["mcpServers"])
                chats[chat.id] = chat
                send(id=request_id, result={"sessionId": chat.id, "configOptions": chat.config})
            case "session/set_config_option":
                chat = chats[params["sessionId"]]
                chat.model = params["value"]
                send(id=request_id, result={"configOptions": chat.config})
            case "session/prompt":
                chat = chats[params["sessionId"]]
                chat.cancelled.clear()
                turn = (chat, request_id, params["prompt"])
                threading.Thread(target=_take_turn, args=turn, daemon=True).start()
            case "session/cancel":
                chats[params["sessionId"]].cancelled.set()
            case _ if request_id is not None:
                send(id=request_id, error={"code": -32601, "message": "Method not found"})
