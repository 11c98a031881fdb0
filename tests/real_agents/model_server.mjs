// A scripted model on loopback. A prompt carries its own script as `script<HEX OF JSON>`: a list
// of aimock responses, one per model call of that turn. Every request is appended to a log.
//
// A response may also have:
//   slow      it comes a piece at a time
//   pause     seconds of silence before it
//   headers   for its HTTP response
//   rewrite   pairs of a pattern and its replacement, for what aimock cannot send
//   cutAfter  the connection drops once this text has been sent
//   find      a pattern; its last match in the request takes the place of FOUND in the response
//   first     another response, for the first attempt only; `id` tells the attempts' steps apart
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";

import { fromCodex, isCodex, TO_CODEX } from "./codex_dialect.mjs";

const [packages, log] = process.argv.slice(2);
const { LLMock } = createRequire(`${packages}/`)("@copilotkit/aimock");
const responses = new AsyncLocalStorage();
const attempted = new Set();

const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

// As for a title. aider has no tools at all, but says how it wants its edits.
const isSideCall = ({ tools, messages }) =>
  !tools?.length && !textOf(messages[0]).includes("SEARCH/REPLACE");

function nextStep({ messages }) {
  const scriptsIn = (message) =>
    message.role === "user" ? [...textOf(message).matchAll(/script<([0-9a-f]+)>/g)] : [];
  const asked = messages.findLastIndex((message) => scriptsIn(message).length);
  if (asked < 0) return { content: "No script." };
  const steps = JSON.parse(Buffer.from(scriptsIn(messages[asked]).at(-1)[1], "hex"));
  const roles = messages.slice(asked).map((message) => message.role);
  const taken = roles.filter((role, n) => role === "assistant" && roles[n - 1] !== role).length;
  const step = steps[Math.min(taken, steps.length - 1)];
  return step.first && !attempted.has(step.id) ? { ...step.first, id: step.id } : step;
}

function tamper(response, { headers = {}, rewrite = [], cutAfter }) {
  response.setHeaders(new Map(Object.entries(headers)));
  if (isCodex(response.req)) rewrite.push(...TO_CODEX);
  const write = response.write.bind(response);
  let cut = false;
  response.write = (chunk) => {
    if (cut) return true;
    let text = String(chunk);
    for (const [pattern, other] of rewrite) text = text.replace(new RegExp(pattern, "g"), other);
    cut = cutAfter !== undefined && text.includes(cutAfter);
    return write(text, () => cut && setTimeout(50).then(() => response.destroy()));
  };
}

async function respond(request) {
  appendFileSync(log, JSON.stringify(request) + "\n");
  const { slow, pause = 0, headers, rewrite, cutAfter, find, first, id, ...step } = nextStep(request);
  if (!isSideCall(request)) attempted.add(id);
  tamper(responses.getStore(), { headers, rewrite, cutAfter });
  await setTimeout(pause * 1000);
  const found = find && responses.getStore().asked.match(new RegExp(find, "g")).at(-1);
  return find ? JSON.parse(JSON.stringify(step).replaceAll("FOUND", found)) : step;
}

subscribe("http.server.request.start", ({ request, response }) => {
  responses.enterWith(response);
  // aimock translates requests, and drops fields such as the effort. Keep their bytes too.
  const push = request.push.bind(request);
  const chunks = [];
  request.push = (chunk) => {
    if (chunk) return chunks.push(chunk);
    const body = Buffer.concat(chunks);
    response.asked = String(body);
    appendFileSync(`${log}.raw`, body);
    push(isCodex(request) ? fromCodex(body) : body);
    return push(null);
  };
});

const server = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 8 });
server.addFixture({
  match: { predicate: (request) => Boolean(nextStep(request).slow) },
  response: respond,
  latency: 100,
});
server.addFixture({ match: { predicate: () => true }, response: respond });
console.log(await server.start());
