import { CODES } from "../../src/protocol/compat/hermes/codes.ts";
import { ERRORS, type ErrorKind } from "../../src/protocol/errors.ts";
import { code, table } from "./markdown.ts";

const CAUSES: Record<ErrorKind, string> = {
  badJson: "The body is not JSON.",
  badRequest: "It is not a JSON-RPC request, or not one that this route or socket takes.",
  unknownMethod: "No method has this name.",
  badParams: "A param is missing or wrong. The message names it.",
  internal: "The service failed. Its log has the cause under `data.failure_id`.",
  unknownKey: "The method takes no param of this name.",
  unknownSession: "The session does not exist, or the credential does not reach it.",
  notFound: "The message, tool call or route does not exist.",
  busy: "A turn or another operation is in the way. Wait for it, or interrupt it.",
  leaseLost: "The lease no longer holds the turn, so stop writing. `data.reason` says why.",
  offsetGap: "Something before this `offset` never arrived. Send again from `data.expected`.",
  conflict: "An id or a key is taken, or the session has changed since it was read.",
  tooLarge: "The call is over a limit, which the message names.",
  rateLimited: "The credential made too many calls. Repeat the call after a pause.",
  overBudget: "A budget is used up, or the call would take the user past what they may store.",
  unauthenticated: "The key or token is missing, wrong, expired or revoked.",
  forbidden: "The credential may not do this.",
  modelFailed: "The service's own model is not configured, or its call failed.",
  unavailable:
    "Repeat the call after a pause. `data.reason` may say why: `full`, `quota`, `overloaded`, `invocation_limit`, `memory` or `files`.",
};

const HERMES_CAUSES: Record<keyof typeof CODES, string> = {
  emptyParam: "`subagents` or `path` is empty.",
  badValue: "A prompt or a correction is blank, or `service_tier` is unknown.",
  missingSessionId: "The call names no session.",
  notStored: "There is no such stored session.",
  nothingToBranch: "There is nothing to branch from.",
  blankCwd: "`cwd` is blank.",
  badCwd: "`cwd` is not valid.",
  blankValue: "The title is blank, or `hidden` is missing.",
  titleRefused: "The title is taken or too long.",
  sessionInUse: "The session is in a turn.",
  unusableInput: "`llm.oneshot` has no input, or a spawn tree's `path` is not one.",
  unknownTemplate: "`llm.oneshot` has no such template.",
  badOneshot: "The input of `llm.oneshot` is wrong.",
  missingTree: "There is no such spawn tree.",
  branchFailed: "The branch could not be made.",
};

export function errorTable(): string {
  const rows = Object.entries(CAUSES).map(([kind, cause]) => {
    const [number, status] = ERRORS[kind as ErrorKind];
    return [code(kind), `${status}`, `${number}`, cause];
  });
  return table(["`kind`", "Status", "Code", "Cause"], rows);
}

export function hermesCodeTable(): string {
  const rows = Object.entries(HERMES_CAUSES).map(([name, cause]) => [
    `${CODES[name as keyof typeof CODES]}`,
    cause,
  ]);
  return table(["Code", "Cause"], rows);
}
