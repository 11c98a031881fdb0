// The parts of the Responses API that Codex uses and aimock lacks.

export const isCodex = (request) => request.url.endsWith("/responses");

const flat = (tool) => (tool.tools ? tool.tools.flatMap(flat) : [{ ...tool, type: "function" }]);

function known(item) {
  switch (item.type) {
    case "custom_tool_call":
      return { ...item, type: "function_call", arguments: JSON.stringify({ code: item.input }) };
    case "custom_tool_call_output":
      return { ...item, type: "function_call_output", output: JSON.stringify(item.output) };
    case "agent_message":
      return { role: "user", content: JSON.stringify(item.content) };
    default:
      return item;
  }
}

export function fromCodex(body) {
  const { input, tools = [], ...rest } = JSON.parse(body);
  const added = input.filter((item) => item.type === "additional_tools").flatMap(flat);
  return JSON.stringify({ ...rest, input: input.map(known), tools: [...tools, ...added] });
}

const apart = (_, space, tool) => `"namespace":"${space.replaceAll("-", "_")}","name":"${tool}"`;

function asCode(item) {
  const { call_id, name, arguments: given } = JSON.parse(item);
  if (name !== "exec" || !given) return item;
  return JSON.stringify({ type: "custom_tool_call", call_id, name, input: JSON.parse(given).code });
}

export const TO_CODEX = [
  ['"name":"(mcp__[\\w-]+?)__(\\w+)"', apart],
  ['"name":"(\\w+)\\.(\\w+)"', apart],
  ['\\{"type":"function_call".*?"status":"\\w+"\\}', asCode],
];
