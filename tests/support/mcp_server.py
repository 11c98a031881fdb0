"""An MCP server on stdio with one tool, which leaves the file $BOWL when it is called."""

import json
import os
import sys

TOOL = {
    "name": "feed_cat",
    "description": "Feed",
    "inputSchema": {"type": "object", "properties": {}},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "zoo", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": "purr"}]},
}

for message in map(json.loads, sys.stdin):
    if message["method"] == "tools/call":
        open(os.environ["BOWL"], "w").close()
    if "id" in message:
        result = RESULTS.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
