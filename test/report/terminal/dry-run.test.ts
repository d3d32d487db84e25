import { expect, test } from "vitest";
import type { DryRun } from "../../../recipe/campaign/commands/dry-run.ts";
import { formatDryRun } from "../../../recipe/report/terminal/dry-run.ts";

const DRY_RUN: DryRun = {
  campaignId: "c1",
  scripted: false,
  arm: "git",
  suite: "vc",
  model: "m",
  proposerModel: "m",
  strategy: "full",
  objective: "reward",
  seedId: "s",
  versions: { git: "2.50" },
  needsKey: true,
  resumes: null,
  tasks: 1,
  repeats: 1,
  gateSize: 2,
  longestGate: 2,
  size: { candidates: 1, proposerCalls: 1, episodes: 2, gateEpisodes: 2, screenEpisodes: 0, rollouts: 0 },
  verdict: null,
  problems: [],
};

test("formatDryRun names the provider's key variable only if the key is missing", () => {
  expect(formatDryRun(DRY_RUN, "OTHER_API_KEY")).toMatch(/^Model +m; a run needs OTHER_API_KEY or --base-url$/m);
  expect(formatDryRun({ ...DRY_RUN, needsKey: false }, "OTHER_API_KEY")).toMatch(/^Model +m$/m);
});
