import { overLimit, TurnlogError } from "../../protocol/errors.ts";
import type { SessionChanges } from "../../protocol/events.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { directory } from "../../protocol/methods/sessions.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import type { Draft } from "../draft.ts";
import { liveInfoOf, REPORT_SLOT, reportOf } from "../live-info.ts";
import type { LiveSession } from "../live-session.ts";
import { requireIdle } from "../turn/current.ts";
import type { SessionHandlers } from "./handler.ts";

const DEFAULT_COLS = 80;

/** Logs the changes, unless the session already has every one of these values. */
export function change(draft: Draft, changes: SessionChanges): void {
  const { session } = draft.state;
  const keys = Object.keys(changes) as (keyof SessionInfo & keyof SessionChanges)[];
  if (keys.some((key) => changes[key] !== session[key])) draft.emit("session.updated", { changes });
}

function set<C extends SessionChanges>(
  session: LiveSession,
  kind: string,
  key: string | null | undefined,
  changesOf: (draft: Draft) => C,
): Promise<C> {
  return session.write((draft) =>
    draft.once(kind, key, () => {
      const changes = changesOf(draft);
      change(draft, changes);
      return changes;
    }),
  );
}

function workspaceOf({
  cwd: given,
  branch = null,
  git_repo_root = null,
}: Omit<Params<"session.cwd.set">, "session_id">) {
  const cwd = given?.trim() ?? "";
  if (cwd === "") throw new TurnlogError("blankCwd", "cwd: expected a directory");
  if (!directory.safeParse(cwd).success || /\p{Cc}/u.test(cwd)) {
    throw new TurnlogError("badCwd", "cwd: expected a path of at most 4096 printable characters");
  }
  return { cwd, branch, git_repo_root };
}

export const arrangingHandlers = {
  "session.set_hidden": async (session, { hidden, idempotency_key }) => ({
    ...(await set(session, "hide", idempotency_key, () => ({ hidden }))),
    session_key: session.id,
  }),

  "session.archive": async (session, { archived, idempotency_key }) => ({
    ...(await set(session, "archive", idempotency_key, () => ({ archived: archived ?? true }))),
    session_key: session.id,
  }),

  "terminal.resize": (session, { cols, idempotency_key }) =>
    set(session, "resize", idempotency_key, () => ({ cols: cols ?? DEFAULT_COLS })),

  "session.workspace.move": (session, params) =>
    set(session, "move", params.idempotency_key, () => workspaceOf(params)),

  async "session.cwd.set"(session, params, principal) {
    await set(session, "cwd", params.idempotency_key, (draft) => {
      requireIdle(draft, "change the directory");
      const { cwd, branch, git_repo_root } = draft.state.session;
      const kept = params.cwd?.trim() === cwd ? { branch, git_repo_root } : {};
      return workspaceOf({ ...kept, ...present(params) });
    });
    return liveInfoOf(session.journal, principal);
  },

  async "session.report"(session, params, principal) {
    const {
      session_id: _id,
      profile: _profile,
      idempotency_key,
      branch,
      git_repo_root,
      ...given
    } = params;
    const { journal } = session;
    await session.write((draft) =>
      draft.once("report", idempotency_key, () => {
        const last = reportOf(journal, {});
        const report = { ...last, ...present(given) };
        const json = JSON.stringify(report);
        if (json.length > LIMITS.reportLength) {
          throw overLimit(
            "reportLength",
            LIMITS.reportLength,
            "all that is reported about the session",
          );
        }
        const changes = {
          ...(branch != null && { branch: branch || null }),
          ...(git_repo_root != null && { git_repo_root: git_repo_root || null }),
        };
        if (json === JSON.stringify(last)) {
          change(draft, changes);
        } else {
          // The event holds none of the report: it tells viewers to read it again.
          draft.emit("session.updated", { changes, reported: true });
          journal.slots.put(REPORT_SLOT, report);
        }
        return {};
      }),
    );
    return liveInfoOf(journal, principal);
  },
} satisfies SessionHandlers;
