import { useEffect, useRef, useState } from "preact/hooks";
import { isTransient } from "../client/failures.ts";
import type { CallOptions, MethodName, Params, Result } from "../client/index.ts";
import { useAccess } from "./access.ts";

/** No socket spans sessions, so what lists them asks again this often while its tab is in view. */
export const POLL_MS = 2000;

export interface Query<T> {
  /** The last answer; it stays while the next one loads or fails. */
  data?: T;
  error?: unknown;
}

const reloads = new Set<() => void>();

/** Makes everything on the page load again, after a change. */
export function refresh(): void {
  for (const reload of reloads) reload();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

/** Loads again when `inputs` change, on `refresh`, after an outage and, if asked, every `pollMs`. */
export function useQuery<T>(
  inputs: unknown,
  load: (options: CallOptions) => Promise<T>,
  pollMs?: number,
): Query<T> {
  const [query, setQuery] = useState<Query<T>>({});
  const latest = useRef(load);
  latest.current = load;
  const key = JSON.stringify(inputs);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for what `load` reads
  useEffect(() => {
    let attempt: AbortController | undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const cancel = (): void => {
      attempt?.abort();
      clearTimeout(timer);
    };
    const again = (ms: number | undefined): void => {
      if (ms !== undefined) timer = setTimeout(() => document.hidden || run(), ms);
    };
    async function run(): Promise<void> {
      cancel();
      attempt = new AbortController();
      const { signal } = attempt;
      try {
        const data = await latest.current({ signal, retryMs: 0 });
        if (signal.aborted) return;
        setQuery({ data });
        again(pollMs);
      } catch (error) {
        if (signal.aborted) return;
        setQuery(({ data }) => ({ data, error }));
        again(isTransient(error) ? POLL_MS : pollMs);
      }
    }
    void run();
    reloads.add(run);
    return () => {
      cancel();
      reloads.delete(run);
    };
  }, [key, pollMs]);
  return query;
}

export function useCall<M extends MethodName>(
  method: M,
  params: Params<M>,
  pollMs?: number,
): Query<Result<M>> {
  const { client } = useAccess();
  return useQuery([method, params], (options) => client.call(method, params, options), pollMs);
}

type Paged = "session.list" | "session.search";

/** The pages of a list that have been asked for. `more` is there while another follows. */
export function usePages<M extends Paged>(
  method: M,
  params: Params<M>,
  pollMs?: number,
): Query<Result<M>[]> & { more?: () => void } {
  const { client } = useAccess();
  const key = JSON.stringify(params);
  const [wanted, setWanted] = useState({ key, count: 1 });
  const count = wanted.key === key ? wanted.count : 1;
  async function load(options: CallOptions): Promise<Result<M>[]> {
    const pages: Result<M>[] = [];
    do {
      const cursor = pages.at(-1)?.next_cursor;
      pages.push(await client.call(method, { ...params, cursor }, options));
    } while (pages.length < count && pages.at(-1)?.next_cursor);
    return pages;
  }
  const query = useQuery([key, count], load, pollMs);
  const more = (): void => setWanted({ key, count: count + 1 });
  return query.data?.at(-1)?.next_cursor ? { ...query, more } : query;
}
