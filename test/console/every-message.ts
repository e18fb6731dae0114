export const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** One message of each type and state, with `text` wherever a writer chooses the words. */
export function everyMessage(text) {
  const at = Date.now() - 60_000;
  const time = { created: at, completed: at + 1500 };
  const model = { id: text, providerID: "test" };
  const error = { type: "provider", message: text };
  const tokens = { input: 1200, output: 300, reasoning: 0, cache: { read: 0, write: 0 } };
  const image = {
    type: "file",
    mime: "image/png",
    name: "chart",
    uri: `data:image/png;base64,${PIXEL}`,
  };
  const tool = (id, state) => ({
    type: "tool",
    id,
    name: text,
    time,
    state: { input: { text }, ...state },
  });
  const reply = (content, rest?) => ({
    type: "assistant",
    agent: text,
    model,
    content,
    time,
    tokens,
    cost: 0.25,
    ...rest,
  });
  return [
    { type: "system", text },
    {
      type: "user",
      text,
      files: [{ data: PIXEL, mime: "image/png", name: "photo", source: { type: "inline" } }],
    },
    reply([
      { type: "reasoning", text, time },
      { type: "text", text },
      tool("a", { status: "completed", content: [{ type: "text", text }, image] }),
      tool("b", { status: "error", error }),
      { type: "hologram", text },
    ]),
    reply([{ type: "text", text: "Half a" }], { error: { type: "lease.expired", message: text } }),
    reply([
      {
        type: "text",
        text: `\`\`\`js\nconst a = 1; // one\n\`\`\`\n\n- [x] done\n\n| a | b |\n|-|-|\n| 1 | 2 |`,
      },
    ]),
    { type: "idle", outcome: "interrupted" },
    { type: "agent-switched", agent: text },
    { type: "model-switched", model },
    { type: "location-switched", location: { directory: text } },
    { type: "synthetic", text },
    { type: "skill", skill: "s", name: text, text },
    {
      type: "shell",
      shellID: "sh",
      command: text,
      status: "exited",
      exit: 1,
      time,
      output: { output: text, cursor: 0, size: 1, truncated: false },
    },
    { type: "compaction", status: "completed", reason: "auto", summary: text },
    { type: "compaction", status: "failed", reason: "auto", error },
    { type: "poll", text },
    { type: "idle", outcome: "failed", error },
  ].map((message, index) => ({ id: `msg_${index}`, time: { created: at }, ...message }));
}
