/** The first `length` UTF-16 units, without half a character at the end. */
export function clip(text: string, length: number): string {
  const head = text.slice(0, length);
  return text.length > length ? head.replace(/[\ud800-\udbff]$/, "") : head;
}

export function utf8Length(text: string): number {
  return /[\u0080-\uffff]/.test(text) ? new TextEncoder().encode(text).length : text.length;
}
