"""An agent on the official ACP SDK: it asks before it answers, and repeats the prompt."""

import asyncio

import acp
from acp import schema


class Parrot:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, **_):
        return schema.NewSessionResponse(session_id="parrot")

    async def cancel(self, **_):
        pass

    async def prompt(self, session_id, prompt, **_):
        response = await self.client.request_permission(
            session_id=session_id,
            tool_call=schema.ToolCallUpdate(tool_call_id="squawk", title="Squawk", kind="other"),
            options=[
                schema.PermissionOption(option_id="yes", name="Yes", kind="allow_once"),
                schema.PermissionOption(option_id="no", name="No", kind="reject_once"),
            ],
        )
        text = f"{response.outcome.option_id}: {prompt[0].text}"
        chunk = schema.AgentMessageChunk(
            session_update="agent_message_chunk",
            content=schema.TextContentBlock(type="text", text=text),
        )
        await self.client.session_update(session_id=session_id, update=chunk)
        return schema.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Parrot()))
