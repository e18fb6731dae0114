import { isObject, type JsonObject, present } from "../../protocol/json.ts";
import type { AssistantMessage, Part, StructuredError, ToolPart } from "../../protocol/messages.ts";
import { amount, blocks, fields, textOr } from "../loose-json.ts";
import { proseOf } from "../parts.ts";
import { addUsage, NO_USAGE, toFigure, tokensInTotals, totalsOf } from "../usage.ts";
import { madeFile, mediaAt, unknownShape } from "./chat-fields.ts";
import { type Converted, History, modelOf, timeOf, WHOLE } from "./history.ts";

// An export of opencode 1: each message is `{info, parts}`.

const PART_TYPES =
  /^(text|reasoning|file|tool|step-start|step-finish|snapshot|patch|agent|retry|compaction|subtask)$/;

const fileOf = ({ url, mime, filename }: JsonObject) => mediaAt(url, mime, filename);
const ofType = (parts: JsonObject[], wanted: string) => parts.filter(({ type }) => type === wanted);
const objectOr = (value: unknown) => (isObject(value) ? value : undefined);

function spanOf(time: unknown, otherwise: number): { created: number; completed?: number } {
  const { start, end } = fields(time);
  return { created: amount(start) || otherwise, ...present({ completed: amount(end) || null }) };
}

function spendOf({ cost, tokens }: JsonObject): Pick<AssistantMessage, "cost" | "tokens"> {
  if (!isObject(tokens)) return {};
  const { read, write } = fields(tokens.cache);
  return {
    cost: amount(cost),
    tokens: {
      input: amount(tokens.input),
      output: amount(tokens.output),
      reasoning: amount(tokens.reasoning),
      cache: { read: amount(read), write: amount(write) },
    },
  };
}

function errorOf({ name, data }: JsonObject): StructuredError {
  const type = name === "MessageAbortedError" ? "aborted" : textOr(name, "error");
  return { type, message: textOr(fields(data).message, type) };
}

function callPart({ callID, tool, state: given }: JsonObject, created: number): ToolPart {
  const { status, input, output, error, attachments, metadata, time } = fields(given);
  const span = spanOf(time, created);
  const call = WHOLE.call(callID, tool, input, created);
  if (status === "pending") return call;
  const ran = { ...call, time: { ...span, ran: span.created } };
  const known = { input: fields(input), ...present({ metadata: objectOr(metadata) }) };
  if (status === "error") {
    const failure = { type: "tool.error", message: textOr(error) };
    return { ...ran, state: { status, ...known, error: failure } };
  }
  if (status !== "completed") return ran;
  const content = [textOr(output), ...blocks(attachments).map(fileOf)].map((it) =>
    WHOLE.output(it),
  );
  return { ...ran, state: { status, ...known, content } };
}

function replyPart(part: JsonObject, created: number): Part[] {
  const { type, text, time } = part;
  const native = present({ native: objectOr(part.metadata) });
  if (type === "tool") return [{ ...callPart(part, created), ...native }];
  if (type === "text") return [{ type, text: textOr(text), ...native }];
  if (type === "reasoning")
    return [{ type, text: textOr(text), time: spanOf(time, created), ...native }];
  return type === "file" ? [madeFile(fileOf(part))] : [];
}

/** Early versions kept several model calls in one message. */
function stepsIn(parts: JsonObject[]): JsonObject[][] {
  let starts = 0;
  const steps = Map.groupBy(parts, ({ type }) =>
    Math.max(1, type === "step-start" ? ++starts : starts),
  );
  return steps.size > 0 ? [...steps.values()] : [[]];
}

