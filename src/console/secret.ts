// Where the page keeps its key or token. A tab's own comes first, so two tabs can hold different ones.

const ITEM = "turnlog.secret";

export function storedSecret(): string | null {
  return sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM);
}

export function storeSecret(secret: string, forEveryTab: boolean): void {
  sessionStorage.setItem(ITEM, secret);
  if (forEveryTab) localStorage.setItem(ITEM, secret);
}

/** Drops a secret that was refused, and leaves any other. */
export function dropSecret(secret: string): void {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(ITEM) === secret) storage.removeItem(ITEM);
  }
}

const signOuts = new BroadcastChannel("turnlog.sign-out");

function leave(): void {
  sessionStorage.clear();
  location.assign("/console");
}

signOuts.onmessage = leave;

/** Signs every tab out, and drops their drafts. */
export function signOut(): void {
  localStorage.removeItem(ITEM);
  signOuts.postMessage(null);
  leave();
}

/** Moves the token of a `#token=` link out of the address bar, and says whether there was one. */
export function takeLinkToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  if (token) storeSecret(token, true);
  return true;
}
