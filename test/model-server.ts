import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** An OpenAI-compatible endpoint. `script` answers each request with text, or `{status, body}`. */
export async function startModelServer() {
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const seen = { ...body, prompt: body.messages.at(-1).content, headers: request.headers };
    model.requests.push(seen);
    const answer = await model.script(seen);
    const message = { role: "assistant", content: answer.content ?? answer };
    const completion = {
      choices: [{ index: 0, message, finish_reason: answer.finish ?? "stop" }],
      usage: { prompt_tokens: 100, completion_tokens: 10 },
    };
    response.writeHead(answer.status ?? 200, {
      "content-type": "application/json",
      "retry-after-ms": "1",
    });
    response.end(answer.body ?? JSON.stringify(completion));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    script: (_request): unknown => "",
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
  return model;
}