function addReply(history: History, info: JsonObject, parts: JsonObject[], created: number): void {
  const model = modelOf(info.modelID, info.providerID);
  const completed = amount(fields(info.time).completed) || created;
  const steps = stepsIn(parts);
  for (const [index, own] of steps.entries()) {
    const content = own.flatMap((part) => replyPart(part, created));
    const step = history.reply(index === 0 ? info.id : undefined, model, created, content);
    const [ending = steps.length === 1 ? info : {}] = ofType(own, "step-finish");
    const error = index === steps.length - 1 && isObject(info.error) ? errorOf(info.error) : null;
    const finish = error ? "error" : textOr(ending.reason ?? info.finish) || null;
    const files = ofType(own, "patch").flatMap((patch) =>
      [patch.files].flat().map((it) => textOr(it)),
    );
    step.agent = textOr(info.agent ?? info.mode, step.agent);
    step.time.completed = completed;
    Object.assign(step, spendOf(ending), present({ finish, error }));
    if (files.length > 0) step.snapshot = { files };
  }
}

/** The reply to a request for a summary takes the place of what came before it. */
function makeSummary({ messages }: History, request: JsonObject): void {
  const step = messages.at(-1);
  if (step?.type !== "assistant" || step.error || proseOf(step, "text").trim() === "") return;
  const { id, time, model, cost, tokens } = step;
  const keepID = textOr(request.tail_start_id);
  messages[messages.length - 1] = {
    ...{ id, time, model, ...present({ cost, tokens }), ...(keepID && { metadata: { keepID } }) },
    type: "compaction",
    status: "completed",
    reason: request.auto === false ? "manual" : "auto",
    summary: proseOf(step, "text", "\n"),
  };
}

function addPrompt(history: History, id: unknown, parts: JsonObject[], created: number): void {
  const time = { created };
  const texts = ofType(parts, "text");
  const notes = texts.filter(({ synthetic, ignored }) => synthetic || ignored);
  const typed = [
    ...texts.filter((part) => !notes.includes(part)).map(({ text }) => textOr(text)),
    ...ofType(parts, "subtask").map(({ prompt }) => textOr(prompt)),
  ];
  const files = ofType(parts, "file").map((part) => WHOLE.attachment(fileOf(part)));
  const agents = ofType(parts, "agent").map(({ name }) => ({ name: textOr(name) }));
  if (typed.length + files.length > 0) {
    const attached = { ...(files[0] && { files }), ...(agents[0] && { agents }) };
    history.add({ id: history.idFor(id), time, type: "user", text: typed.join("\n"), ...attached });
  }
  // A synthetic text is for the model alone, and an ignored one for people alone.
  for (const { text, ignored } of notes) {
    const note = ignored
      ? { text: "", description: textOr(text) }
      : { text: textOr(text), hidden: true };
    history.add({ id: history.idFor(), time, type: "synthetic", ...note });
  }
}

export function fromOpencode1(file: JsonObject, messages: JsonObject[]): Converted {
  const history = new History(
    messages.map(({ info }, index) =>
      timeOf(fields(fields(info).time).created, `messages[${index}].info.time.created`),
    ),
  );
  let compaction: JsonObject = {};
  for (const [index, message] of messages.entries()) {
    const [info, parts, created] = [
      fields(message.info),
      blocks(message.parts),
      history.timeAt(index),
    ];
    const odd = parts.findIndex(({ type }) => !PART_TYPES.test(textOr(type)));
    if (odd >= 0) {
      throw unknownShape(`messages[${index}].parts[${odd}].type`, "expected one of opencode 1");
    }
    if (info.role === "user") {
      compaction = ofType(parts, "compaction")[0] ?? {};
      addPrompt(history, info.id, parts, created);
    } else if (info.role === "assistant") {
      addReply(history, info, parts, created);
      if (info.summary === true) makeSummary(history, compaction);
    } else {
      throw unknownShape(`messages[${index}].info.role`, "expected `user` or `assistant`");
    }
  }
  const { id, title, time, parentID, directory } = fields(file.info);
  // The service adds up replies alone, and summaries cost too.
  const totals = history.messages
    .filter(
      (it) => it.type === "assistant" || (it.type === "compaction" && it.status === "completed"),
    )
    .map(totalsOf)
    .reduce(addUsage, NO_USAGE);
  const spend = { cost: toFigure(totals.cost), tokens: tokensInTotals(totals) };
  const location = directory && { directory };
  return history.finish({ id, title, time, ...spend, ...present({ parentID, location }) });
}
