import type { Call } from "../protocol/admit.ts";
import { TurnlogError } from "../protocol/errors.ts";
import type { SessionStub } from "./env.ts";
import { LARGE_BYTES, objectMemory, parsedWeightOf } from "./memory.ts";
import { attempt, type Outcome } from "./outcome.ts";
import { type Body, bodyOf, textOf } from "./reply.ts";

// Both ends of a method call from the Worker to a session. It goes as a request, which costs less
// than RPC, has no size limit, and lets a large result pass through the Worker undecoded.

const ONE = "https://session/one";
const MANY = "https://session/many";
/** Marks a result that is worth passing on as a stream. */
const LARGE = "large";
const WEIGHT = "weight";
const LARGE_LENGTH = 64 * 1024;

type Stub = Pick<SessionStub, "fetch">;

/** A large request says what room it needs, so that the object reads it only when it has that. */
function post(stub: Stub, url: string, body: string): Promise<Response> {
  const weight = parsedWeightOf(body);
  const headers = weight < LARGE_BYTES ? undefined : { [WEIGHT]: `${weight}` };
  return stub.fetch(url, { method: "POST", body, headers });
}

export function sendCall(stub: Stub, json: string): Promise<Body> {
  return post(stub, ONE, json).then(readAnswer);
}

async function readAnswer(response: Response): Promise<Body> {
  if (!response.ok) throw TurnlogError.fromWire(await response.json());
  return response.headers.has(LARGE) && response.body ? response.body : response.text();
}

/** The calls run in one tick, and so share one commit. Each fails or succeeds alone. */
export async function sendCalls(stub: Stub, calls: string[]): Promise<Outcome<string>[]> {
  const response = await post(stub, MANY, `[${calls.join(",")}]`);
  if (!response.ok) throw TurnlogError.fromWire(await response.json());
  return response.json();
}

type Run = (call: Call) => Promise<Body>;

/** `storedWeight` is the room for what the call may join with what it brings. */
export function answerCalls(request: Request, storedWeight: number, run: Run): Promise<Response> {
  return objectMemory
    .within(Number(request.headers.get(WEIGHT)) + storedWeight, (room) =>
      answer(request, room ? (call) => run({ ...call, room }) : run),
    )
    .catch(async (error: unknown) => {
      if (!(error instanceof TurnlogError)) throw error;
      // Answering with a body unread raises an error in the caller.
      await request.body?.pipeTo(new WritableStream());
      return Response.json(error.toWire(), { status: 400 });
    });
}

async function answer(request: Request, run: Run): Promise<Response> {
  if (request.url === MANY) {
    const calls: Call[] = await request.json();
    return Response.json(
      await Promise.all(calls.map((call) => attempt(call.method, () => run(call).then(textOf)))),
    );
  }
  const call: Call = await request.json();
  const outcome = await attempt(call.method, () => run(call));
  if ("error" in outcome) return Response.json(outcome.error, { status: 400 });
  const isSmall = typeof outcome.value === "string" && outcome.value.length < LARGE_LENGTH;
  if (isSmall) return new Response(outcome.value);
  const body =
    typeof outcome.value === "string" ? bodyOf(outcome.value, LARGE_BYTES) : outcome.value;
  return new Response(body, { headers: { [LARGE]: "" } });
}
