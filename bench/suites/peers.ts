import {
  type Contender,
  eventOf,
  type Log,
  startPeers,
  type Turnlog,
  turnlogContenders,
} from "../contenders.ts";
import { check, figure, interleaved, printTable, timed, times, until } from "../measure.ts";
import { tokenStreams } from "./tokens.ts";

/** Gives events, or deliveries, a second. */
type Workload = (log: Log) => Promise<number>;

async function write(log: Log, total: number, batch: number, writers = 1): Promise<void> {
  let next = 0;
  const writer = async (): Promise<void> => {
    while (next < total) await log.append(times(batch, () => eventOf(log, next++)));
  };
  await Promise.all(times(writers, writer));
}

function checkAll(events: Awaited<ReturnType<Log["read"]>>, total: number): void {
  const distinct = new Set(events.map(({ payload }) => payload.n));
  check(events.length === total && distinct.size === total, `${events.length} of ${total} events`);
}

function appending(total: number, batch: number, writers = 1, { settled = false } = {}): Workload {
  return async (log) => {
    const ms = await timed(() =>
      write(log, total, batch, writers).then(settled ? log.settle : undefined),
    );
    checkAll(await log.read(), total);
    return (1000 * total) / ms;
  };
}

const readingBack: Workload = async (log) => {
  const total = 20_000;
  await write(log, total, 100);
  await log.settle();
  const [ms = 0] = await interleaved(9, [() => timed(log.read)]);
  checkAll(await log.read(), total);
  return (1000 * total) / ms;
};

/** Real viewers are many machines, so their frames are parsed and checked after the clock stops. */
const fanningOut: Workload = async (log) => {
  let total = 0;
  const viewers = times(100, (): Buffer[] => []);
  const closers = [];
  for (const frames of viewers) closers.push(await log.watch((frame) => frames.push(frame)));
  const ms = await timed(async () => {
    for (const end = Date.now() + 1000; Date.now() < end; )
      await log.append(times(10, () => eventOf(log, total++)));
    const last = Buffer.from(`"n":${total - 1},`);
    await until(
      () => viewers.every((frames) => frames.at(-1)?.includes(last)),
      "a viewer missed events",
    );
  });
  for (const close of closers) close();
  for (const frames of viewers) checkAll(frames.flatMap(log.eventsIn), total);
  return (1000 * viewers.length * total) / ms;
};

const WORKLOADS: Record<string, Workload> = {
  "1 writer, 1 event a call": appending(1500, 1),
  "16 writers, 1 event a call": appending(4000, 1, 16),
  "batches of 100": appending(20_000, 100),
  "batches of 100, sustained, record caught up": appending(100_000, 100, 1, { settled: true }),
  "read back 20,000": readingBack,
  "100 viewers, batches of 10 (deliveries)": fanningOut,
};

export async function peers(turnlog: Turnlog, only: RegExp): Promise<void> {
  const { floor, peers, stop } = await startPeers();
  try {
    const ours = turnlogContenders(turnlog);
    const all = [floor, ...peers, ...ours];
    const rows = [];
    for (const [name, workload] of Object.entries(WORKLOADS).filter(([name]) => only.test(name))) {
      const trial = (contender: Contender) => async (): Promise<number> => {
        const log = await contender.open();
        await log.settle();
        // One contender's garbage must not be collected on another's time.
        globalThis.gc?.();
        const rate = await workload(log);
        await log.settle();
        return rate;
      };
      const rates = await interleaved(5, all.map(trial));
      const best = Math.max(...rates.slice(1, 1 + peers.length));
      const own = rates
        .slice(-ours.length)
        .map((rate) => `${figure(rate)} (${(rate / best).toFixed(2)}x)`);
      rows.push([name, ...rates.slice(0, -ours.length), ...own]);
    }
    printTable(
      "Events a second, beside the peers",
      ["Workload", ...all.map(({ name }) => name)],
      rows,
    );
    if (only.test("tokens")) await tokenStreams(turnlog, peers);
  } finally {
    await stop();
  }
}
