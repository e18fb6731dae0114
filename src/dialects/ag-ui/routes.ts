import { Hono } from "hono";
import { type AppEnv, callerOf } from "../../api/context.ts";
import { type Dispatch, resultOf } from "../../api/dispatch.ts";
import { HEARTBEAT, sseResponse } from "../../api/event-stream.ts";
import type { Credit } from "../../api/follower.ts";
import type { Caller } from "../../api/handlers/handler.ts";
import { withBody } from "../../api/request-body.ts";
import { likelyWeight } from "../../platform/memory.ts";
import { forbidden, type Principal } from "../../protocol/access.ts";
import { hasKind, TurnlogError, unlessAbsent } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { type RunInput, readInput } from "./input.ts";
import type { PageEvent } from "./page-events.ts";
import { PageView } from "./page-view.ts";
import { finished, runEvents, started } from "./run.ts";
import { type Call, Thread } from "./thread.ts";
import { checkPrompts, write } from "./writes.ts";

/** A run comes from a page, even if a server with a key passes it on, as CopilotKit's runtime does. */
function asCustomer(principal: Principal): Principal {
  const { scope, agents = ["*"] } = principal;
  if (scope === "agent") throw forbidden("send a run as a page");
  if (scope === "chat") return principal;
  return scope === "read"
    ? { ...principal, kind: "token" }
    : { ...principal, scope: "chat", agents };
}

function respond(
  batches: AsyncIterable<PageEvent[]> | PageEvent[][],
  ended?: Promise<void>,
): Response {
  async function* pieces(): AsyncGenerator<string> {
    for await (const events of batches) {
      yield events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") || HEARTBEAT;
    }
  }
  return sseResponse(pieces(), ended);
}

/** A thread's first prompt creates its session. Undefined if there is neither. */
async function openThread(
  caller: Caller,
  input: RunInput,
  call: Call,
  agent: string | undefined,
  credit: Credit,
) {
  const open = (): Promise<Thread | undefined> =>
    unlessAbsent(Thread.open(caller, input.threadId, call, credit));
  const found = await open();
  if (found || input.prompts.length === 0) return found;
  await call("session.create", { agent });
  return open();
}

async function answer(
  dispatch: Dispatch,
  caller: Caller,
  input: RunInput,
  agent: string | undefined,
  credit: Credit,
): Promise<Response> {
  const { principal } = caller;
  const call: Call = (method, params) =>
    resultOf(dispatch, caller, method, { session_id: input.threadId, ...params });
  checkPrompts(input, principal);

  const thread = await openThread(caller, input, call, agent, credit);
  if (!thread) {
    return respond([
      [started(input), { type: "MESSAGES_SNAPSHOT", messages: [] }, finished(input)],
    ]);
  }
  try {
    if (agent !== undefined && agent !== thread.state.session.agent) {
      throw new TurnlogError("conflict", `the thread "${input.threadId}" is with another agent`);
    }
    const view = new PageView(thread, caller.origin(), (await call("file.pass")).pass);
    const run = { input, principal, call, thread, view };
    const written = await write(run);
    // The run may last long, and what it brought is stored.
    [input.prompts, input.results, input.resume] = [[], [], []];
    caller.signal.addEventListener("abort", () => thread.close());
    return respond(runEvents(run, written), thread.tooSlow);
  } catch (error) {
    thread.close();
    if (!hasKind(error, "overBudget")) throw error;
    // It is for the customer to read, and the protocol's clients show an HTTP error as its raw body.
    const refusal = { code: error.kind, message: error.message };
    return respond([[started(input), finished(input, refusal)]]);
  }
}

export const agUiRoutes = (dispatch: Dispatch) =>
  new Hono<AppEnv>().post("/ag-ui", async (c) => {
    const sender = await callerOf(c);
    const caller = { ...sender, principal: asCustomer(sender.principal) };
    const agent = c.req.query("agent") || undefined;
    const credit = { bytes: 0 };
    const parse = (text: string): RunInput => {
      credit.bytes = likelyWeight(text.length);
      return readInput(parseJson(text));
    };
    return withBody(c, sender.principal, parse, (input) =>
      answer(dispatch, caller, input, agent, credit).finally(() => {
        credit.bytes = 0;
      }),
    );
  });
