import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

// One scripted model for every adapter. It streams OpenAI's chat completions and Anthropic's messages.
// A reply is `{text, call, until, rest, refuse}`: words, then a wait for the promise `until`, more
// words, and a tool call `{name, input}`. `refuse` is the message of a 400. With the promise `after`,
// not even a header is sent before it resolves.

export const USAGE = { input: 100, output: 10 };

/** A PNG of one pixel, which the model refuses. */
export const BROKEN_IMAGE =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

let count = 0;

async function* chatEvents({ model }, reply, { input, output }) {
  const head = { id: `chatcmpl-${++count}`, object: "chat.completion.chunk", created: 1, model };
  const chunk = (delta, finish_reason = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason }],
  });
  yield chunk({ role: "assistant", content: reply.text ?? "" });
  await reply.until;
  if (reply.rest) yield chunk({ content: reply.rest });
  if (reply.call) {
    const start = {
      id: `call_${++count}`,
      type: "function",
      function: { name: reply.call.name, arguments: "" },
    };
    yield chunk({ tool_calls: [{ index: 0, ...start }] });
    yield chunk({
      tool_calls: [{ index: 0, function: { arguments: JSON.stringify(reply.call.input) } }],
    });
  }
  yield chunk({}, reply.call ? "tool_calls" : "stop");
  yield {
    ...head,
    choices: [],
    usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
  };
  yield "[DONE]";
}

async function* messageEvents({ model }, reply, { input, output }) {
  const usage = { input_tokens: input, output_tokens: 1 };
  const message = {
    id: `msg_${++count}`,
    type: "message",
    role: "assistant",
    model,
    content: [],
    usage,
  };
  yield { type: "message_start", message };
  let index = 0;
  const start = (content_block) => ({ type: "content_block_start", index, content_block });
  const delta = (delta) => ({ type: "content_block_delta", index, delta });
  const stop = () => ({ type: "content_block_stop", index: index++ });
  if (reply.text)
    yield* [start({ type: "text", text: "" }), delta({ type: "text_delta", text: reply.text })];
  await reply.until;
  if (reply.rest) yield delta({ type: "text_delta", text: reply.rest });
  if (reply.text) yield stop();
  if (reply.call) {
    yield start({ type: "tool_use", id: `toolu_${++count}`, name: reply.call.name, input: {} });
    yield delta({ type: "input_json_delta", partial_json: JSON.stringify(reply.call.input) });
    yield stop();
  }
  const stop_reason = reply.call ? "tool_use" : "end_turn";
  yield { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: output } };
  yield { type: "message_stop" };
}

/** What every provider refuses. */
function faultIn({ messages }) {
  const blocks = messages.flatMap((it) => [it, it.content, it.tool_calls ?? []].flat());
  const calls = blocks.filter((it) => /^(function|tool_use)$/.test(it?.type)).map(({ id }) => id);
  const results = blocks.flatMap((it) => it?.tool_call_id ?? it?.tool_use_id ?? []);
  if (`${calls.sort()}` !== `${results.sort()}`) return "Each tool call needs one result.";
  if (JSON.stringify(messages).includes(BROKEN_IMAGE)) return "Could not process image";
  return messages.at(-1).role === "assistant" ? "The last message is the model's." : undefined;
}

export async function startModel() {
  const scripts = new Map();
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://model").pathname;
    const events = { "/v1/chat/completions": chatEvents, "/v1/messages": messageEvents }[path];
    const json = await text(request).catch(() => "");
    if (!events || !json) return void response.writeHead(404).end();
    const body = JSON.parse(json);
    // A request without tools is the agent's own business, such as a title.
    const script = body.tools?.length > 0 && scripts.get(/case-\d+/.exec(json)?.[0]);
    const seen = { text: JSON.stringify(body.messages), body, isClosed: false };
    response.on("close", () => (seen.isClosed = true));
    const reply = script ? script.next(seen) : { text: "Aside" };
    const message = reply.refuse ?? faultIn(body);
    if (message) {
      const error = { type: "error", error: { type: "invalid_request_error", message } };
      return void response
        .writeHead(400, { "content-type": "application/json" })
        .end(JSON.stringify(error));
    }
    await reply.after;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for await (const event of events(body, reply, script ? USAGE : { input: 0, output: 0 })) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    /** Without `/v1`. */
    url: `http://127.0.0.1:${server.address().port}`,
    /** Answers the requests that hold `tag` with these replies in turn. The last one repeats. */
    script(...replies) {
      const [tag, requests] = [`case-${++count}`, []];
      const next = (seen) => replies[Math.min(requests.push(seen), replies.length) - 1];
      scripts.set(tag, { next });
      return { tag, requests };
    },
    stop: () => server.close().closeAllConnections(),
  };
}
