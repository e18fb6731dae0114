#!/bin/sh
# An agent in three calls: claim a turn, write to it, complete it. It echoes each prompt.
set -eu
: "${TURNLOG_URL:=http://127.0.0.1:8787}" "${TURNLOG_KEY:?set it to the key that the service printed}"

# Posts the JSON on stdin. The idempotency key makes curl's retries harmless.
call() {
  curl --silent --show-error --fail-with-body --retry 5 --retry-connrefused \
    "$TURNLOG_URL/rpc/$1" \
    --header "Authorization: Bearer $TURNLOG_KEY" \
    --header "Idempotency-Key: $(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" \
    --header "Content-Type: application/json" \
    --data-binary @-
}

# Calls a method under the turn's lease, with more params from a jq expression.
in_turn() {
  printf '%s' "$turn" | jq "{session_id, lease} + $2" | call "$1" >/dev/null
}

echo "Waiting for prompts to the agent \"curl\" at $TURNLOG_URL"
while :; do
  turn=$(echo '{"agent": "curl", "wait_ms": 30000, "context": false}' | call turn.claim)
  [ "$(printf '%s' "$turn" | jq .turn_id)" = null ] && continue

  # A refusal means that the user has stopped this turn, so go on to the next.
  in_turn turn.append '{events: [{type: "session.text.delta", payload: {delta: "You said: \(.prompt.text)"}}]}' || continue
  in_turn turn.complete '{outcome: "succeeded"}' || continue
done
