import { setTimeout } from "node:timers/promises";
import { Turnlog as Client, runTurn, Viewer } from "../../src/client/index.ts";
import type { Turnlog } from "../contenders.ts";
import { check, median, printTable, quantile, times, until } from "../measure.ts";
import { openRecordFile } from "../record-file.ts";

interface Load {
  sessions: number;
  viewers: number;
  deltasPerSecond: number;
  /** In each turn, which also has one tool call. */
  deltas: number;
  turns: number;
  /** Zero leaves out the library's batching window. */
  batchMs?: number;
}

const LOADS: Record<string, Load> = {
  "1 session, 10 viewers, 50 deltas/s, no batching window": {
    sessions: 1,
    viewers: 10,
    deltasPerSecond: 50,
    deltas: 150,
    turns: 4,
    batchMs: 0,
  },
  "the same, with the default window of 50 ms": {
    sessions: 1,
    viewers: 10,
    deltasPerSecond: 50,
    deltas: 150,
    turns: 4,
  },
  "200 sessions, a viewer each, 4 deltas/s each": {
    sessions: 200,
    viewers: 1,
    deltasPerSecond: 4,
    deltas: 20,
    turns: 3,
  },
  "200 sessions, a viewer each, 50 deltas/s each": {
    sessions: 200,
    viewers: 1,
    deltasPerSecond: 50,
    deltas: 250,
    turns: 3,
  },
};

/** Each delta is the time at which the agent wrote it; all clients are in this process. */
async function run({ url, key, state }: Turnlog, load: Load): Promise<number[]> {
  const client = new Client({ url, key, batchMs: load.batchMs });
  const record = openRecordFile(state);
  const isRecorded = record.prepare(
    "select 1 from events where tenant = 'bench' and session_id = ? and seq = ?",
  );
  const [latencies, lags]: [number[], number[]] = [[], []];
  const awaited = new Set<{ id: string; seq: number; at: number }>();
  const polling = setInterval(() => {
    for (const ending of awaited) {
      if (!isRecorded.get(ending.id, ending.seq)) continue;
      lags.push(Date.now() - ending.at);
      awaited.delete(ending);
    }
  }, 20);

  const watch = async (id: string, index: number): Promise<Viewer> => {
    const viewer = new Viewer(client, id);
    viewer.onEvent(({ type, payload, seq, timestamp: at }) => {
      if (type === "turn.completed" && index === 0) awaited.add({ id, seq, at });
      if (type !== "session.text.delta") return;
      for (const written of String(payload.delta).trim().split(" "))
        latencies.push(performance.now() - Number(written));
    });
    await viewer.until(({ connection }) => connection === "live");
    return viewer;
  };
  const ids: string[] = [];
  const viewers: Viewer[] = [];
  while (ids.length < load.sessions) {
    const { session_id } = await client.call("session.create", {});
    ids.push(session_id);
    viewers.push(...(await Promise.all(times(load.viewers, (index) => watch(session_id, index)))));
  }
  await client.call("session.list", { limit: 1 });

  const gapMs = 1000 / load.deltasPerSecond;
  const converse = async (session_id: string, index: number): Promise<void> => {
    await setTimeout((index / load.sessions) * load.deltas * gapMs);
    for (let turns = 0; turns < load.turns; turns++) {
      await runTurn(
        client,
        { session_id, prompt: { text: `turn ${turns} of ${index}` } },
        async (turn) => {
          for (let n = 0; n < load.deltas; n++) {
            if (n === load.deltas >> 1)
              await turn.runTool({ id: `call_${turns}`, name: "read", input: {} }, () => "done");
            turn.text(`${performance.now().toFixed(2)} `);
            await setTimeout(gapMs);
          }
        },
      );
    }
  };
  await Promise.all(ids.map(converse));
  await until(() => lags.length === load.sessions * load.turns, "the record missed a turn");
  await until(
    () => latencies.length >= viewers.length * load.turns * load.deltas,
    "a viewer missed deltas",
  );
  check(
    latencies.length === viewers.length * load.turns * load.deltas,
    "a viewer saw deltas twice",
  );
  clearInterval(polling);
  record.close();
  for (const viewer of viewers) viewer.close();
  return [median(latencies), quantile(latencies, 0.99), median(lags), Math.max(...lags)];
}

export async function latency(turnlog: Turnlog, only: RegExp): Promise<void> {
  await run(turnlog, { sessions: 4, viewers: 2, deltasPerSecond: 500, deltas: 200, turns: 3 });
  const rows = [];
  for (const [name, load] of Object.entries(LOADS))
    if (only.test(name)) rows.push([name, ...(await run(turnlog, load))]);
  printTable(
    "From agent to viewer, and to the D1 record (ms)",
    ["Load", "median", "p99", "record lag, median", "record lag, worst"],
    rows,
  );
}
