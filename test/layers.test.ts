import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { resolvePackagePath } from "../recipe/util/package-path.ts";

/** The entries of recipe/, lowest layer first, as docs/architecture.md lists them. */
const LAYERS = [
  ["util"],
  ["harbor", "harness", "model", "sandbox", "search"],
  ["arm"],
  ["task"],
  ["episode", "task-package", "vc"],
  ["agent", "demo", "proposer", "store", "suite"],
  ["runner"],
  ["campaign"],
  ["report"],
  ["cli", "index.ts"],
];

const getTopLevelEntry = (path: string) => path.split("/")[0];
const getLayerIndex = (path: string) => LAYERS.findIndex((entries) => entries.includes(getTopLevelEntry(path)));

/** Checks static, type-only, side-effect and dynamic imports, and re-exports. */
function findLayerViolations(path: string, source: string): string[] {
  return [...source.matchAll(/\b(?:from|import)\s*\(?\s*"(\.\.?\/[^"]+\.ts)"/g)]
    .map(([, specifier]) => join(dirname(path), specifier))
    .filter((target) => getTopLevelEntry(target) !== getTopLevelEntry(path))
    .filter((target) => getLayerIndex(target) < 0 || getLayerIndex(target) >= getLayerIndex(path))
    .map((target) => `${path} imports ${target}`);
}

const sourcePaths = globSync("**/*.ts", { cwd: resolvePackagePath("recipe") });

it("assigns every entry of recipe/ to a layer", () => {
  expect(new Set(sourcePaths.map(getTopLevelEntry))).toEqual(new Set(LAYERS.flat()));
});

it("imports only from lower layers", () => {
  const violations = sourcePaths.flatMap((path) =>
    findLayerViolations(path, readFileSync(resolvePackagePath("recipe", path), "utf8")),
  );
  expect(violations).toEqual([]);
});

it.each([
  ['import { a } from "../cli/a.ts";', ["model/a.ts imports cli/a.ts"]],
  ['import type { A } from "../sandbox/a.ts";', ["model/a.ts imports sandbox/a.ts"]],
  ['export * from "../index.ts";', ["model/a.ts imports index.ts"]],
  ['await import(\n"../arm/a.ts");', ["model/a.ts imports arm/a.ts"]],
  ['import "../../test/a.ts";', ["model/a.ts imports ../test/a.ts"]],
  ['import { a } from "../util/a.ts"; import { b } from "./providers/b.ts";', []],
])("classifies %j in model/", (source, expected) => {
  expect(findLayerViolations("model/a.ts", source)).toEqual(expected);
});

it("lists the same layers in docs/architecture.md", () => {
  const page = readFileSync(resolvePackagePath("docs/architecture.md"), "utf8");
  const documented = [...page.matchAll(/^\| (\d) \| `([\w.-]+)\/?`/gm)].map(([, index, entry]) => `${index} ${entry}`);
  const expected = LAYERS.flatMap((entries, index) => entries.map((entry) => `${index} ${entry}`));
  expect(documented.toSorted()).toEqual(expected.toSorted());
});
