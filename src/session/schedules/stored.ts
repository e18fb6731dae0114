import type { Schedule } from "../../protocol/methods/schedules.ts";
import type { Draft } from "../draft.ts";
import type { Journal } from "../store/journal.ts";

const STORED = "schedules";

/** A schedule's text is for staff and can be deleted, so it is kept beside the log. */
export function storedSchedules({ values }: Journal): Schedule[] {
  return values.cached.get<Schedule[]>(STORED) ?? [];
}

export function storeSchedules(draft: Draft, schedules: Schedule[]): void {
  draft.values.set(STORED, schedules.length > 0 ? schedules : undefined);
}
