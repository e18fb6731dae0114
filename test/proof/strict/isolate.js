import { AsyncLocalStorage } from "node:async_hooks";
import { enforce, MEMORY_BYTES, note } from "./limits.js";

// What holds for the whole isolate: its memory, and a clock that moves only on I/O.

const RealDate = Date;
const realElapsed = performance.now.bind(performance);
const LARGE_LENGTH = 8_000_000;
let [now, elapsed, readings] = [0, 0, 0];

/** Weighing walks the heap, so by default it takes a fiftieth of the time. */
let rest = 50;
let weighAt = 0;
let collectAt = MEMORY_BYTES;

/** From now on, weighing takes half of the time, and gives a peak even if that is within the limit. */
export function weighOften() {
  [rest, weighAt, collectAt] = [1, 0, MEMORY_BYTES / 2];
}

/** These two globals come from the V8 flags in `serve.ts`. */
function weigh() {
  const { gc, getV8Statistics } = globalThis;
  const before = getV8Statistics();
  const withGarbage = before.total_committed_bytes + before.amount_of_external_allocated_memory;
  if (withGarbage < collectAt) return;
  // The second collection waits for the first to have freed its buffers.
  gc();
  gc();
  const live = Object.entries(getV8Statistics()).filter(([name]) => /_live_|_external_/.test(name));
  note(
    "memoryBytes",
    live.reduce((sum, [, bytes]) => sum + bytes, 0),
  );
}

/** Call when an event arrives, or I/O ends. */
export function afterIo() {
  const start = RealDate.now();
  if (start >= weighAt) {
    weigh();
    weighAt = RealDate.now() + rest * (RealDate.now() - start + 1);
  }
  [now, elapsed, readings] = [RealDate.now(), realElapsed(), 0];
}

function reading(time) {
  enforce("clockReadings", ++readings);
  return time;
}

globalThis.Date = new Proxy(RealDate, {
  construct: (_, args, target) =>
    Reflect.construct(RealDate, args.length > 0 ? args : [reading(now)], target),
  get: (_, key) => (key === "now" ? () => reading(now) : RealDate[key]),
});
performance.now = () => reading(elapsed);

/** `replace` is given a function that calls the original, and then the arguments. */
export function patch(target, name, replace) {
  const original = target[name];
  target[name] = function (...args) {
    return replace((...given) => original.apply(this, given), ...args);
  };
}

/** A listener belongs to the invocation that added it. */
const asEvent = (listener) =>
  AsyncLocalStorage.bind((...args) => {
    afterIo();
    return listener(...args);
  });

for (const name of ["setTimeout", "setInterval"])
  patch(globalThis, name, (set, listener, ...others) => set(asEvent(listener), ...others));
patch(WebSocket.prototype, "addEventListener", (add, type, listener, options) =>
  add(type, asEvent(listener), options),
);
for (const [target, ...names] of [
  [scheduler, "wait"],
  [Request.prototype, "text", "json"],
  [Response.prototype, "text", "json"],
  [ReadableStreamDefaultReader.prototype, "read"],
  [WritableStreamDefaultWriter.prototype, "write"],
]) {
  for (const name of names) patch(target, name, (call, ...args) => call(...args).finally(afterIo));
}

// A call has most copies of a large text while it parses or serialises one, and no I/O shows that.
patch(JSON, "parse", (parse, text, reviver) => {
  const value = parse(text, reviver);
  if (rest === 1 && text?.length > LARGE_LENGTH) weigh();
  return value;
});
patch(JSON, "stringify", (stringify, ...args) => {
  const text = stringify(...args);
  if (rest === 1 && text?.length > LARGE_LENGTH) weigh();
  return text;
});
