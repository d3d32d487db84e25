import { writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import type { SuiteOptions } from "../../recipe/suite/source.ts";
import { readSuiteManifest } from "../../recipe/suite/sources/pinned-manifest.ts";
import { loadSuite } from "../../recipe/suite/suite.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createNonAsciiTempDirectory, createPackagesDirectory, writePackageFixture } from "../support/packages.ts";

const getNames = (tasks: readonly { name: string }[]) => tasks.map((task) => task.name);
const loadTestSuite = (options: Partial<SuiteOptions>) =>
  loadSuite({ suite: null, tasksRoot: null, tasks: [], holdout: null, randomSeed: 0, ...options });

describe("a suite", () => {
  test.each([
    [10, null, 3],
    [10, 0, 0],
    [10, 1, 9],
    [3, null, 0],
    [1, 0.9, 0],
  ])("of %i tasks with holdout %s holds out %i", async (count, holdout, heldOutCount) => {
    const suite = await loadTestSuite({ tasksRoot: createPackagesDirectory(count), holdout });
    expect(suite.getHeldOutTasks(0)).toHaveLength(heldOutCount);
    expect(getNames([...suite.search, ...suite.getHeldOutTasks(0)]).sort()).toEqual(getNames(suite.all));
  });

  test("splits by the random seed, regardless of the directory's path", async () => {
    const getHeldOutNames = async (randomSeed: number) =>
      getNames((await loadTestSuite({ tasksRoot: createPackagesDirectory(10), randomSeed })).getHeldOutTasks(0));
    expect(await getHeldOutNames(0)).toEqual(await getHeldOutNames(0));
    expect(await getHeldOutNames(0)).not.toEqual(await getHeldOutNames(1));
  });

  test("loads one package, skips an invalid one that is not selected, and rejects unknown names", async () => {
    const tasksRoot = createPackagesDirectory(2);
    writePackageFixture(join(tasksRoot, "broken"), { "task.toml": null });
    expect(getNames((await loadTestSuite({ tasksRoot: join(tasksRoot, "t1") })).search)).toEqual(["t1"]);
    const filtered = await loadTestSuite({ tasksRoot, tasks: ["t0"] });
    expect([getNames(filtered.all), filtered.privateDirs.length]).toEqual([["t0"], 3]);
    await expect(loadTestSuite({ tasksRoot })).rejects.toThrow("broken/task.toml: is missing");
    await expect(loadTestSuite({ tasksRoot, tasks: ["t9"] })).rejects.toThrow('unknown task "t9"');
    await expect(loadTestSuite({ tasksRoot: createNonAsciiTempDirectory() })).rejects.toThrow("no task package");
    await expect(loadTestSuite({ suite: "nope" })).rejects.toThrow("terminal-bench-2-hard");
  });

  test("filters vc by family, and always has search tasks", async () => {
    const unfiltered = await loadTestSuite({});
    const [searchFamily, heldOutFamily] = [unfiltered.search[0].family, unfiltered.getHeldOutTasks(0)[0].family];
    const filtered = await loadTestSuite({ tasks: [searchFamily, heldOutFamily] });
    expect(new Set(filtered.search.map((task) => task.family))).toEqual(new Set([searchFamily]));
    expect(new Set(filtered.getHeldOutTasks(1).map((task) => task.family))).toEqual(new Set([heldOutFamily]));
    const heldOutOnly = await loadTestSuite({ tasks: [`${heldOutFamily}-1`] });
    expect([getNames(heldOutOnly.search), heldOutOnly.getHeldOutTasks(0)]).toEqual([[`${heldOutFamily}-1`], []]);
  });

  test("lists every source's suites for an unknown name, and rejects --tasks-root for a generated suite", async () => {
    await expect(loadTestSuite({ suite: "nope", tasksRoot: "." })).rejects.toThrow(
      'unknown suite "nope": use one of vc, vc-starter, terminal-bench-2, terminal-bench-2-hard, or --tasks-root DIR',
    );
    await expect(loadTestSuite({ suite: "vc-starter", tasksRoot: "." })).rejects.toThrow("generates its own tasks");
  });

  test("lists Terminal-Bench's tasks without a checkout, and reports how to clone it", async () => {
    const full = await loadTestSuite({ suite: "terminal-bench-2" });
    const hard = await loadTestSuite({ suite: "terminal-bench-2-hard" });
    expect([full.all.length, hard.all.length]).toEqual([89, 30]);
    expect(getNames(full.search)).toEqual(expect.arrayContaining(getNames(hard.search)));
    expect(getNames(full.getHeldOutTasks(0))).toEqual(expect.arrayContaining(getNames(hard.getHeldOutTasks(0))));
    const problems = await full.all[0].findProblems({ arm: null, sandbox: null });
    expect(problems).toEqual([expect.stringMatching(/--tasks-root.*git clone.*69671fba/)]);
  });

  test("reads a manifest with a byte-order mark, and names an invalid one", () => {
    const pinned = readSuiteManifest("terminal-bench-2");
    const name = relative(resolvePackagePath("tasks"), join(createNonAsciiTempDirectory(), "mine"));
    const file = resolvePackagePath("tasks", `${name}.json`);
    writeFileSync(file, `\ufeff${JSON.stringify(pinned)}\r\n`);
    expect(readSuiteManifest(name)).toEqual(pinned);
    writeFileSync(file, JSON.stringify({ ...pinned, heldOut: "a" }));
    expect(() => readSuiteManifest(name)).toThrow(/mine.json: .*heldOut/s);
  });
});
