import { TurnlogError } from "../protocol/errors.ts";
import { unlessAborted } from "./backoff.ts";
import { unavailable } from "./failures.ts";

/** A key or a token, or a function that fetches a fresh one. */
export type CredentialSource = string | (() => string | Promise<string>);

/** All calls share one fetch of the secret, so one that hangs must not last. */
const FETCH_MS = 30_000;

/** Trims the line end that a value from a file carries. The error never quotes the secret. */
function checked(value: unknown, kind: string): string {
  const secret = typeof value === "string" ? value.trim() : "";
  if (/^[ -~]+$/.test(secret)) return secret;
  throw new TurnlogError("unauthenticated", `${kind}: expected one line of ASCII text`);
}

async function fetched(source: () => string | Promise<string>): Promise<string> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`no reply in ${FETCH_MS} ms`)), FETCH_MS);
  try {
    return await unlessAborted(Promise.resolve().then(source), late.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Holds a client's secret, and fetches another once the service has refused it. */
export class Credential {
  readonly kind: "key" | "token";
  readonly #source: CredentialSource;
  #current: Promise<string> | undefined;
  #fetched: string | undefined;

  constructor(kind: "key" | "token", source: CredentialSource) {
    this.kind = kind;
    this.#source = typeof source === "function" ? source : checked(source, kind);
  }

  get(signal?: AbortSignal): string | Promise<string> {
    const source = this.#source;
    if (typeof source === "string") return source;
    this.#current ??= fetched(source)
      .then((value) => {
        this.#fetched = checked(value, this.kind);
        return this.#fetched;
      })
      .catch((error: unknown) => {
        this.#current = undefined;
        throw error instanceof TurnlogError ? error : unavailable(`no ${this.kind}`, error);
      });
    return signal ? unlessAborted(this.#current, signal) : this.#current;
  }

  /** Drops a refused secret, and says if another can be had. Calls refused together fetch once. */
  discard(secret: string): boolean {
    if (this.#fetched === secret) {
      this.#fetched = undefined;
      this.#current = undefined;
    }
    return typeof this.#source === "function";
  }
}
