import { RawJson } from "../../platform/reply.ts";
import { DEFAULT_NAME, forbidden } from "../../protocol/access.ts";
import { noSession, TurnlogError } from "../../protocol/errors.ts";
import { randomHex, sha256 } from "../../protocol/ids.ts";
import { openRecord } from "../../record/database.ts";
import { listTrees, loadTree, saveTree } from "../../record/spawn-trees.ts";
import { toSeconds } from "../../transcript/hermes-view.ts";
import { readSession, unlessAbsent } from "../forward.ts";
import type { WorkerHandlers } from "./handler.ts";

const PATH = /^spawn-trees\/[0-9a-f]{32}$/;

export const spawnTreeHandlers = {
  async "spawn_tree.save"(params, { env, principal }) {
    const sessionId = params.session_id || (principal.sessionId ?? "");
    if (principal.sessionId !== undefined && sessionId !== principal.sessionId) {
      throw forbidden("name another session");
    }
    const owner = sessionId
      ? await unlessAbsent(readSession(env, principal, sessionId))
      : undefined;
    if (!owner && principal.sessionId !== undefined) {
      throw noSession(sessionId);
    }
    const profile = owner?.session.profile ?? principal.profile ?? DEFAULT_NAME;
    const identity = JSON.stringify([profile, sessionId, params.idempotency_key ?? randomHex(32)]);
    const path = `spawn-trees/${(await sha256(identity)).slice(0, 32)}`;
    const savedAt = Date.now();
    const tree = {
      tenant: principal.tenant,
      profile,
      sessionId,
      path,
      savedAt,
      startedAt: params.started_at,
      finishedAt: params.finished_at ?? toSeconds(savedAt),
      label: params.label ?? "",
    };
    await saveTree(openRecord(env.DB), tree, params.subagents);
    return { path, session_id: sessionId };
  },

  "spawn_tree.list": async (params, { env, principal }) => ({
    entries: await listTrees(openRecord(env.DB), principal, params),
  }),

  async "spawn_tree.load"({ path }, { env, principal }) {
    if (!PATH.test(path.trim())) {
      throw new TurnlogError("unusableInput", "path: expected a path from spawn_tree.save");
    }
    const tree = await loadTree(openRecord(env.DB), principal, path.trim());
    if (!tree) throw new TurnlogError("missingTree", "path: there is no such spawn tree");
    return { ...tree, subagents: new RawJson([tree.subagents]) };
  },
} satisfies WorkerHandlers;
