import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, opendir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { jsonOrNothing } from "../../protocol/json.ts";
import { badInput, cannot } from "../input.ts";
import { checkSeal, linesOf, type Sealed, writeSealed } from "./sealed-file.ts";

// A backup's folder:
//
//   backup.json            what it is a backup of
//   index.jsonl            when it was taken, and then a line for each file that belongs to it
//   sessions/<name>.jsonl  the records of one session
//   parts/<name>.jsonl     the records of one part, such as the ledger
//   files/<name>           an uploaded file, as it is
//
// A file's name stands for its content, and the index is replaced in one step. So the last finished
// backup stays whole while the next is written beside it, and a file that is there need not be read.

const FORMAT = "turnlog-backup";
/** Of this layout. The records have a version of their own, which is the service's to judge. */
const LAYOUT = 1;
const [LABEL, INDEX, LOCK] = ["backup.json", "index.jsonl", "lock"];
const ITEM_FILE = /^(sessions|parts)\/[a-z0-9_-]{0,40}\.[0-9a-f]{32}\.jsonl$/;
const UPLOAD_FILE = /^files\/fil_[0-9a-f]{32}(\.[a-z0-9]{1,10})?$/;
const KINDS = ["sessions", "parts", "files"];
const UNFINISHED_FILE = /^[0-9a-f-]{36}\.partial$/;

const source = z.object({ url: z.string(), tenant: z.string(), profile: z.string().nullable() });
export type Source = z.infer<typeof source>;

const label = z.object({ format: z.literal(FORMAT), layout: z.int(), source });
const heading = z.object({ version: z.int(), started_at: z.iso.datetime() });
export type Heading = z.infer<typeof heading>;

const stored = { file: z.string().regex(ITEM_FILE), sha256: z.string(), bytes: z.int() };
const savedUpload = z.object({
  id: z.string(),
  name: z.string().optional(),
  mime: z.string(),
  size: z.int(),
  file: z.string().regex(UPLOAD_FILE),
});
export type SavedUpload = z.infer<typeof savedUpload>;

const entry = z.union([
  z.object({
    session_id: z.string(),
    profile: z.string(),
    depth: z.int().min(0).optional(),
    uploads: z.array(savedUpload).optional(),
    ...stored,
  }),
  z.object({ part: z.string(), ...stored }),
]);
export type Entry = z.infer<typeof entry>;

/** Readable, and safe on any disk: the hash tells names apart, and no device's name ends in `_`. */
export function fileFor(kind: "sessions" | "parts", name: string, content: string): string {
  const hash = createHash("sha256").update(JSON.stringify([name, content]));
  const hint = name.toLowerCase().replace(/[^a-z0-9-]+/g, "_");
  return `${kind}/${hint.slice(0, 39)}_.${hash.digest("hex").slice(0, 32)}.jsonl`;
}

/** It keeps its ending, so that a person can open it. */
export function uploadFileFor(id: string, name = ""): string {
  return `files/${id}${/\.[a-z0-9]{1,10}$/.exec(name.toLowerCase())?.[0] ?? ""}`;
}

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}

const describe = ({ url, tenant, profile }: Source): string =>
  `${profile === null ? "" : `the profile "${profile}" in `}the tenant "${tenant}" at ${url}`;

export class Folder {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  path(file: string): string {
    return join(this.#root, file);
  }

  /** Whether a backup has been begun here. */
  isClaimed(): boolean {
    return existsSync(this.path(LABEL));
  }

