import {
  ActionBarPrimitive,
  AssistantRuntimeProvider,
  ComposerPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
  useAssistantTool,
} from "@assistant-ui/react";
import { useAgUiRuntime } from "@assistant-ui/react-ag-ui";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { TurnlogAgent } from "turnlog/ag-ui";
import { Turnlog } from "turnlog/client";

// An assistant-ui chat, set up as docs/frontend.md says.

const { url, token, threadId, name } = Object.fromEntries(new URLSearchParams(location.search));
const agent = new TurnlogAgent(new Turnlog({ url, token }), { threadId, agent: name });

function Call({ toolName, result, approval, respondToApproval }) {
  const isAsked = approval && approval.approved === undefined && result === undefined;
  return (
    <span>
      [{toolName}: {result}]
      {isAsked && (
        <button type="button" onClick={() => respondToApproval({ approved: true })}>
          Approve
        </button>
      )}
    </span>
  );
}

const Message = () => (
  <MessagePrimitive.Root>
    <article>
      <MessagePrimitive.Parts components={{ tools: { Fallback: Call } }} />
    </article>
    <ActionBarPrimitive.Reload>Regenerate</ActionBarPrimitive.Reload>
  </MessagePrimitive.Root>
);

const colour = {
  toolName: "colour",
  description: "The page's colour",
  parameters: { type: "object", properties: {} },
  execute() {
    sessionStorage.runs = Number(sessionStorage.runs ?? 0) + 1;
    return "teal";
  },
};

function Thread() {
  useAssistantTool(colour);
  return (
    <ComposerPrimitive.Root>
      <ThreadPrimitive.Messages components={{ Message }} />
      <ComposerPrimitive.Input aria-label="Message" />
      <ComposerPrimitive.Send>Send</ComposerPrimitive.Send>
      <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
    </ComposerPrimitive.Root>
  );
}

function Chat() {
  const runtime = useAgUiRuntime({ agent, adapters: { history: agent.history } });
  useEffect(() => () => agent.leave(), []);
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <Thread />
    </AssistantRuntimeProvider>
  );
}

function App() {
  const [isShown, setShown] = useState(true);
  return (
    <>
      <button type="button" onClick={() => setShown(!isShown)}>
        Toggle
      </button>
      {isShown && <Chat />}
    </>
  );
}

createRoot(document.querySelector("main")).render(<App />);
