import { z } from "zod";
import { NEVER } from "../../platform/alarm.ts";
import type { Task } from "../../platform/task.ts";
import { badParam, overLimit } from "../../protocol/errors.ts";
import { toMs } from "../../protocol/fields.ts";
import { mintId } from "../../protocol/ids.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { CoreParams, CoreResult } from "../../protocol/methods/core.ts";
import type { Schedule } from "../../protocol/methods/schedules.ts";
import { schedule } from "../../protocol/methods/schedules.ts";
import type { Draft } from "../draft.ts";
import type { Feature } from "../feature.ts";
import { once } from "../idempotency.ts";
import type { LiveSession } from "../live-session.ts";
import type { Journal } from "../store/journal.ts";
import { submit } from "../turn/prompts.ts";
import { storedSchedules, storeSchedules } from "./stored.ts";
import { firstTime, nextTime } from "./times.ts";

/** Stores a schedule's next time, or its end. The event tells the record and backups that something changed. */
function update(
  journal: Journal,
  draft: Draft,
  schedule: Schedule,
  nextAt: number | null,
  messageID?: string,
): void {
  const others = storedSchedules(journal).filter(({ id }) => id !== schedule.id);
  storeSchedules(
    draft,
    nextAt === null
      ? others
      : [...others, { ...schedule, next_at: nextAt, ...present({ last_message_id: messageID }) }],
  );
  draft.emit("session.schedule.updated", { id: schedule.id, nextAt, ...present({ messageID }) });
}

function create(
  journal: Journal,
  draft: Draft,
  params: CoreParams<"schedule.create">,
): CoreResult<"schedule.create"> {
  if (storedSchedules(journal).length >= LIMITS.schedulesPerSession) {
    throw overLimit("schedulesPerSession", LIMITS.schedulesPerSession, "the number of schedules");
  }
  const { text, at, cron = null, time_zone = null } = params;
  const next_at = cron === null ? Math.ceil(toMs(at ?? 0)) : firstTime(cron, time_zone, draft.now);
  if (!z.validate(schedule.shape.next_at, next_at))
    throw badParam("at", "expected a time after 1970");
  const id = mintId("sch");
  update(
    journal,
    draft,
    { id, text, cron, time_zone, hidden: params.hidden ?? false, next_at },
    next_at,
  );
  return { id, next_at };
}

/** A prompt and its schedule's next time are one commit, so each time fires once. Missed times fire as one. */
class Scheduler implements Task {
  readonly #session: LiveSession;

  constructor(session: LiveSession) {
    this.#session = session;
  }

  /** Those that could fire. While nobody takes a session's turns, a cron must not fill its queue and lock its customer out. */
  #ready(): Schedule[] {
    const { journal, state } = this.#session;
    const { queue } = state.turn;
    if (queue.length >= LIMITS.queuedPrompts / 2) return [];
    return storedSchedules(journal).filter(
      ({ last_message_id }) => !queue.some(({ message_id }) => message_id === last_message_id),
    );
  }

  dueAt(): number {
    return this.#session.stage === "open"
      ? Math.min(...this.#ready().map(({ next_at }) => next_at))
      : NEVER;
  }

  async run(): Promise<void> {
    const due = this.#ready().filter(({ next_at }) => next_at <= Date.now());
    for (const each of due.toSorted((a, b) => a.next_at - b.next_at)) {
      this.#session.commit((draft) => {
        const { message_id } = submit(draft, { text: each.text, hidden: each.hidden }, "queue");
        update(this.#session.journal, draft, each, nextTime(each, draft.now), message_id);
      });
    }
    await this.#session.awaitVisible();
  }
}

export const schedules = {
  handlers: {
    "schedule.create": (session, params, principal) =>
      session.write(principal, (draft) =>
        once(draft, "schedule", params, () => create(session.journal, draft, params)),
      ),
    "schedule.delete": (session, params, principal) =>
      session.write(principal, (draft) =>
        once(draft, "unschedule", params, () => {
          const found = storedSchedules(session.journal).find(({ id }) => id === params.id);
          if (found) update(session.journal, draft, found, null);
          return { deleted: found !== undefined };
        }),
      ),
  },
  onOpen(session) {
    session.tasks.add("schedules", new Scheduler(session));
  },
} satisfies Feature;
