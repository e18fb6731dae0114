import { databaseBinding } from "../protocol/databases.ts";
import { bindingsOf, type Env } from "./env.ts";

type OnCall = (method: string | symbol, args: unknown[]) => void;

/** A binding that tells of each call to one of its methods. */
export function counted<T extends object>(binding: T, onCall: OnCall): T {
  return new Proxy(binding, {
    get: (target, key) => {
      const member: unknown = Reflect.get(target, key);
      if (typeof member !== "function") return member;
      return (...args: unknown[]): unknown => {
        onCall(key, args);
        return member.apply(target, args);
      };
    },
  });
}

/** The environment, telling of each change in how many D1 queries have been made through it. */
export function countingQueries(env: Env, add: (queries: number) => void): Env {
  // A batch is one query, and its statements were counted as they were prepared.
  const onCall: OnCall = (method, [statements]) =>
    add(method === "batch" && Array.isArray(statements) ? 1 - statements.length : 1);
  const databases = bindingsOf(env).map((db, number) => [
    databaseBinding(number),
    counted(db, onCall),
  ]);
  return { ...env, ...Object.fromEntries(databases) };
}
