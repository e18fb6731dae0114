import { globSync } from "node:fs";
import { basename, join } from "node:path";
import { badInput } from "../input.ts";

// The ids of all Session objects. No Worker can list them: only the place that hosts them can.

// As wrangler.toml names them.
const DEFAULT_WORKER = "turnlog";
const CLASS = "Session";

export function localObjectIds(state: string): string[] {
  const files = globSync(join("v3/do", `*-${CLASS}`, "*.sqlite"), { cwd: state });
  const ids = files.map((file) => basename(file, ".sqlite")).filter((name) => name !== "metadata");
  if (ids.length === 0) throw badInput(`there are no sessions in the state folder ${state}`);
  return ids;
}

interface Page<Item> {
  result: Item[];
  result_info?: { cursor?: string; cursors?: { after?: string } };
}

async function readPage<Item>(path: string): Promise<Page<Item>> {
  const { CLOUDFLARE_ACCOUNT_ID: account, CLOUDFLARE_API_TOKEN: token } = process.env;
  if (!account || !token)
    throw badInput("set CLOUDFLARE_ACCOUNT_ID and CLOUDFLARE_API_TOKEN, or give --state");
  const api = process.env.CLOUDFLARE_API_BASE_URL ?? "https://api.cloudflare.com/client/v4";
  const response = await fetch(
    `${api}/accounts/${account}/workers/durable_objects/namespaces${path}`,
    {
      headers: { authorization: `Bearer ${token}` },
    },
  );
  if (!response.ok)
    throw new Error(`Cloudflare answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Page<Item>;
}

async function namespaceId(worker: string): Promise<string> {
  for (let page = 1; ; page++) {
    const { result } = await readPage<{ id: string; script: string; class: string }>(
      `?page=${page}`,
    );
    if (result.length === 0) throw badInput(`this account has no Worker "${worker}"`);
    const own = result.find((found) => found.script === worker && found.class === CLASS);
    if (own) return own.id;
  }
}

export async function deployedObjectIds(worker = DEFAULT_WORKER): Promise<string[]> {
  const objects = `/${await namespaceId(worker)}/objects?limit=10000`;
  const ids: string[] = [];
  for (let query = ""; ; ) {
    const { result, result_info } = await readPage<{ id: string; hasStoredData: boolean }>(
      objects + query,
    );
    for (const { id, hasStoredData } of result) if (hasStoredData) ids.push(id);
    const cursor = result_info?.cursors?.after ?? result_info?.cursor;
    if (!cursor || result.length === 0) return ids;
    query = `&cursor=${encodeURIComponent(cursor)}`;
  }
}
