import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root, run, temporaryFolder } from "./sandbox.ts";

/** A project with the launcher and one dependency, which installs without a registry. */
async function project() {
  const cwd = temporaryFolder();
  const write = (path, value) => writeFileSync(join(cwd, path), JSON.stringify(value));
  cpSync(join(root, "scripts/launch.js"), join(cwd, "scripts/launch.js"));
  mkdirSync(join(cwd, "source"));
  write("source/package.json", { name: "part", version: "2.0.0" });
  write("package.json", { type: "module", dependencies: { part: "file:part-2.0.0.tgz" } });
  await run("npm", ["pack", "./source"], { cwd });
  await run("npm", ["install", "--package-lock-only", "--offline"], { cwd });
  const launch = (...args) => run(process.execPath, ["scripts/launch.js", ...args], { cwd });
  return { cwd, write, launch };
}

test("dependencies are installed when missing or stale, and only then", async () => {
  const { cwd, write, launch } = await project();
  const installed = join(cwd, "node_modules/part/package.json");
  const installs = async () => (await launch("node", "-v")).stderr.includes("Installing");

  expect(await installs()).toBe(true);
  expect(await installs()).toBe(false);
  write("node_modules/part/package.json", { name: "part", version: "1.0.0" });
  expect(await installs()).toBe(true);
  expect(JSON.parse(readFileSync(installed, "utf8")).version).toBe("2.0.0");
  rmSync(installed);
  expect(await installs()).toBe(true);

  await expect(
    launch("node", "-e", "console.log(process.argv[1]); process.exit(7)", "a $b"),
  ).rejects.toMatchObject({ code: 7, stdout: "a $b\n" });
});

test("an old Node without micromamba is told which Node to install", async () => {
  const cwd = temporaryFolder();
  cpSync(join(root, "scripts/launch.js"), join(cwd, "scripts/launch.mjs"));
  const old = 'Object.defineProperty(process.versions,"node",{value:"20.19.0"})';
  const args = ["--import", `data:text/javascript,${old}`, "scripts/launch.mjs", "node"];
  await expect(run(process.execPath, args, { cwd, env: { PATH: cwd } })).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining("this is Node 20.19.0. Install Node 24"),
  });
});
