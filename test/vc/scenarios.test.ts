import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InputError } from "../../recipe/util/errors.ts";
import { createVcScenarioInstance, SCENARIOS, type VcSuiteName } from "../../recipe/vc/catalog.ts";
import { createVcSuite } from "../../recipe/vc/suite.ts";
import { PILOT_SCENARIO_NAMES } from "../support/repository.ts";

const SUITES = Object.keys(SCENARIOS) as VcSuiteName[];
const ALL_SCENARIOS = SUITES.flatMap((suite) => [...SCENARIOS[suite].keys()].map((name) => ({ suite, name })));

test("every scenario can be generated for any seed, names no tool, and has no file content in its reference", () => {
  fc.assert(
    fc.property(fc.constantFrom(...ALL_SCENARIOS), fc.nat(), ({ suite, name }, seed) => {
      const instance = createVcScenarioInstance(suite, `${name}-1`, seed);
      expect(instance.instruction).not.toMatch(/\b(git|jj|jujutsu|gitbutler)\b|`but`|undefined/i);
      expect(instance.buildReferenceScript("git")).not.toMatch(/step\.\w+\.|_limit = /);
      expect(createVcScenarioInstance(suite, `${name}-1`, seed).hash).toBe(instance.hash);
      expect(createVcScenarioInstance(suite, `${name}-1`, seed + 1).hash).not.toBe(instance.hash);
    }),
    { numRuns: 300 },
  );
});

test("an unknown task name throws InputError", () => {
  expect(() => createVcScenarioInstance("vc", "nothing-1", 0)).toThrow(InputError);
  expect(() => createVcScenarioInstance("vc", "squash", 0)).toThrow(InputError);
});

describe.each([
  { name: "vc", searched: 10, heldOut: 6 },
  { name: "vc-starter", searched: 8, heldOut: 8 },
] as const)("the suite $name", ({ name, searched, heldOut }) => {
  const suite = createVcSuite(name, 0);
  const getFamilies = (tasks: readonly { family: string }[]) => new Set(tasks.map((task) => task.family));

  test("holds whole scenarios out", () => {
    expect(suite.search).toHaveLength(2 * searched);
    expect(getFamilies(suite.search).size).toBe(searched);
    expect(getFamilies(suite.getHeldOutTasks(0)).size).toBe(heldOut);
    expect(getFamilies([...suite.search, ...suite.getHeldOutTasks(0)]).size).toBe(searched + heldOut);
    expect(getFamilies(suite.getFamiliarTasks(0))).toEqual(getFamilies(suite.search));
  });

  test("never uses an instance twice", () => {
    const rounds = [0, 1, 2].flatMap((round) => [...suite.getHeldOutTasks(round), ...suite.getFamiliarTasks(round)]);
    const tasks = [...suite.all, ...rounds];
    expect(new Set(tasks.map((task) => task.name)).size).toBe(tasks.length);
    expect(new Set(tasks.map((task) => task.hash)).size).toBe(tasks.length);
  });
});

test("the pilot scenarios are search tasks", () => {
  const searched = createVcSuite("vc", 0).search.map((task) => task.family);
  expect(searched).toEqual(expect.arrayContaining(PILOT_SCENARIO_NAMES));
});
