import { TurnlogError } from "./errors.ts";
import { isObject } from "./json.ts";

export type RpcId = string | number | null;

export interface RpcRequest {
  /** Absent in a notification, which gets no reply. */
  id?: RpcId;
  method: string;
  params?: unknown;
}

export function idOf(frame: unknown): RpcId {
  const id = isObject(frame) ? frame.id : null;
  return typeof id === "string" || typeof id === "number" ? id : null;
}

export function toRequest(frame: unknown): RpcRequest {
  if (!isObject(frame) || typeof frame.method !== "string") {
    throw new TurnlogError("badRequest", "expected a JSON-RPC object with a `method`");
  }
  return { method: frame.method, params: frame.params, ...("id" in frame && { id: idOf(frame) }) };
}

/** `result` is JSON text. */
export function resultFrame(id: RpcId, result: string): string {
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`;
}

export function errorFrame(id: RpcId, error: TurnlogError): string {
  return JSON.stringify({ jsonrpc: "2.0", id, error: error.toWire() });
}

/** `params` is JSON text. */
export function notificationFrame(method: string, params: string): string {
  return `{"jsonrpc":"2.0","method":"${method}","params":${params}}`;
}
