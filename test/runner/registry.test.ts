import { expect, test } from "vitest";
import { loadHarness } from "../../recipe/harness/load.ts";
import { createRunner } from "../../recipe/runner/registry.ts";
import { createRunnerOptions } from "../support/episode.ts";

test.each([
  ["vanilla", {}, "lorimer"],
  ["nop", {}, "lorimer"],
  ["vanilla", { runner: "harbor" }, '["docker",{}]'],
  ["vanilla", { environment: "e2b" }, '["e2b",{}]'],
  ["pydantic-deep", {}, '["docker",{}]'],
  ["terminus-2", { agentKwarg: { max_turns: 3 } }, '["docker",{"max_turns":3}]'],
  ["terminus-2", { runner: "lorimer" }, "lorimer"],
  ["terminus-2", { runner: "lorimer", agentKwarg: { max_turns: 3 } }, '["lorimer",{"max_turns":3}]'],
])("%s with %j has the runner identity %s", (seed, settings, expected) => {
  expect(createRunner(createRunnerOptions(loadHarness(seed), settings)).identity.runner).toBe(expected);
});
