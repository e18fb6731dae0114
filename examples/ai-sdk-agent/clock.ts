import { tool } from "ai";
import { z } from "zod";

export const clock = tool({
  description: "Tell the day and time in a time zone.",
  inputSchema: z.object({ timeZone: z.string().describe("An IANA name, such as Asia/Tokyo") }),
  execute: ({ timeZone }) => ({
    timeZone,
    now: new Date().toLocaleString("en-GB", {
      timeZone,
      weekday: "long",
      hour: "2-digit",
      minute: "2-digit",
    }),
  }),
});
