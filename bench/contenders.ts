import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { startService } from "../test/service.ts";
import { Http } from "./http.ts";

export interface Event {
  sessionId: string;
  eventId: string;
  timestamp: number;
  type: string;
  payload: { n: number; text: string };
}

/** One session or stream of a contender. */
export interface Log {
  id: string;
  append(events: Event[]): Promise<unknown>;
  read(): Promise<Pick<Event, "payload">[]>;
  /** Resolves, once it is live, with the way to close it. */
  watch(onFrame: (frame: Buffer) => void): Promise<() => void>;
  eventsIn(frame: Buffer): Pick<Event, "payload">[];
  /** Waits for work that the contender does in the background. */
  settle(): Promise<unknown>;
}

export interface Contender {
  name: string;
  open(): Promise<Log>;
}

const TYPE = "bench.note";

/** About 150 bytes of JSON. */
export function eventOf({ id }: Log, n: number): Event {
  const payload = { n, text: "the quick brown fox jumps over it" };
  return {
    sessionId: id,
    eventId: randomUUID().slice(0, 18),
    timestamp: Date.now(),
    type: TYPE,
    payload,
  };
}

const newId = (): string => randomUUID().slice(-12);

/** A service with an API key, so that every call is checked as in production. */
export async function startTurnlog(options: Parameters<typeof startService>[0] = {}) {
  const service = await startService(options);
  const { key } = await new Http(service.url, service.key).call("key.create", {
    tenant: "bench",
    name: "bench",
  });
  return { ...service, rootKey: service.key, key, http: new Http(service.url, key) };
}

export type Turnlog = Awaited<ReturnType<typeof startTurnlog>>;

function turnlogLog(http: Http, id: string, append: Log["append"]): Log {
  return {
    id,
    append,
    async read() {
      const events: Event[] = [];
      for (let after: string | null | undefined; after !== null; ) {
        const page = await http.call("storage:sessionEvent.getEvents", {
          sessionId: id,
          options: { after, limit: 100_000 },
        });
        for (const event of page.events)
          if (event.type === TYPE) events.push(event as unknown as Event);
        after = page.nextCursor;
      }
      return events;
    },
    async watch(onFrame) {
      const socket = await http.rawSocket(`/sessions/${id}/ws`, onFrame);
      return () => socket.close();
    },
    eventsIn: (frame) => JSON.parse(String(frame)).params.events ?? [],
    settle: () => http.call("session.list", { limit: 1 }),
  };
}

export function turnlogContenders({ http }: Turnlog): Contender[] {
  const create = async (): Promise<string> =>
    (await http.call("session.create", { session_id: newId() })).session_id;
  return [
    {
      name: "Turnlog `turn.append`",
      async open() {
        const session_id = await create();
        const turn = await http.call("turn.start", {
          session_id,
          prompt: { text: "go" },
          lease_ms: 900_000,
        });
        const lease = turn.turn_id === null ? "" : turn.lease;
        return turnlogLog(http, session_id, (events) =>
          http.call("turn.append", { session_id, lease, events: events as never }),
        );
      },
    },
    {
      name: "Turnlog `appendMany`",
      open: async () =>
        turnlogLog(http, await create(), (events) =>
          http.call("storage:sessionEvent.appendMany", { events: events as never }),
        ),
    },
  ];
}

function onWorkerd(http: Http, name: string, kind: string): Contender {
  return {
    name,
    async open() {
      const id = newId();
      const path = `/${kind}/${id}`;
      await http.send("POST", path, "[]");
      return {
        id,
        append: (events) => http.send("POST", path, JSON.stringify(events)),
        read: async () => JSON.parse((await http.send("GET", path)).replace(/^\[,/, "[")),
        async watch(onFrame) {
          const socket = await http.rawSocket(path, onFrame);
          return () => socket.close();
        },
        eventsIn: (frame) => JSON.parse(String(frame)),
        settle: async () => undefined,
      };
    },
  };
}

function durableStreams(http: Http): Contender {
  return {
    name: "Durable Streams",
    async open() {
      const id = newId();
      const path = `/${id}`;
      await http.send("PUT", path);
      return {
        id,
        append: (events) => http.send("POST", path, JSON.stringify(events)),
        read: async () => JSON.parse(await http.send("GET", `${path}?offset=-1`)),
        async watch(onFrame) {
          const { body } = await http.pool.request({
            method: "GET",
            path: `${path}?offset=-1&live=sse`,
          });
          let unread = "";
          body.setEncoding("utf8").on("data", (text: string) => {
            const frames = (unread + text).split("\n\n");
            unread = frames.pop() ?? "";
            for (const frame of frames) {
              if (frame.startsWith("event: data"))
                onFrame(Buffer.from(frame.slice(frame.indexOf("\n")).replace(/\ndata: ?/g, "")));
            }
          });
          return () => body.on("error", () => undefined).destroy();
        },
        eventsIn: (frame) => JSON.parse(String(frame)),
        settle: async () => undefined,
      };
    },
  };
}

export async function startPeers(): Promise<{
  floor: Contender;
  peers: Contender[];
  stop(): Promise<unknown>;
}> {
  const start = (kind: string) =>
    startService({
      command: [process.execPath, join(import.meta.dirname, "peers/serve.ts"), kind],
    });
  const services = [await start("workerd"), await start("durable-streams")];
  const [workerd, streams] = services.map(({ url }) => new Http(url)) as [Http, Http];
  return {
    floor: onWorkerd(workerd, "floor", "Floor"),
    peers: [
      onWorkerd(workerd, "`agents` Streams", "AgentsStreams"),
      onWorkerd(workerd, "`agents` Sessions", "AgentsSessions"),
      durableStreams(streams),
    ],
    stop: () => Promise.all(services.map((service) => service.stop())),
  };
}
