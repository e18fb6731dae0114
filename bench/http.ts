import { once } from "node:events";
import { Pool } from "undici";
import { WebSocket } from "ws";
import type { MethodName, Params, Result } from "../src/protocol/methods/index.ts";

/** The lightest client there is, the same for every contender, so that the server is what is timed. */
export class Http {
  readonly url: string;
  readonly pool: Pool;
  readonly #headers: Record<string, string>;

  constructor(url: string, key?: string) {
    this.url = url;
    this.pool = new Pool(url, { keepAliveTimeout: 2000, keepAliveMaxTimeout: 2000 });
    this.#headers = {
      "content-type": "application/json",
      ...(key && { authorization: `Bearer ${key}` }),
    };
  }

  async send(method: string, path: string, body?: string): Promise<string> {
    const response = await this.pool.request({ method, path, body, headers: this.#headers });
    const text = await response.body.text();
    if (response.statusCode >= 300)
      throw new Error(`${path}: ${response.statusCode} ${text.slice(0, 300)}`);
    return text;
  }

  async stream(path: string, body: string): Promise<AsyncIterable<string>> {
    const response = await this.pool.request({
      method: "POST",
      path,
      body,
      headers: this.#headers,
    });
    return response.body.setEncoding("utf8");
  }

  async call<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
    return JSON.parse(await this.send("POST", `/rpc/${method}`, JSON.stringify(params)));
  }

  socket<T>(path: string, onFrame: (frame: T) => void): Promise<WebSocket> {
    return this.rawSocket(path, (frame) => onFrame(JSON.parse(String(frame))));
  }

  async rawSocket(path: string, onFrame: (frame: Buffer) => void): Promise<WebSocket> {
    const socket = new WebSocket(this.url + path, {
      headers: this.#headers,
      perMessageDeflate: false,
    });
    socket.on("message", onFrame);
    await once(socket, "open");
    return socket;
  }
}
