import { TurnlogError } from "../../protocol/errors.ts";
import { isObject, jsonOrNothing } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods/index.ts";
import type { Context } from "../connect.ts";
import { badInput } from "../input.ts";
import type { Entry, Folder } from "./folder.ts";
import { overlap } from "./overlap.ts";
import { checkSeal, linesOf, textOf } from "./sealed-file.ts";
import { restoreUpload } from "./uploads.ts";

/** Holds any session's first record, and escaped it stays far below the limit of a request. */
const PAGE_LENGTH = 2_000_000;
/** How often a session starts over because the service had given it up. */
const MAX_RESTARTS = 3;

type Outcome = Result<"backup.restore">["outcome"];

interface Page {
  text: string;
  offset: number;
  more: boolean;
  /** How many lines of a part came before it. */
  lines: number;
}

/** Gathers pieces of text. There is always a last page, though it may be empty. */
async function* pagesOf(pieces: AsyncIterable<string>, maxPieces: number): AsyncGenerator<Page> {
  let [page, count] = [{ text: "", offset: 0, lines: 0 }, 0];
  for await (const piece of pieces) {
    if (page.text.length >= PAGE_LENGTH || count === maxPieces) {
      yield { ...page, more: true };
      page = { text: "", offset: page.offset + page.text.length, lines: page.lines + count };
      count = 0;
    }
    page.text += piece;
    count += 1;
  }
  yield { ...page, more: false };
}

/** Keeps a session from being finished by its own last page. */
async function* withEmptyLast(pages: AsyncIterable<Page>): AsyncGenerator<Page> {
  for await (const page of pages) {
    yield { ...page, more: true };
    if (!page.more) yield { ...page, text: "", offset: page.offset + page.text.length };
  }
}

const depthOf = (entry: Entry): number => ("depth" in entry && entry.depth) || 0;

/** Other failures would meet every file alike. */
const isOfOneFile = (error: unknown): error is TurnlogError =>
  error instanceof TurnlogError && ![401, 403, 429, 503].includes(error.status);

export interface RestoreOptions {
  /** The names of parts to leave out. */
  without: string[];
  /** Something was skipped or changed. */
  onNote(subject: string, note: string, isSkipped: boolean): void;
  /** A file was refused. The others are still restored. */
  onFault(error: TurnlogError): void;
}

/** One run of `turnlog restore`. It keeps no state: the service knows how far each session has got. */
export class Restore {
  readonly totals = { sessions: 0, restored: 0, present: 0, skipped: 0, failed: 0, bytes: 0 };
  readonly #context: Context;
  readonly #folder: Folder;
  readonly #options: RestoreOptions;
  #version = 0;

  constructor(context: Context, folder: Folder, options: RestoreOptions) {
    this.#context = context;
    this.#folder = folder;
    this.#options = options;
  }

  /** Gives the time at which the backup was taken. */
  async run(): Promise<string> {
    const { client, profile } = this.#context;
    const { without } = this.#options;
    const { version, started_at, entries } = await this.#folder.read();
    this.#version = version;
    const isWanted = (entry: Entry): boolean =>
      "session_id" in entry && (profile ?? entry.profile) === entry.profile;
    const parts: (Entry & { part: string })[] = [];
    const depths = new Set<number>();
    for await (const entry of entries()) {
      if ("part" in entry) parts.push(entry);
      else if (isWanted(entry)) {
        this.totals.sessions += 1;
        depths.add(depthOf(entry));
      }
    }
    const unknown = without.find((name) => !parts.some(({ part }) => part === name));
    if (unknown !== undefined) {
      throw badInput(`--without: expected one of ${parts.map(({ part }) => part).join(", ")}`);
    }
    const service = await client.call("backup.list", { profile, limit: 0 });
    if (version > service.version) {
      throw badInput("a later release wrote this backup: update the service");
    }
    const wantedParts = parts.filter(
      ({ part }) => profile === undefined || service.parts.includes(part),
    );
    if (profile !== undefined && this.totals.sessions === 0) {
      await this.#checkProfile(profile, wantedParts);
    }
    async function* sessions(depth: number): AsyncGenerator<Entry> {
      for await (const entry of entries())
        if (isWanted(entry) && depthOf(entry) === depth) yield entry;
    }
    // Subagents go first: a parent that waits for one which is not there starts it afresh.
    for (const depth of [...depths].toSorted((a, b) => b - a)) {
      for await (const outcome of overlap(sessions(depth), (entry) => this.#restore(entry))) {
        this.totals[outcome] += 1;
      }
    }
    for (const entry of wantedParts) if (!without.includes(entry.part)) await this.#restore(entry);
    return started_at;
  }

  /** A profile whose sessions were all deleted still has its entries in the ledger. */
  async #checkProfile(profile: string, parts: Entry[]): Promise<void> {
    for (const { file } of parts) {
      const path = this.#folder.path(file);
      for await (const line of linesOf(path, await checkSeal(path))) {
        const record = jsonOrNothing(line);
        if (isObject(record) && record.profile === profile) return;
      }
    }
    const message = `--profile: the backup has nothing of the profile "${profile}"`;
    throw new TurnlogError("notFound", message);
  }

