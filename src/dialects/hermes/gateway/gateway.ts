import pLimit from "p-limit";
import type { Dispatch } from "../../../api/dispatch.ts";
import type { Caller } from "../../../api/handlers/handler.ts";
import { answerOne, parseFrame, type TakenIn, takeIn } from "../../../platform/json-rpc-server.ts";
import { noRoom, workerMemory } from "../../../platform/memory.ts";
import { REPLAY } from "../../../protocol/compat/hermes/shapes.ts";
import { TurnlogError } from "../../../protocol/errors.ts";
import { toTurnlogError } from "../../../protocol/failure.ts";
import { isObject, type JsonObject } from "../../../protocol/json.ts";
import { errorFrame, idOf } from "../../../protocol/json-rpc.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { MethodName } from "../../../protocol/methods/index.ts";
import { Calls } from "./calls.ts";
import { Connection } from "./connection.ts";

/** Calls are answered in order, but for these: the heartbeat, and those that may wait a long time. */
const OVERTAKING: ReadonlySet<unknown> = new Set<MethodName>([
  "gateway.ping",
  "ping",
  "session.compress",
  "llm.oneshot",
  "turn.claim",
  "turn.append",
]);

/** The socket is one invocation, with six connections. A model's time must not run while it waits for one. */
const MODEL_CALLS_AT_ONCE = 4;

/** Bounds what a client that sends faster than it reads can leave waiting. */
const MAX_CALLS = 1000;
const MAX_WAITING_LENGTH = 2 * LIMITS.requestBytes;

const isResponse = (frame: unknown): frame is JsonObject =>
  isObject(frame) && !("method" in frame) && ("result" in frame || "error" in frame);

/** Hermes' gateway: JSON-RPC with one object a frame, for any number of sessions. It stores nothing. */
export class Gateway {
  readonly #connection: Connection;
  readonly #calls: Calls;
  readonly #inOrder = pLimit(1);
  readonly #modelCalls = pLimit(MODEL_CALLS_AT_ONCE);
  #waitingLength = 0;

  constructor(socket: WebSocket, caller: Caller, dispatch: Dispatch) {
    this.#connection = new Connection(socket, caller);
    this.#calls = new Calls(this.#connection, dispatch);
    socket.addEventListener("message", ({ data }) => this.#receive(data));
    const payload = { skin: {}, change_events: true, heartbeat: true, replay_epoch: REPLAY.epoch };
    this.#connection.emit({ type: "gateway.ready", payload });
  }

  #receive(data: string | ArrayBuffer): void {
    const connection = this.#connection;
    const length = typeof data === "string" ? data.length : data.byteLength;
    let taken: TakenIn | undefined;
    try {
      taken = takeIn(workerMemory, data, parseFrame);
      if (!taken.hasRoom) throw noRoom();
      if (connection.calls >= MAX_CALLS || this.#waitingLength + length > MAX_WAITING_LENGTH) {
        throw new TurnlogError(
          "unavailable",
          "too many calls are waiting on this socket; repeat it",
        );
      }
    } catch (error) {
      taken?.release();
      connection.send(errorFrame(idOf(taken?.content), toTurnlogError(error, {})));
      return;
    }
    this.#waitingLength += length;
    const { content: frame, release } = taken;
    void connection.during(async () => {
      const overtakes = isObject(frame) && OVERTAKING.has(frame.method);
      await (overtakes ? this.#serve(frame, true) : this.#inOrder(() => this.#serve(frame, false)));
      this.#waitingLength -= length;
      release();
    });
  }

  /** Never rejects. A call that arrived is run even if its client has since left. */
  async #serve(frame: unknown, overtakes: boolean): Promise<void> {
    const connection = this.#connection;
    const calls = this.#calls;
    if (isResponse(frame)) return this.#takeAnswer(frame);
    if (!overtakes) await connection.drained();
    const reply = await answerOne(frame, async (request) => {
      await connection.requireCredential();
      if (request.method === "llm.oneshot") return this.#modelCalls(() => calls.plain(request));
      return overtakes ? calls.plain(request) : calls.run(request);
    });
    if (reply !== undefined) connection.send(reply);
    if (!overtakes) calls.replied();
  }

  /** An error reply leaves the request open for others. An answer gets no reply, unless it is refused. */
  async #takeAnswer({ id, result }: JsonObject): Promise<void> {
    if (result === undefined) return;
    try {
      await this.#connection.requireCredential();
      await this.#calls.answer(id, result ?? {});
    } catch (error) {
      const { message } = toTurnlogError(error, { method: "request.answer" });
      this.#connection.emit({ type: "error", session_id: "", payload: { message } });
    }
  }
}
