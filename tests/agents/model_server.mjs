// A scripted model on loopback. A prompt carries its own script as `script<HEX OF JSON>`: a list
// of aimock responses, one per model call of that turn. Every request is appended to a log.
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const [packages, log] = process.argv.slice(2);
const { LLMock } = createRequire(`${packages}/`)("@copilotkit/aimock");

const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

function nextStep({ messages }) {
  const scriptsIn = (message) =>
    message.role === "user" ? [...textOf(message).matchAll(/script<([0-9a-f]+)>/g)] : [];
  const asked = messages.findLastIndex((message) => scriptsIn(message).length);
  if (asked < 0) return { content: "No script." };
  const steps = JSON.parse(Buffer.from(scriptsIn(messages[asked]).at(-1)[1], "hex"));
  const taken = messages.slice(asked).filter((message) => message.tool_calls?.length).length;
  return steps[Math.min(taken, steps.length - 1)];
}

function respond(request) {
  appendFileSync(log, JSON.stringify(request) + "\n");
  const { slow, ...response } = nextStep(request);
  return response;
}

// aimock translates requests, and drops fields such as the effort. Keep their bytes too.
subscribe("http.server.request.start", ({ request }) => {
  const push = request.push.bind(request);
  request.push = (chunk) => {
    if (chunk) appendFileSync(`${log}.raw`, chunk);
    return push(chunk);
  };
});

const server = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 8 });
server.addFixture({
  match: { predicate: (request) => Boolean(nextStep(request).slow) },
  response: respond,
  latency: 100,
});
server.addFixture({ match: { predicate: () => true }, response: respond });
// Codex wants a call to an MCP tool to name the server as its namespace, which aimock cannot do.
server.mount("/namespaced", {
  async handleRequest(request, response, path) {
    const headers = { "content-type": "application/json" };
    const upstream = await fetch(url + path, { method: "POST", headers, body: await text(request) });
    response.writeHead(upstream.status, { "content-type": upstream.headers.get("content-type") });
    for await (const events of upstream.body.pipeThrough(new TextDecoderStream())) {
      const split = (_, server, tool) => `"namespace":"${server.replaceAll("-", "_")}","name":"${tool}"`;
      response.write(events.replace(/"name":"(mcp__[\w-]+?)__(\w+)"/g, split));
    }
    response.end();
    return true;
  },
});
const url = await server.start();
console.log(url);
