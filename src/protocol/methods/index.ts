import type { z } from "zod";
import { batchMethods } from "./batch.ts";
import { catalogMethods } from "./catalog.ts";
import { credentialMethods } from "./credentials.ts";
import { liveMethods } from "./live.ts";
import { messageMethods } from "./messages.ts";
import { overviewMethods } from "./overview.ts";
import { promptMethods } from "./prompts.ts";
import { recordMethods } from "./record.ts";
import { sessionMethods } from "./sessions.ts";
import { storageMethods } from "./storage.ts";
import { summaryMethods } from "./summaries.ts";
import { turnMethods } from "./turns.ts";

/** The method table. Routes, sockets, OpenAPI, the client's types and the reference all read it. */
export const methods = {
  ...sessionMethods,
  ...liveMethods,
  ...catalogMethods,
  ...overviewMethods,
  ...promptMethods,
  ...turnMethods,
  ...messageMethods,
  ...batchMethods,
  ...summaryMethods,
  ...storageMethods,
  ...credentialMethods,
  ...recordMethods,
};

export type MethodName = keyof typeof methods;
export type Params<M extends MethodName> = z.infer<(typeof methods)[M]["params"]>;
export type Result<M extends MethodName> = z.infer<(typeof methods)[M]["result"]>;
