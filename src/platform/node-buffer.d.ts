// The part of `node:buffer` that the service uses.
declare module "node:buffer" {
  export interface Buffer extends Omit<Uint8Array, "includes"> {
    includes(text: string): boolean;
  }
  export const Buffer: { concat(chunks: Uint8Array[]): Buffer };
  export function isAscii(bytes: Buffer): boolean;
}
