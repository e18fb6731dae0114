// opencode checks the start of an id, and callers here may choose any. One that would fail gets a
// marked prefix, and so does one that looks marked, so that each can be read back.

function outward(checked: string, mark: string): (id: string) => string {
  return (id) => (id.startsWith(checked) && !id.startsWith(mark) ? id : mark + id);
}

function inward(mark: string): (id: string) => string {
  return (id) => (id.startsWith(mark) ? id.slice(mark.length) : id);
}

export const toSessionId = outward("ses", "ses_~");
export const toMessageId = outward("msg_", "msg_~");
export const toShellId = outward("sh_", "sh_~");
export const fromSessionId = inward("ses_~");
export const fromMessageId = inward("msg_~");
