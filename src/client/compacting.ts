import { badParam, isModelFailure, modelFailure } from "../protocol/errors.ts";
import type { Message } from "../protocol/messages.ts";
import type { Params } from "../protocol/methods/index.ts";
import { estimateContext, estimateTokens } from "../transcript/estimate.ts";
import { isPrompt } from "../transcript/parts.ts";
import { conversationText, excerpts } from "../transcript/summary/digest.ts";
import { pinnedIn } from "../transcript/summary/pinned.ts";
import type { AskModel } from "../transcript/summary/summariser.ts";
import { Summariser } from "../transcript/summary/summariser.ts";

/** Small enough for nearly any model. */
const WINDOW = 16_000;
/** Of the window, what stays as it is; and the least that is worth a model call to summarise. */
const [KEPT, WORTHWHILE] = [0.25, 0.05];
const MAX_KEPT = 20_000;

export interface CompactOptions {
  /**
   * Asks your model for a summary. Default: the service's own model, or excerpts if it has none.
   * Throw `modelFailure("too_long", …)` to be asked in smaller pieces.
   */
  summarise?: AskModel | undefined;
  /** Your model's context window, in tokens. It sizes the pieces and the tail. Default 16000. */
  window?: number | undefined;
  /** What the summary should dwell on. */
  focus?: string | undefined;
}

type Request = Omit<Params<"session.compress">, "session_id" | "lease">;

const saysSomething = (message: Message): boolean =>
  message.type === "assistant" ? message.content.length > 0 : estimateTokens(message) > 0;

/** Where the tail starts: at a prompt if one fits, and never after the last thing that was said. */
function tailStart(messages: Message[], tokens: number): number {
  let room = tokens;
  const overflow = messages.findLastIndex((message) => {
    room -= estimateTokens(message);
    return room < 0;
  });
  const start = Math.max(0, Math.min(overflow + 1, messages.findLastIndex(saysSomething)));
  const prompt = messages.findIndex((message, index) => index >= start && isPrompt(message));
  return prompt < 0 ? start : prompt;
}

/** A stream or a reply object would become its name, and that would replace the context. */
function checked(summarise: AskModel): AskModel {
  return async (question) => {
    const text: unknown = await summarise(question);
    if (typeof text !== "string") throw badParam("summarise", "expected it to give a string");
    if (text.trim() === "") throw modelFailure("bad_reply", "the model answered with no text");
    return text;
  };
}

/** What to ask of the service. Undefined if there is too little to summarise. */
export async function compaction(
  context: Message[],
  { summarise, window = WINDOW, focus }: CompactOptions,
): Promise<Request | undefined> {
  const pinned = pinnedIn(
    context.map((message) => ({ ...message, tokens: estimateTokens(message) })),
  );
  const rest = context.filter(({ id }) => !pinned.has(id));
  const older = rest.slice(0, tailStart(rest, Math.min(window * KEPT, MAX_KEPT)));
  const fresh = older.filter(({ type }) => type !== "compaction");
  if (estimateContext(fresh) < Math.min(window * WORTHWHILE, MAX_KEPT)) return undefined;
  const keep_from_message_id = rest[older.length]?.id;
  if (!summarise) return { keep_from_message_id, focus_topic: focus, fallback: true };
  const summary = await new Summariser(checked(summarise), window, focus)
    .summarise(conversationText(older.values()))
    .catch((error: unknown) => {
      // An outage fails the turn, and the next one tries again. What the model will never take must not.
      if (!isModelFailure(error)) throw error;
      return excerpts(older.values(), Math.min(window * KEPT, estimateContext(older) / 2));
    });
  return { keep_from_message_id, summary };
}
