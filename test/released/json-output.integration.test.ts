import { join } from "node:path";
import { expect, it } from "vitest";
import { findDifferences, normalizeOutput, readGolden } from "./golden.ts";
import { CURRENT_CHECKOUT, Project } from "./project.ts";
import { SCENARIOS } from "./scenarios.ts";

it.each(Object.entries(SCENARIOS))("keeps the released JSON of %s", async (name, runScenario) => {
  await using project = await Project.create();
  const actual = normalizeOutput(await runScenario(project), project);
  expect(findDifferences(readGolden(name), actual)).toEqual([]);
});

it("declares every released type and value of the library", async () => {
  await using project = await Project.create();
  const names = readGolden("library-types").join(", ");
  const entry = JSON.stringify(project.getEntryPoints().types.replace(/\.d\.ts$/, ".js"));
  project.writeFiles({ "client.mts": `export type { ${names} } from ${entry};\n` });
  const compiler = join(CURRENT_CHECKOUT, "node_modules/typescript/bin/tsc");
  const flags = ["--noEmit", "--skipLibCheck", "--module", "nodenext"];
  const { exitCode, stdout } = await project.spawnNode([compiler, ...flags, "client.mts"]);
  expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: "" });
});

it.each([
  { change: "an added key", actual: { list: [{ key: null, added: 1 }], count: 1 }, count: 0 },
  { change: "a renamed key", actual: { list: [{ renamed: null }], count: 1 }, count: 1 },
  { change: "a changed value", actual: { list: [{ key: null }], count: 2 }, count: 1 },
  { change: "a changed type", actual: { list: [{ key: "" }], count: "1" }, count: 2 },
  { change: "an added element", actual: { list: [{ key: null }, {}], count: 1 }, count: 1 },
])("findDifferences reports $count differences for $change", ({ actual, count }) => {
  expect(findDifferences({ list: [{ key: null }], count: 1 }, actual)).toHaveLength(count);
});
