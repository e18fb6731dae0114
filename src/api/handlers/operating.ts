import pLimit from "p-limit";
import { inboxStub } from "../../inbox/stub.ts";
import { recordOf } from "../../record/index.ts";
import { catalogFor } from "../current-catalog.ts";
import { AT_ONCE } from "../forward.ts";
import type { WorkerHandlers } from "./handler.ts";

export const operatingHandlers = {
  async "turn.list"(params, caller) {
    await recordOf(caller.env).requireUpgraded();
    return (await catalogFor(caller, params)).turns(params);
  },

  async "turn.report"(params, caller) {
    await recordOf(caller.env).requireUpgraded();
    return (await catalogFor(caller, params)).turnReport(params);
  },

  async "request.list"(params, caller) {
    const catalog = await catalogFor(caller, params);
    const { rows, next_cursor } = await catalog.items("request", {
      ...params,
      tag: params.approver,
    });
    return { requests: rows, next_cursor };
  },

  async "schedule.list"(params, caller) {
    const { rows, next_cursor } = await (await catalogFor(caller, params)).items(
      "schedule",
      params,
    );
    return { schedules: rows, next_cursor };
  },

  async "feedback.list"(params, caller) {
    const catalog = await catalogFor(caller, params);
    const { rows, next_cursor } = await catalog.items("feedback", {
      ...params,
      tag: params.rating,
    });
    return { feedback: rows, next_cursor };
  },

  async "agent.list"(params, caller) {
    const { page, next_cursor } = await (await catalogFor(caller, params)).agents(params);
    const agents = await pLimit(AT_ONCE).map(page, async ({ inboxes, ...agent }) => {
      const seen = await Promise.all(
        inboxes.map((tenant) => inboxStub(caller.env, tenant, agent.name).describe()),
      );
      const times = seen.flatMap(({ last_seen_at }) => last_seen_at ?? []);
      return {
        ...agent,
        workers: seen.reduce((sum, { workers }) => sum + workers, 0),
        webhook: seen.some(({ webhook }) => webhook),
        last_seen_at: times.length > 0 ? Math.max(...times) : null,
      };
    });
    return { agents, next_cursor };
  },
} satisfies WorkerHandlers;
