import { DefaultGeneratedFile } from "ai";

export function dataUrl(mediaType: string, data: string | Uint8Array | ArrayBuffer): string {
  const bytes = typeof data === "string" ? data : new Uint8Array(data);
  return `data:${mediaType};base64,${new DefaultGeneratedFile({ data: bytes, mediaType }).base64}`;
}

/** Undefined for any other URL. */
export function base64Of(url: string): string | undefined {
  const head = /^data:[^,]*;base64,/.exec(url);
  return head ? url.slice(head[0].length) : undefined;
}

export function decodeText(data: string): string {
  const { uint8Array } = new DefaultGeneratedFile({ data, mediaType: "text/plain" });
  return new TextDecoder().decode(uint8Array);
}
