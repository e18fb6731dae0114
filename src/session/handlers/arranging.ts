import { TurnlogError } from "../../protocol/errors.ts";
import type { SessionChanges } from "../../protocol/events.ts";
import { present } from "../../protocol/json.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { directory } from "../../protocol/methods/sessions.ts";
import type { Draft } from "../draft.ts";
import { liveInfoOf } from "../hermes/live-info.ts";
import type { LiveSession } from "../live-session.ts";
import { requireIdle } from "../turn/current.ts";
import { changeSettings } from "../turn/settings.ts";
import type { SessionHandlers } from "./handler.ts";

const DEFAULT_COLS = 80;

function set<C extends SessionChanges>(
  session: LiveSession,
  kind: string,
  key: string | null | undefined,
  changesOf: (draft: Draft) => C,
): Promise<C> {
  return session.write((draft) =>
    draft.once(kind, key, () => {
      const changes = changesOf(draft);
      changeSettings(draft, changes);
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
} satisfies SessionHandlers;
