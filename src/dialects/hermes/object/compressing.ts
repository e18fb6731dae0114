import { Encoded, encode } from "../../../platform/reply.ts";
import { present } from "../../../protocol/json.ts";
import type { CompressOutcome } from "../../../protocol/methods/context.ts";
import type { Result } from "../../../protocol/methods/index.ts";
import { compression } from "../../../session/compress/handlers.ts";
import type { DialectFeature } from "../../../session/feature.ts";
import { reading } from "../../../session/reads/room.ts";
import { isOnGateway } from "../view/rows.ts";
import { rowsJson } from "./history.ts";
import { liveInfoOf } from "./live-info.ts";

function summaryOf(outcome: CompressOutcome): Result<"session.compress">["summary"] {
  const { status, reason, message, fallback, before_tokens, after_tokens } = outcome;
  const [headline = "", note] = message.split(/: (.*)/s);
  return {
    noop: reason === "too_short",
    aborted: status === "aborted",
    refused_would_grow: reason === "would_grow",
    fallback_used: fallback !== undefined,
    headline,
    token_line: `About ${before_tokens} → ${after_tokens} tokens`,
    ...present({ note }),
  };
}

export const compressing = {
  handlers: {
    async "session.compress"(session, params, principal, call) {
      const outcome = await compression.handlers["session.compress"](session, params);
      const reply = (withRows: boolean) => {
        session.requireStored();
        const view = session.view(principal);
        const info = liveInfoOf(view, principal);
        return {
          ...outcome,
          lock_held: outcome.reason === "agent_is_compacting",
          removed: outcome.before_messages - outcome.after_messages,
          summary: summaryOf(outcome),
          turn_isolation: false as const,
          usage: info.usage,
          info,
          messages: withRows ? rowsJson(view, { guesses: isOnGateway(call) }) : [],
        };
      };
      if (params.omit_messages || params.dry_run) return reply(false);
      return reading(session.journal, () => new Encoded(encode(reply(true))), call);
    },
  },
} satisfies DialectFeature;
