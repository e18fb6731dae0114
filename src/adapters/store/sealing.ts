import { fromBase64, toBase64 } from "@exodus/bytes/base64.js";

type Bytes = Uint8Array<ArrayBuffer>;

/** A key is used for one text only, so its nonce can be fixed. */
const CIPHER = { name: "AES-GCM", iv: new Uint8Array(12) };

const keyOf = (raw: Bytes) =>
  crypto.subtle.importKey("raw", raw, CIPHER.name, false, ["encrypt", "decrypt"]);

/** Encrypts a text with a new key. */
export async function seal(text: string): Promise<{ key: string; bytes: Bytes }> {
  const raw = crypto.getRandomValues(new Uint8Array(16));
  const sealed = await crypto.subtle.encrypt(
    CIPHER,
    await keyOf(raw),
    new TextEncoder().encode(text),
  );
  return { key: toBase64(raw), bytes: new Uint8Array(sealed) };
}

export async function unseal(bytes: Bytes, key: string): Promise<string> {
  return new TextDecoder().decode(
    await crypto.subtle.decrypt(CIPHER, await keyOf(fromBase64(key)), bytes),
  );
}
