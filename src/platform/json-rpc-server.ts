import { overLimit, TurnlogError } from "../protocol/errors.ts";
import { toTurnlogError } from "../protocol/failure.ts";
import { parseJson, withoutLongStrings } from "../protocol/json.ts";
import { errorFrame, idOf, type RpcRequest, resultFrame, toRequest } from "../protocol/json-rpc.ts";
import { LIMITS } from "../protocol/limits.ts";
import { utf8Length } from "../protocol/text.ts";
import { type Memory, noRoom, objectMemory, parsedWeightOf, type Room } from "./memory.ts";
import { type Body, FRAME_BYTES, textOf } from "./reply.ts";

const OUTLINE_LENGTH = 1024;

type Run = (request: RpcRequest) => Promise<Body>;

/** Undefined for a notification. `room` is how long the result may be. */
export async function answerOne(
  frame: unknown,
  run: Run,
  room: number = FRAME_BYTES,
): Promise<string | undefined> {
  let request: RpcRequest | undefined;
  try {
    request = toRequest(frame);
    const result = await textOf(await run(request), room);
    return request.id === undefined ? undefined : resultFrame(request.id, result);
  } catch (error) {
    const refusal = toTurnlogError(error, { method: request?.method.slice(0, 100) });
    return request && request.id === undefined ? undefined : errorFrame(idOf(frame), refusal);
  }
}

export function parseFrame(input: string | ArrayBuffer): unknown {
  if ((typeof input === "string" ? input.length : input.byteLength) > LIMITS.requestBytes) {
    throw overLimit("requestBytes", LIMITS.requestBytes, "the request");
  }
  return parseJson(typeof input === "string" ? input : new TextDecoder().decode(input));
}

/** Enough of a frame for it to be refused by its ids. */
const outlineOf = (input: string | ArrayBuffer): string | ArrayBuffer =>
  typeof input === "string" && input.length <= LIMITS.requestBytes
    ? withoutLongStrings(input, OUTLINE_LENGTH)
    : input;

export interface TakenIn extends Room {
  /** What `read` gave. Without room, it was given only an outline. */
  content: unknown;
  hasRoom: boolean;
}

/** Reads a socket's frame, and holds room for it. It is in memory already, so it cannot wait for room. */
export function takeIn(
  memory: Memory,
  input: string | ArrayBuffer,
  read: (input: string | ArrayBuffer) => unknown,
): TakenIn {
  const weight = typeof input === "string" ? parsedWeightOf(input) : input.byteLength;
  const hasRoom = memory.makeRoom(weight);
  const content = read(hasRoom ? input : outlineOf(input));
  const bytes = hasRoom ? weight : 0;
  return { content, hasRoom, bytes, release: memory.hold(bytes) };
}

/** A JSON-RPC 2.0 request or batch, or else why the input is neither. */
export function readRequests(input: string | ArrayBuffer): unknown {
  try {
    const frames = parseFrame(input);
    if (Array.isArray(frames) && frames.length === 0)
      throw new TurnlogError("badRequest", "the batch is empty");
    if (Array.isArray(frames) && frames.length > LIMITS.batchCalls) {
      throw overLimit("batchCalls", LIMITS.batchCalls, "the number of calls in the batch");
    }
    return frames;
  } catch (error) {
    return toTurnlogError(error, {});
  }
}

/** A frame that an object has taken in. Each call of one that found no room is refused. */
export class ReceivedFrame {
  readonly #frame: TakenIn;

  constructor(input: string | ArrayBuffer) {
    this.#frame = takeIn(objectMemory, input, readRequests);
  }

  answer(run: Run): Promise<string | undefined> {
    const { content, hasRoom } = this.#frame;
    const refuse = (): Promise<never> => Promise.reject(noRoom());
    return answerJsonRpc(content, hasRoom ? run : refuse).finally(() => this.drop());
  }

  get room(): Room {
    const { bytes, release } = this.#frame;
    return { bytes, release };
  }

  drop(): void {
    this.#frame.content = undefined;
    this.#frame.release();
  }
}

/** Answers what `readRequests` gave. A batch runs in order. Undefined if no reply is owed. */
export async function answerJsonRpc(frames: unknown, run: Run): Promise<string | undefined> {
  if (frames instanceof TurnlogError) return errorFrame(null, frames);
  if (!Array.isArray(frames)) return answerOne(frames, run);
  const replies: string[] = [];
  let room = FRAME_BYTES;
  for (const frame of frames) {
    const reply = await answerOne(frame, run, room);
    if (reply === undefined) continue;
    replies.push(reply);
    room -= utf8Length(reply);
  }
  return replies.length > 0 ? `[${replies.join(",")}]` : undefined;
}
