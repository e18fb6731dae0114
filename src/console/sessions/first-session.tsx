import type { VNode } from "preact";
import { Code } from "../text/code.tsx";

const call = (method: string, params: string): string =>
  `curl ${location.origin}/rpc/${method} \\
  -H "Authorization: Bearer $TURNLOG_KEY" \\
  -H "Content-Type: application/json" \\
  -d '${params}'`;

export function FirstSession(): VNode {
  const commands = [
    call("session.create", '{"session_id": "hello"}'),
    call("prompt.submit", '{"session_id": "hello", "text": "Hello!"}'),
  ];
  return (
    <section class="first-session">
      <h2>Send your first session</h2>
      <p class="muted">
        Set <code>TURNLOG_KEY</code> to your key and run this. The session appears here by itself.
      </p>
      <Code text={commands.join("\n\n")} language="bash" label="Terminal" />
      <p class="muted">
        A prompt waits until an agent takes it. To try one that needs no model, run{" "}
        <code>npm run demo</code> in Turnlog's folder.
      </p>
    </section>
  );
}
