import { messageOf } from "../../client/failures.ts";
import { Turnlog } from "../../client/turnlog.ts";
import type { Service } from "./service.ts";

const WEEK_S = 7 * 24 * 60 * 60;

async function consoleLink({ url, key }: Service): Promise<string> {
  try {
    const { token } = await new Turnlog({ url, key, retryMs: 0 }).call("token.create", {
      scope: "chat",
      all_profiles: true,
      agents: ["*"],
      ttl_s: WEEK_S,
    });
    return `${url}/console#token=${token}`;
  } catch (error) {
    return `${url}/console (no token: ${messageOf(error)})`;
  }
}

export async function welcome(service: Service): Promise<string> {
  // A key from the environment may be a real secret, and this text may end up in a log.
  const key = process.env.TURNLOG_ROOT_KEY ? "$TURNLOG_ROOT_KEY" : service.key;
  return `Turnlog is running at ${service.url}
Its data is in ${service.state}

Create a session:
  curl ${service.url}/rpc/session.create -H "Authorization: Bearer ${key}" -H "Content-Type: application/json" -d '{}'

Open the console:
  ${await consoleLink(service)}
`;
}
