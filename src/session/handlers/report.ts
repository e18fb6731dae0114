import { overLimit } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { Draft } from "../draft.ts";
import { liveInfoOf, REPORT_SLOT, reportOf } from "../hermes/live-info.ts";
import type { Journal } from "../store/journal.ts";
import { changeSettings } from "../turn/settings.ts";
import type { SessionHandlers } from "./handler.ts";

type Report = Omit<Params<"session.report">, "session_id" | "profile" | "idempotency_key">;

function takeReport(
  draft: Draft,
  journal: Journal,
  { branch, git_repo_root, ...given }: Report,
): void {
  const last = reportOf(journal, {});
  const report = { ...last, ...present(given) };
  const json = JSON.stringify(report);
  if (json.length > LIMITS.reportLength) {
    throw overLimit("reportLength", LIMITS.reportLength, "all that is reported about the session");
  }
  const changes = {
    ...(branch != null && { branch: branch || null }),
    ...(git_repo_root != null && { git_repo_root: git_repo_root || null }),
  };
  if (json === JSON.stringify(last)) {
    changeSettings(draft, changes);
  } else {
    // The event holds none of the report: it tells viewers to read it again.
    draft.emit("session.updated", { changes, reported: true });
    journal.slots.put(REPORT_SLOT, report);
  }
}

export const reportHandlers = {
  async "session.report"(session, params, principal) {
    const { session_id: _id, profile: _profile, idempotency_key, ...report } = params;
    await session.write((draft) =>
      draft.onlyOnce("report", idempotency_key, () => takeReport(draft, session.journal, report)),
    );
    return liveInfoOf(session.journal, principal);
  },
} satisfies SessionHandlers;
