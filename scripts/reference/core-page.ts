import { backupMethods } from "../../src/protocol/methods/backup.ts";
import { batchMethods } from "../../src/protocol/methods/batch.ts";
import { budgetMethods } from "../../src/protocol/methods/budgets.ts";
import { catalogMethods } from "../../src/protocol/methods/catalog.ts";
import { contextMethods } from "../../src/protocol/methods/context.ts";
import { coreMethods } from "../../src/protocol/methods/core.ts";
import { credentialMethods } from "../../src/protocol/methods/credentials.ts";
import { feedMethods } from "../../src/protocol/methods/feed.ts";
import { feedbackMethods } from "../../src/protocol/methods/feedback.ts";
import { messageMethods } from "../../src/protocol/methods/messages.ts";
import { operatingMethods } from "../../src/protocol/methods/operating.ts";
import { promptMethods } from "../../src/protocol/methods/prompts.ts";
import { recordMethods } from "../../src/protocol/methods/record.ts";
import { scheduleMethods } from "../../src/protocol/methods/schedules.ts";
import { sessionMethods } from "../../src/protocol/methods/sessions.ts";
import { turnMethods } from "../../src/protocol/methods/turns.ts";
import { REF } from "../../src/protocol/openapi/json-schema.ts";
import { schemasOf } from "../../src/protocol/openapi/schemas.ts";
import { errorTable } from "./errors.ts";
import { eventSections } from "./events.ts";
import { code, page, table } from "./markdown.ts";
import { methodSections } from "./methods.ts";
import { isMarked, TypePrinter } from "./type-printer.ts";

const GROUPS = {
  Sessions: sessionMethods,
  Prompts: promptMethods,
  Agents: turnMethods,
  "Messages and the log": { ...messageMethods, ...batchMethods },
  Context: contextMethods,
  "Across sessions": catalogMethods,
  "Turns, requests and agents": operatingMethods,
  Feeds: feedMethods,
  "Budgets and retention": budgetMethods,
  Schedules: scheduleMethods,
  Feedback: feedbackMethods,
  Credentials: credentialMethods,
  Backup: backupMethods,
  Repair: recordMethods,
};

const INTRO = `# API reference

Generated from the method table by \`npm run docs\`. This is Turnlog's own API. [Hermes](hermes-api.md) and [Makaio](makaio-api.md) have their own pages.

Call a method with \`POST /rpc/<method>\`, JSON params and \`Authorization: Bearer <key or token>\`. The reply is the result, or an HTTP status with an [error](#errors). \`POST /rpc\` takes the same methods as JSON-RPC 2.0, batches included, and so does [a session's socket](protocol.md#follow-a-session).

- A param marked \`?\` may be absent or null. An unknown param is refused.
- In a shape, a field without a type is a string, and a name in capitals is one of the [shapes](#shapes).
- Most methods also take \`profile\`, which narrows the credential to one end user. It is left out below.
- A method that takes \`idempotency_key\` also reads it from the \`Idempotency-Key\` header. A repeat with the same key gets the first result.
- Times are Unix milliseconds.
- A reply may hold more fields than are shown here. They belong to the dialects.`;

const OPENAPI = `## OpenAPI

\`GET /openapi.json\` describes every method in OpenAPI 3.1, and needs no credential. An operation's tag is its contract: \`core\`, \`hermes\` or \`makaio\`. A field that only a dialect needs has \`x-contract\`.

\`\`\`sh
npx swagger-typescript-api generate --path "$TURNLOG_URL/openapi.json" --name turnlog.ts
\`\`\`

\`Event\`, \`TurnEvent\`, \`Message\`, \`Part\`, \`ToolState\`, \`ToolContent\` and \`Notification\` are unions of named variants, which narrow on their tag. A shape that is sent with fewer fields than it is read has a second name, such as \`MessageInput\`.

The unions list only the known variants. The service also takes and returns others, such as events of your own, which \`UnknownEvent\`, \`UnknownMessage\` and the like describe. So give a \`switch\` a default, cast an event of your own to send it, and do not let a generated client reject a reply for an unknown tag.`;

/** `shapes` are the names that the page explains. */
export function corePage(): { text: string; shapes: ReadonlySet<string> } {
  const schemas = schemasOf(coreMethods);
  const printer = new TypePrinter(schemas.named, (schema) => !isMarked(schema));
  const groups = Object.entries(GROUPS);
  const link = (name: string): string => `[${code(name)}](#${name.replaceAll(".", "")})`;
  const contents = groups.map(([title, group]) => [title, Object.keys(group).map(link).join(", ")]);
  const text = page([
    INTRO,
    table(["Topic", "Methods"], contents),
    "After the methods come the events of [agents](#events-that-an-agent-writes) and of [the service](#events-that-the-service-writes), the [shapes](#shapes), the [errors](#errors) and [OpenAPI](#openapi).",
    ...groups.flatMap(([title, group]) => [
      `## ${title}`,
      ...methodSections(group, schemas, printer),
    ]),
    ...eventSections(printer),
    "## Shapes",
    `Messages, parts and events keep fields and variants that are not listed here. A subscription sends each ${code(printer.type({ $ref: `${REF}Notification` }))}.`,
    printer.shapes(),
    "## Errors",
    "An error is `{error: {kind, code, message, data?}}`. Switch on `kind`: a few methods that Hermes shares carry [its code](hermes-api.md#error-codes) under the same kind.",
    errorTable(),
    OPENAPI,
  ]);
  return { text, shapes: printer.mentioned };
}
