import type { TestProject } from "vitest/node";
import { startService } from "../service.ts";

declare module "vitest" {
  interface ProvidedContext {
    service: { url: string; key: string };
  }
}

export async function setup(project: TestProject) {
  const { url, key, stop } = await startService();
  project.provide("service", { url, key });
  return stop;
}