  async #restore(entry: Entry): Promise<Exclude<Outcome, "partial"> | "failed"> {
    const path = this.#folder.path(entry.file);
    try {
      const { sha256, bytes } = await checkSeal(path);
      if (sha256 !== entry.sha256 || bytes !== entry.bytes) {
        throw badInput(`${path} is not the file that the index names`);
      }
      for (let restarts = 0; restarts <= MAX_RESTARTS; restarts++) {
        const outcome = await this.#send(entry, path);
        if (outcome === "present") await this.#uploads(entry, true);
        if (outcome !== "partial") return outcome;
      }
      throw new TurnlogError("busy", `${path}: another restore keeps taking its place`);
    } catch (error) {
      if (!isOfOneFile(error)) throw error;
      this.#options.onFault(error);
      return "failed";
    }
  }

  /** A session is restored without a file that is damaged, and a later run adds that. */
  async #uploads(entry: Entry, onlyMissing: boolean): Promise<void> {
    if (!("uploads" in entry && entry.uploads)) return;
    const { client } = this.#context;
    const { session_id } = entry;
    const there = onlyMissing ? (await client.call("file.list", { session_id })).files : [];
    const ids = new Set(there.map(({ id }) => id));
    for (const upload of entry.uploads.filter(({ id }) => !ids.has(id))) {
      try {
        await restoreUpload(client, this.#folder, session_id, upload);
        this.totals.bytes += upload.size;
      } catch (error) {
        if (!isOfOneFile(error)) throw error;
        this.#options.onFault(error);
      }
    }
  }

  /** `partial` if it must start over. */
  async #send(entry: Entry, path: string): Promise<Outcome> {
    const { client, profile } = this.#context;
    const isPart = "part" in entry;
    const item = isPart ? { part: entry.part } : { session_id: entry.session_id };
    const subject = isPart ? entry.part : `session ${entry.session_id}`;
    const common = { ...item, profile, version: this.#version, digest: entry.sha256 };
    async function* wholeLines(): AsyncGenerator<string> {
      for await (const line of linesOf(path, entry)) yield `${line}\n`;
    }
    let wanted = 0;
    const pieces = isPart ? wholeLines() : textOf(path, entry);
    const pages = pagesOf(pieces, LIMITS.partRecords);
    for await (const { lines, ...page } of "uploads" in entry ? withEmptyLast(pages) : pages) {
      if (!page.more) await this.#uploads(entry, false);
      if (page.more && page.offset + page.text.length <= wanted) continue;
      const { outcome, offset, notes } = await client
        .call("backup.restore", { ...common, ...page })
        .catch((error) => Promise.reject(inFile(error, path, isPart ? lines : 0)));
      this.totals.bytes += Buffer.byteLength(page.text);
      for (const note of notes) this.#options.onNote(subject, note, outcome !== "restored");
      if (outcome !== "partial" || offset <= page.offset) return outcome;
      wanted = offset;
    }
    return "partial";
  }
}

/** The service counts a part's lines within a page, and knows no file. */
function inFile(error: unknown, path: string, linesBefore: number): unknown {
  if (!(error instanceof TurnlogError) || error.kind === "unavailable") return error;
  const message = error.message.replace(/^line (\d+)/, (_, n) => `line ${linesBefore + Number(n)}`);
  return new TurnlogError(error.kind, `${path}: ${message}`);
}
