import { expect, test, vi } from "vitest";
import { NOP } from "../../../recipe/harness/harness.ts";
import { removeTrialDockerResources } from "../../../recipe/runner/harbor/cleanup.ts";
import { createHarborRunner } from "../../../recipe/runner/harbor/runner.ts";
import { createEpisodeOptions, createRunnerOptions, TOUCH_TASK } from "../../support/episode.ts";

vi.mock("../../../recipe/runner/harbor/cleanup.ts", () => ({ removeTrialDockerResources: vi.fn() }));
vi.mock("../../../recipe/runner/harbor/episode.ts", () => ({ runHarborEpisode: vi.fn() }));

test("removes leftover trials once per runner, not once per episode", async () => {
  const runner = createHarborRunner(createRunnerOptions(NOP));
  await runner.runEpisode(NOP, TOUCH_TASK, createEpisodeOptions(null));
  await runner.runEpisode(NOP, TOUCH_TASK, createEpisodeOptions(null));
  expect(removeTrialDockerResources).toHaveBeenCalledExactlyOnceWith("docker");
});
