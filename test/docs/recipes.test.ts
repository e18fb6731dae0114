import { test } from "vitest";
import { newTenant, service } from "../client/fixture.ts";
import { run } from "../scripts/sandbox.ts";
import { blocksOf, newProject, typeErrors } from "./project.ts";

const names = ["Attachments", "Subagents", "Budgets", "Notifications"];
const recipe = (name) => blocksOf("docs/recipes.md", name);
const project = newProject(
  Object.fromEntries(names.map((name) => [`${name}.mts`, recipe(name)[0]])),
);

test.concurrent.for(names)("%s: the recipe prints what its page shows", async (name, context) => {
  const { api } = await newTenant();
  const args = ["--conditions", "turnlog-source", `${name}.mts`];
  const { stdout } = await run(process.execPath, args, {
    cwd: project,
    env: {
      NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
      TURNLOG_URL: service.url,
      TURNLOG_KEY: await api.credential.get(),
    },
    signal: context.signal,
  });
  context.expect(stdout).toBe(recipe(name)[1]);
});

test.concurrent("the recipes pass the type checker", async ({ expect }) => {
  expect(await typeErrors(project)).toBe("");
});
