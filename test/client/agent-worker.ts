import { Turnlog, Viewer, webhookHandler } from "../../src/client/index.ts";

// An agent in a Worker. A PUT gives it its settings, since its secret depends on its URL.

let serve: ReturnType<typeof webhookHandler>;

async function handler(turn) {
  const { messages } = await new Viewer(turn.client, turn.sessionId).until(() => true);
  turn.text(`Saw ${messages.length}`);
}

export default {
  async fetch(request, _env, ctx) {
    if (request.method !== "PUT") return serve(request, ctx);
    const { url, key, secret } = await request.json();
    serve = webhookHandler(new Turnlog({ url, key }), handler, { secret });
    return new Response();
  },
};
