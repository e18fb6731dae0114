import {
  CompatibilityBoundary,
  type Event,
  enforceEvents,
  HttpAgent,
  type RunAgentInput,
  transformChunks,
  verifyEvents,
} from "@ag-ui/client";
import { backoffMs, pause, type TurnRecorder } from "../../client/index.ts";

export interface Endpoint {
  /** Takes a `RunAgentInput` by POST, and answers with AG-UI's events. */
  url: string | URL;
  headers?: Record<string, string> | undefined;
}

/** Rides out a restart of the endpoint. */
const RETRY_MS = 10_000;
const ERROR_LENGTH = 2000;
/** After these the run has surely not begun, so sending it again runs no tool twice. */
const NOT_REACHED = ["ECONNREFUSED", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];
const NOT_TAKEN = [429, 503];
const CARRIAGE_RETURN = 13;

/** A failure of the endpoint, or one that it reported. */
export class AgUiError extends Error {
  override readonly name = "AgUiError";
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message.slice(0, ERROR_LENGTH));
    this.status = status;
  }
}

/** Node's fetch says only "fetch failed", and keeps the reason in `cause`. */
function causeOf(error: unknown): { code?: string; message?: string } {
  return Object(Object(error).cause ?? error);
}

/** Follows a redirect, as to a trailing slash, only within the origin: the headers may hold secrets. */
async function post(url: string, init: RequestInit): Promise<Response> {
  const sending = { ...init, redirect: "manual" as const };
  const response = await fetch(url, sending);
  const next = URL.parse(response.headers.get("location") ?? "", url);
  if (![307, 308].includes(response.status) || next?.origin !== new URL(url).origin)
    return response;
  await response.body?.cancel();
  return fetch(next, sending);
}

/** Server-sent events may end their lines with CRLF, but the protocol's client reads only LF. */
function withLineFeeds(response: Response): Response {
  const { body, headers } = response;
  if (!body || !/^text\//i.test(headers.get("content-type") ?? "")) return response;
  const withoutReturns = new TransformStream<Uint8Array, Uint8Array>({
    transform: (bytes, out) => out.enqueue(bytes.filter((byte) => byte !== CARRIAGE_RETURN)),
  });
  return new Response(body.pipeThrough(withoutReturns), { headers });
}

type Runs = Pick<TurnRecorder, "beginRun" | "endRun">;

/** Each try is a run, since an endpoint may call its model before it sends any header. */
async function connect(
  url: string,
  init: RequestInit,
  signal: AbortSignal,
  runs: Runs,
): Promise<Response> {
  const giveUpAt = Date.now() + RETRY_MS;
  for (let failures = 1; ; failures++) {
    const mayRetry = Date.now() < giveUpAt;
    runs.beginRun();
    const response = await post(url, init).catch((error: unknown) => {
      signal.throwIfAborted();
      const { code = "", message } = causeOf(error);
      if (mayRetry && NOT_REACHED.includes(code)) return undefined;
      throw new AgUiError(`cannot reach ${new URL(url).origin}: ${message || code}`);
    });
    if (response?.ok) return withLineFeeds(response);
    runs.endRun();
    const text = await response?.text();
    if (response && !(mayRetry && NOT_TAKEN.includes(response.status))) {
      throw new AgUiError(`the endpoint answered ${response.status}: ${text}`, response.status);
    }
    await pause(backoffMs(failures, 2000), signal);
  }
}

/**
 * One run's events, verified and in today's spelling. `runAgent` is not used, because it would also
 * keep a copy of the transcript, and clone that for each event.
 */
export async function* runEvents(
  { url, headers }: Endpoint,
  input: RunAgentInput,
  signal: AbortSignal,
  runs: Runs,
): AsyncGenerator<Event> {
  const agent = new HttpAgent({
    url: `${url}`,
    headers,
    fetch: (to, init) => connect(to, init, signal, runs),
  });
  let arrived: Event[] = [];
  let ending: { error?: unknown } | undefined;
  let wake = (): void => {};
  const end = (error?: unknown): void => {
    ending ??= { error };
    wake();
  };
  const abort = (): void => end(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener("abort", abort);
  const subscription = new CompatibilityBoundary()
    .run(input, agent)
    .pipe(enforceEvents(), transformChunks(), verifyEvents())
    .subscribe({
      next(event) {
        arrived.push(event as Event);
        wake();
      },
      error: (error) =>
        end(
          error instanceof AgUiError
            ? error
            : new AgUiError(`the endpoint's stream failed: ${causeOf(error).message}`),
        ),
      complete: end,
    });
  try {
    while (arrived.length > 0 || !ending) {
      if (arrived.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const events = arrived;
      arrived = [];
      yield* events;
    }
    if (ending.error) throw ending.error;
  } finally {
    signal.removeEventListener("abort", abort);
    subscription.unsubscribe();
    agent.abortRun();
  }
}
