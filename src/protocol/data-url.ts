/** The type and the bytes of a base64 data URL; undefined for any other URL. */
export function readDataUrl(url: string): { mime: string; base64: string } | undefined {
  const [head, mime = ""] = /^data:([^,;]{0,150})[^,]{0,200};base64,/i.exec(url) ?? [];
  return head ? { mime, base64: url.slice(head.length) } : undefined;
}
