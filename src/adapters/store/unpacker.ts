import { downloadFile, type Turnlog } from "../../client/index.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { decode } from "./codec.ts";
import { textsAndMedia } from "./media.ts";
import type { Bundled, InPieces, Packed } from "./packer.ts";
import { unseal } from "./sealing.ts";

/** Gives back the packed values of a session, for one read: it keeps each bundle that it downloads. */
export class Unpacker {
  readonly #client: Turnlog;
  readonly #sessionId: string;
  readonly #bundles = new Map<string, Uint8Array<ArrayBuffer>>();

  constructor(client: Turnlog, sessionId: string) {
    this.#client = client;
    this.#sessionId = sessionId;
  }

  /** `shown` is the part of the transcript, or of its events, that was stored along with the values. */
  async unpack(values: Packed[], shown: unknown): Promise<unknown[]> {
    const texts = textsAndMedia(this.#client, this.#sessionId, shown);
    const unpacked: unknown[] = [];
    for (const packed of values) unpacked.push(await decode(await this.#jsonOf(packed), texts));
    return unpacked;
  }

  async #jsonOf(packed: Packed): Promise<string> {
    if (typeof packed === "string") return packed;
    if ("bundle" in packed) return this.#fromBundle(packed);
    if ("pieces" in packed) return this.#fromPieces(packed);
    return new Blob(await Promise.all(packed.files.map((uri) => this.#download(uri)))).text();
  }

  async #fromBundle({ bundle, from, to, key }: Bundled): Promise<string> {
    const bytes = this.#bundles.get(bundle) ?? (await this.#download(bundle));
    this.#bundles.set(bundle, bytes);
    return unseal(bytes.subarray(from, to), key);
  }

  /** A branch has the pieces itself, unless 0.1.0 made it. An imported copy has none. */
  async #fromPieces({ session_id: origin, digest, pieces }: InPieces): Promise<string> {
    const eventIds = Array.from({ length: pieces }, (_, n) => `${digest}:${n}`);
    for (const sessionId of new Set([this.#sessionId, origin])) {
      const params = { sessionId, eventIds };
      const { events } = await this.#client.call("storage:sessionEvent.getByIds", params);
      const texts = new Map(events.map(({ eventId, payload }) => [eventId, payload.text]));
      if (texts.size === pieces) return eventIds.map((id) => texts.get(id)).join("");
    }
    const message = `an oversized value was kept in the session "${origin}", which is gone`;
    throw new TurnlogError("notFound", message);
  }

  #download(uri: string): Promise<Uint8Array<ArrayBuffer>> {
    return downloadFile(this.#client, this.#sessionId, uri);
  }
}
