import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { apiReference, referenceFile } from "../../scripts/api-reference.ts";
import { root } from "../scripts/sandbox.ts";

const read = (file: string) => readFileSync(file, "utf8");
const pages = globSync(["README.md", "docs/*.md", "examples/README.md"], { cwd: root }).map(
  (page) => join(root, page),
);

const anchorsOf = (file: string) =>
  [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

it("has an API reference that matches the method table: `npm run docs` writes it", () => {
  expect(read(referenceFile)).toBe(apiReference());
});

it("links only to files and headings that exist", () => {
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```/gms, "")
        .matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
