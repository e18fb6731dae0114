import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { startService } from "../service.ts";

async function started(options) {
  const service = await startService(options);
  onTestFinished(service.stop);
  return service;
}

test("a killed service comes back on its port with its root key", async () => {
  const service = await started();
  await service.kill();
  await expect(fetch(`${service.url}/health`)).rejects.toThrow();
  await service.restart();
  expect((await fetch(`${service.url}/health`)).status).toBe(200);
  expect(service.logs().split(service.key)).toHaveLength(3);
  expect(statSync(join(service.state, "root-key")).mode & 0o777).toBe(0o600);
});

test("a taken port is refused by number", async () => {
  const { port } = new URL(inject("service").url);
  await expect(startService({ port })).rejects.toThrow(`port ${port} is in use`);
});

test("a state folder in use is refused, and its service carries on", async () => {
  const { state, url } = await started();
  await expect(startService({ state })).rejects.toThrow(`${state} is in use by another Turnlog`);
  expect((await fetch(`${url}/health`)).status).toBe(200);
});

test("a file is refused as a state folder", async () => {
  const state = import.meta.filename;
  await expect(startService({ state })).rejects.toThrow(`cannot use ${state} as the state folder`);
});

test.each(["http", "-1", "65536", "80.5", ""])("--port %j is refused", async (port) => {
  await expect(startService({ port })).rejects.toThrow("Expected a number from 0 to 65535");
});
