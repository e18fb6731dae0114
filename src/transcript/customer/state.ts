import type { Actor } from "../../protocol/access.ts";
import type { CurrentTurn, SessionInfo, SessionState } from "../../protocol/state.ts";
import { plainError } from "./messages.ts";
import { withCustomerMetadata } from "./metadata.ts";

/** The names of keys and of staff are not a customer's business. */
export function actorForCustomer(actor: Actor): Actor {
  return actor.kind === "customer" ? actor : { ...actor, name: null };
}

function sessionForCustomer(session: SessionInfo): SessionInfo {
  const created_by = session.created_by && actorForCustomer(session.created_by);
  return { ...withCustomerMetadata(session), created_by };
}

function currentForCustomer(current: CurrentTurn): CurrentTurn {
  const answers = current.answers
    .filter(({ approver }) => !approver)
    .map(({ answered_by, ...answer }) => ({
      ...answer,
      ...(answered_by && { answered_by: actorForCustomer(answered_by) }),
    }));
  return { ...current, answers, corrections: current.corrections.filter(({ hidden }) => !hidden) };
}

export function stateForCustomer({ session, turn }: SessionState): SessionState {
  const { current, queue, requests, last } = turn;
  return {
    session: sessionForCustomer(session),
    turn: {
      ...turn,
      current: current && currentForCustomer(current),
      queue: queue.filter(({ hidden }) => !hidden),
      requests: requests.filter(({ approver }) => !approver),
      last: last && { ...last, error: last.error && plainError(last.error) },
    },
  };
}
