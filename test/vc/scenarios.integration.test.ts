import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { VCS_TOOLS, type VcsTool } from "../../recipe/arm/workspace.ts";
import { createVcScenarioInstance, SCENARIOS, type VcSuiteName } from "../../recipe/vc/catalog.ts";
import type { ScenarioInstance } from "../../recipe/vc/instance.ts";
import { armTestSignal, getToolSkipReason, loadCachedArm, openTestEnvironment } from "../support/arms.ts";
import { createTempDirectory } from "../support/cli.ts";
import { RepositoryFixture } from "../support/repository.ts";

const SUITES = Object.keys(SCENARIOS) as VcSuiteName[];
const ALL_SCENARIOS = SUITES.flatMap((suite) => [...SCENARIOS[suite].keys()].map((name) => ({ suite, name })));

function startFixture(instance: ScenarioInstance) {
  const fixture = new RepositoryFixture(instance);
  onTestFinished(() => fixture.remove());
  return fixture.start();
}

/** Grades an episode in the tool's own arm, with its policy enforced. */
async function gradeEpisode(instance: ScenarioInstance, tool: VcsTool, shouldSolve: boolean) {
  const environment = await openTestEnvironment(instance, await loadCachedArm(tool));
  if (shouldSolve) await environment.runReferenceSolution(armTestSignal);
  return environment.grade(armTestSignal);
}

for (const [toolIndex, tool] of VCS_TOOLS.entries()) {
  describe.skipIf(getToolSkipReason(tool))(`with ${tool}, which must be on PATH`, () => {
    test.for(ALL_SCENARIOS)("doing nothing fails $name, and the reference passes", async (scenario) => {
      const instance = createVcScenarioInstance(scenario.suite, `${scenario.name}-1`, 100 + toolIndex);
      expect((await gradeEpisode(instance, tool, false)).failureClass).toBe("NO_OP");
      const { reward, report, toolCalls } = await gradeEpisode(instance, tool, true);
      expect(reward, report).toBe(1);
      expect(toolCalls?.[tool]).toBeGreaterThan(0);
    });
  });
}

test("a seed gives the same commit ids on every machine", async () => {
  const fixture = await startFixture(createVcScenarioInstance("vc", "squash-1", 0));
  expect(fixture.runBash("git rev-parse HEAD")).toMatchInlineSnapshot(`"a8bedeef29b44fbd01159366ba3aae9d37b6719d"`);
});

test.for([...SCENARIOS.vc.keys()])("git fsck reports nothing for the initial state of %s", async (name) => {
  const fixture = await startFixture(createVcScenarioInstance("vc", `${name}-2`, 0));
  // A dangling object could reveal part of the solution.
  const dangling = fixture.runBash("git fsck --strict 2>&1");
  expect(dangling).toBe("");
});

test("seeds vary a scenario's shape", async () => {
  const lengths = new Set<string>();
  for (const seed of [0, 1, 2, 3]) {
    const fixture = await startFixture(createVcScenarioInstance("vc", "reorder-1", seed));
    lengths.add(fixture.runBash("git rev-list --count main..HEAD"));
  }
  expect(lengths.size).toBeGreaterThan(1);
});

test("tangled lines share a hunk", async () => {
  const fixture = await startFixture(createVcScenarioInstance("vc", "tangled-hunks-1", 0));
  const hunks = fixture.runBash("git diff -U0").split(/^@@/m).slice(1);
  const topics = hunks.map((hunk) => new Set(hunk.match(/(?<=^\+\s+step\.)\w+/gm)).size);
  expect(topics.sort()).toEqual([2, 3]);
});

test("the instruction names the branches that must follow a rewrite", async () => {
  const fixture = await startFixture(createVcScenarioInstance("vc", "restack-1", 0));
  const lower = fixture.runBash("git branch --format '%(refname:short)' --no-merged main --no-contains HEAD");
  expect(lower.split("\n")).toHaveLength(2);
  for (const name of lower.split("\n")) expect(fixture.instance.instruction).toContain(name);
});

test.for(["update", "restack", "tidy"])("the reference of %s needs no GNU sed", async (name) => {
  const fixture = await startFixture(createVcScenarioInstance("vc", `${name}-1`, 0));
  const bin = createTempDirectory();
  const posixSed = `[[ " $* " != *" -i "* ]] && exec ${fixture.runBash("command -v sed")} --posix "$@"`;
  writeFileSync(join(bin, "sed"), `#!/bin/bash\n${posixSed}\n`, { mode: 0o755 });
  fixture.runBash(`PATH='${bin}':$PATH\n${fixture.instance.buildReferenceScript("git")}`);
  const { reward, report } = await fixture.grade();
  expect(reward, report).toBe(1);
});
