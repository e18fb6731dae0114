import { backoffMs, hasKind, pause, type Turnlog, uploadFile } from "../../client/index.ts";
import { overLimit, TurnlogError, unlessAbsent } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params, Result } from "../../protocol/methods/index.ts";
import { MediaMover, type Upload } from "./media.ts";
import { Packer } from "./packer.ts";

/** A write is tried whole, and then with ever more of it sent ahead, until it fits in a request. */
const TEXT_LIMITS = [Number.POSITIVE_INFINITY, 2 ** 20, 2 ** 14, 2 ** 10, 2 ** 7];
/** Each lost race is another writer's success, so only a crowd uses these up. */
const MAX_RACES = 100;
const MAX_RACE_PAUSE_MS = 250;

/** An item's own type may be anything, such as `image/*`. */
const MEDIA_TYPE = /^(image|audio|video)\/[\w.+-]{1,100}$/;

export type Target = Pick<Params<"message.batch">, "session_id" | "profile" | "create">;
type Committed = Result<"message.batch">;

export interface Plan {
  batch: Omit<Params<"message.batch">, keyof Target>;
  done(result: Committed): void;
}

function send(client: Turnlog, params: Params<"message.batch">): Promise<Committed> {
  const body = JSON.stringify(params);
  if (new TextEncoder().encode(body).length > LIMITS.requestBytes) {
    throw overLimit("requestBytes", LIMITS.requestBytes, "what one write adds to the transcript");
  }
  return client.callJson("message.batch", body);
}

function isOutdated(error: unknown): error is TurnlogError {
  if (!hasKind(error, "conflict")) return hasKind(error, "notFound");
  return (error.data?.seq ?? error.data?.taken) !== undefined;
}

/** A write creates its session in passing, so it finds none only where it may not. */
function notWritable({ session_id }: Target): TurnlogError {
  const message = `the session "${session_id}" was deleted, or this credential does not reach it`;
  return new TurnlogError("unknownSession", message);
}

export function inTurn({ session_id }: Target): TurnlogError {
  const problem = `a turn is writing the session "${session_id}", so a store cannot`;
  const advice = "In a turn's handler, call `runAgentTurn` or `queryTurn`, which need no store";
  return new TurnlogError("busy", `${problem}. ${advice}`);
}

type Planner = (packer: Packer, refusal: TurnlogError | undefined) => Promise<Plan | undefined>;

/**
 * Commits what `plan` makes of the session as it knows it. If the session turns out to differ, `plan`
 * is asked again, with the refusal. Without a plan there is nothing to write.
 */
export async function write(client: Turnlog, target: Target, plan: Planner): Promise<void> {
  try {
    await commit(client, target, plan);
  } catch (error) {
    if (hasKind(error, "unknownSession")) throw notWritable(target);
    throw hasKind(error, "busy") ? inTurn(target) : error;
  }
}

async function commit(client: Turnlog, target: Target, plan: Planner): Promise<void> {
  let isCreated = false;
  const upload: Upload = async (bytes, { mime }) => {
    if (!isCreated) await client.call("message.batch", { ...target, changes: [] });
    isCreated = true;
    return uploadFile(client, target.session_id, bytes, {
      mime: MEDIA_TYPE.exec(String(mime))?.[0],
    });
  };
  const [media, packer] = [new MediaMover(upload), new Packer(upload)];
  let [level, races] = [0, 0];
  let refusal: TurnlogError | undefined;
  for (;;) {
    packer.limit = TEXT_LIMITS[level] ?? 0;
    const planned = await plan(packer, refusal);
    refusal = undefined;
    if (!planned) return;
    await packer.uploadBundle();
    try {
      // A write that adds nothing has nothing to do in a session that does not exist.
      const adds = planned.batch.changes.some(({ op }) => op !== "clear");
      const reply = send(client, {
        ...target,
        ...planned.batch,
        changes: await media.move(planned.batch.changes),
        create: adds ? target.create : null,
      });
      const committed = await (adds ? reply : unlessAbsent(reply));
      return committed && planned.done(committed);
    } catch (error) {
      if (hasKind(error, "tooLarge") && ++level < TEXT_LIMITS.length) continue;
      if (!isOutdated(error) || ++races > MAX_RACES) throw error;
      refusal = error;
      if (races > 2) await pause(backoffMs(races - 2, MAX_RACE_PAUSE_MS) * Math.random());
    }
  }
}
