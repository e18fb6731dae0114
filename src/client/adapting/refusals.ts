import { isObject } from "../../protocol/json.ts";
import type { AssistantMessage, Message } from "../../protocol/messages.ts";
import type { ContextFile } from "../../transcript/fit/files.ts";
import { type FileFault, isFrom, type LeftOut } from "../../transcript/fit/left-out.ts";
import { isOverflow } from "../../transcript/overflow.ts";
import type { AgentTurn } from "../agent-turn.ts";
import type { FileFitter } from "./file-fitter.ts";
import { isTextType } from "./model-file.ts";

// A provider that refuses something in a context would refuse it in every later turn. Its errors
// seldom say what it was, so the call is made again without one suspect after another. A refusal is
// not billed, and nothing is blamed until a call without it is taken.

/** How providers refuse a request for what it holds, rather than for its key or its rate. */
const STATUSES: unknown[] = [400, 403, 404, 413, 415, 422];
/** How the AI SDK and its providers do, before any request. */
const UNSENDABLE =
  /^(AI_(UnsupportedFunctionality|Download|NoSuchProviderReference|TypeValidation|InvalidDataContent)|Zod)Error$/;
const ACCOUNT = /api.?key|credit balance|billing|quota/i;
const ABOUT_STATE = /signature|thinking|reasoning|container|encrypted|\bitem\b|tool_use/i;

/** So many files are left out one at a time, newest first, before they are left out together. */
const MAX_SINGLES = 8;
/** A tool may return a refused file in every step, and each new call counts its steps afresh. */
const MAX_RECOVERIES = 20;

/** What else an adapter can tell might be at fault. */
export interface Suspects {
  /** Those of these files that are links which cannot be loaded. */
  deadLinks?(files: ContextFile[]): Promise<ContextFile[]>;
  /** Whether a step holds something that its provider added, and might not take back. */
  hasProviderState?(step: AssistantMessage): boolean;
}

/** The words of a refusal that leaving something out might cure. A context that is too long is not one. */
function refusalIn(error: unknown): string | undefined {
  if (!isObject(error)) return undefined;
  if (error.lastError !== undefined) return refusalIn(error.lastError);
  if (UNSENDABLE.test(String(error.name))) return String(error.message);
  const words = `${error.message} ${error.responseBody ?? ""}`;
  const status = error.statusCode ?? error.status;
  const isRefused = STATUSES.includes(status);
  // A 413 is about bytes, of which files have the most.
  const isTooLong = status !== 413 && isOverflow(error);
  return isRefused && !isTooLong && !ACCOUNT.test(words) ? words : undefined;
}

const without = (files: ContextFile[], fault: FileFault = "refused"): LeftOut["files"] =>
  Object.fromEntries(files.map(({ key }) => [key, fault]));

const kindOf = ({ mime }: ContextFile): string =>
  /pdf/i.test(mime) ? "pdf" : mime.replace(/\/.*/s, "").toLowerCase();

/** Sets of files to go without, the likeliest and smallest first. `fresh` ones the model never took. */
function suspects(files: ContextFile[], fresh: ContextFile[], words: string): ContextFile[][] {
  const likely = fresh.length > 0 ? fresh : files;
  const kinds = [...Map.groupBy(likely, kindOf)];
  const named = kinds.flatMap(([kind, some]) => (words.toLowerCase().includes(kind) ? some : []));
  const singles = (named.length > 0 ? named : likely).slice(-MAX_SINGLES).reverse();
  const notImages = likely.filter((file) => kindOf(file) !== "image");
  const unplayable = notImages.filter((file) => kindOf(file) !== "pdf");
  const groups = [named, ...kinds.map(([, some]) => some), unplayable, notImages, likely, files];
  return [...singles.map((file) => [file]), ...groups].filter((some) => some.length > 0);
}

function trials(
  context: Message[],
  { sent, model }: FileFitter,
  dead: ContextFile[],
  words: string,
  { hasProviderState = () => false }: Suspects,
) {
  const steps = context.filter((it) => it.type === "assistant").filter((it) => isFrom(it, model));
  const lastTaken = steps.findLast(({ content }) => content.length > 0);
  const since = context.slice(lastTaken ? context.indexOf(lastTaken) : 0).map(({ id }) => id);
  const files = sent.filter((it) => !dead.includes(it) && (it.isNative || !isTextType(it.mime)));
  const fresh = files.filter(({ messageId }) => since.includes(messageId));
  const ofFiles = suspects(files, fresh, words).map((some) => ({ files: without(some) }));
  const hasState = steps.some(hasProviderState);
  const ofState = hasState ? [{ files: {}, providerState: true }] : [];
  const isStateFirst = fresh.length === 0 || ABOUT_STATE.test(words);
  const all: LeftOut[] = [
    ...(dead.length > 0 ? [{ files: {} }] : []),
    ...(isStateFirst ? [...ofState, ...ofFiles] : [...ofFiles, ...ofState]),
    ...(hasState ? ofFiles.map((trial) => ({ ...trial, providerState: true })).slice(-2) : []),
  ];
  const distinct = new Map(all.map((trial) => [JSON.stringify(trial), trial]));
  const gone = without(dead, "unloadable");
  return [...distinct.values()].map((it) => ({ ...it, files: { ...it.files, ...gone } }));
}

/**
 * Makes a model call, and makes it again while it is refused and something is left to go without.
 * If nothing helps, it rejects with the first refusal. A call that works pays nothing.
 */
export async function despiteRefusals<T>(
  turn: AgentTurn,
  fitter: FileFitter,
  call: () => Promise<T>,
  more: Suspects = {},
): Promise<T> {
  let search: { error: unknown; untried: LeftOut[] } | undefined;
  let recoveries = 0;
  let { taken } = fitter;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      const words = refusalIn(error);
      if (words === undefined) throw error;
      const context = await turn.reload();
      if (fitter.taken !== taken) {
        // A request was taken meanwhile, so this is a refusal of something newer.
        if (recoveries++ >= MAX_RECOVERIES) throw error;
        [search, taken] = [undefined, fitter.taken];
      }
      // What the framework has added since may only need fitting.
      if (fitter.isBehind) continue;
      if (!search) {
        const dead = (await more.deadLinks?.(fitter.sent)) ?? [];
        search = { error, untried: trials(context, fitter, dead, words, more) };
      }
      turn.signal.throwIfAborted();
      const trial = search.untried.shift();
      if (!trial) throw search.error;
      fitter.trial = trial;
    }
  }
}