  /** Takes a folder that is new, empty or a backup of the same source. Call `release` afterwards. */
  async claim(wanted: Source): Promise<void> {
    const failed = cannot(`write to ${this.#root}`);
    await mkdir(this.#root, { recursive: true, mode: 0o700 }).catch(failed);
    if (this.isClaimed()) {
      const [has, wants] = [describe(await this.#source()), describe(wanted)];
      if (has !== wants) {
        throw badInput(`${this.path(LABEL)}: this is a backup of ${has}: use another folder`);
      }
    } else {
      const names = await readdir(this.#root).catch(failed);
      const other = names.find((name) => !/^(\.|lost\+found$)/.test(name));
      if (other)
        throw badInput(`${this.#root} is not a backup, and holds ${other}: use a new folder`);
      const text = `${JSON.stringify({ format: FORMAT, layout: LAYOUT, source: wanted }, null, 2)}\n`;
      await writeFile(this.path(`.${LABEL}`), text, { mode: 0o600, flush: true }).catch(failed);
      await rename(this.path(`.${LABEL}`), this.path(LABEL)).catch(failed);
    }
    await this.#lock().catch((error) => (error.errno ? failed(error) : Promise.reject(error)));
    for (const kind of KINDS) {
      await mkdir(this.path(kind), { recursive: true, mode: 0o700 }).catch(failed);
    }
    for (const name of await readdir(this.#root)) {
      if (UNFINISHED_FILE.test(name)) await rm(this.path(name));
    }
  }

  release(): Promise<void> {
    return rm(this.path(LOCK), { force: true });
  }

  /** The file appears whole or not at all, under the name that `nameOf` gives once it is written. */
  async write(
    texts: AsyncIterable<string>,
    nameOf: (sealed: Sealed) => string,
  ): Promise<Sealed & { file: string }> {
    const unfinished = this.path(`${randomUUID()}.partial`);
    const sealed = await writeSealed(unfinished, texts);
    const file = nameOf(sealed);
    await rename(unfinished, this.path(file)).catch(cannot(`write to ${dirname(this.path(file))}`));
    return { file, ...sealed };
  }

  /** The same, for an uploaded file. A fault of the disk is a bad input; one of `bytes` is passed on. */
  async writeBytes(file: string, bytes: AsyncIterable<Uint8Array> | []): Promise<void> {
    const unfinished = this.path(`${randomUUID()}.partial`);
    try {
      await writeFile(unfinished, bytes, { mode: 0o600, flush: true });
      await rename(unfinished, this.path(file));
    } catch (error) {
      await rm(unfinished, { force: true });
      throw Object(error).syscall ? cannot(`write ${this.path(file)}`)(error as Error) : error;
    }
  }

  /** Makes these entries the backup, and then removes the files of the one before. */
  async finish(first: Heading, entries: AsyncIterable<Entry>): Promise<void> {
    const kept = new Set<string>();
    async function* lines(): AsyncGenerator<string> {
      yield `${JSON.stringify(first)}\n`;
      for await (const each of entries) {
        kept.add(each.file);
        for (const { file } of ("uploads" in each && each.uploads) || []) kept.add(file);
        yield `${JSON.stringify(each)}\n`;
      }
    }
    await this.write(lines(), () => INDEX);
    for (const kind of KINDS) {
      for await (const { name } of await opendir(this.path(kind))) {
        const file = `${kind}/${name}`;
        if ((ITEM_FILE.test(file) || UPLOAD_FILE.test(file)) && !kept.has(file))
          await rm(this.path(file));
      }
    }
  }

  /** The last finished backup. `entries` reads the index again each time. */
  async read(): Promise<Heading & { entries(): AsyncGenerator<Entry> }> {
    await this.#source();
    const path = this.path(INDEX);
    if (!existsSync(path)) {
      throw badInput(
        `${path} is missing, so this backup is unfinished: run \`turnlog backup\` again`,
      );
    }
    const sealed = await checkSeal(path);
    const parse = <T>(schema: z.ZodType<T>, line = "", number = 1): T => {
      const { data } = schema.safeParse(jsonOrNothing(line));
      if (data === undefined) throw badInput(`${path}: line ${number} is not that of an index`);
      return data;
    };
    const lines = linesOf(path, sealed);
    const first = parse(heading, (await lines.next()).value);
    await lines.return(undefined);
    async function* entries(): AsyncGenerator<Entry> {
      let number = 0;
      for await (const line of linesOf(path, sealed)) {
        if (++number > 1) yield parse(entry, line, number);
      }
    }
    return { ...first, entries };
  }

  async #source(): Promise<Source> {
    const path = this.path(LABEL);
    const text = new TextDecoder().decode(await readFile(path).catch(cannot(`read ${path}`)));
    const found = jsonOrNothing(text);
    const later = label.pick({ format: true, layout: true }).safeParse(found).data;
    if (later && later.layout > LAYOUT) {
      throw badInput(`${path}: a later release wrote this backup: update turnlog`);
    }
    const { data } = label.safeParse(found);
    if (!data) throw badInput(`${path} is damaged, or is not that of a Turnlog backup`);
    return data.source;
  }

  /** Two backups at once would remove each other's files. */
  async #lock(): Promise<void> {
    const path = this.path(LOCK);
    const pid = Number(await readFile(path, "utf8").catch(() => ""));
    if (isRunning(pid)) {
      throw new Error(`process ${pid} is writing this backup; if it is not, remove ${path}`);
    }
    await rm(path, { force: true });
    await writeFile(path, `${process.pid}\n`, { flag: "wx", mode: 0o600 });
  }
}
