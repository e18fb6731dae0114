export { app as default } from "./api/app.ts";
export { Inbox } from "./inbox/inbox.ts";
export { Session } from "./session/session.ts";
