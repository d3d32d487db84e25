import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseRewardFiles } from "../../recipe/task-package/reward.ts";
import { createCampaignFixture, createNumberedTaskFiles, createThresholdHarness } from "../support/campaign-fixture.ts";
import { createEmptyFiles, createTempDirectory, runCli } from "../support/cli.ts";

const TEN_GB = 10 * 2 ** 30;

it.each([Buffer.from("\ufeffcafé", "utf16le"), Buffer.from("café", "latin1")])(
  "refuses a prompt that is not UTF-8, and accepts files that are not text",
  async (bytes) => {
    const dryRun = (files) => {
      const cwd = createTempDirectory({ "harness.ts": "export default () => {};", ...files });
      return runCli(["--dry-run", "--seed", "."], { cwd });
    };
    expect(await dryRun({ "system.md": bytes })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("system.md: is not UTF-8"),
    });
    expect((await dryRun({ "a.png": bytes, "._system.md": bytes })).exitCode).toBe(0);
  },
);

it.each([
  ["seed/big", ["--seed", "seed"], /seed: .* 2 MiB.* big/],
  ["guide/SKILL.md", ["--guide", "guide"], /guide: .* 2 MiB/],
  ["tasks/rung1/task.toml", ["--tasks-root", "tasks"], /task.toml: must be at most 1 MiB/],
  ["tasks/rung1/tests/data", ["--tasks-root", "tasks"], /tests: .* 1 GiB/],
])("refuses a %s of 10 GB", async (path, args, message) => {
  const cwd = createTempDirectory({ ...createNumberedTaskFiles(1), [path]: "" });
  truncateSync(join(cwd, path), TEN_GB);
  const run = await runCli([...args, "--dry-run"], { cwd });
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(message) });
});

it.each([
  [["--seed", "seed", "--guide", "guide"], /with its guide .* got 202 files/],
  [["--seed", "seed/harness.ts"], /harness.ts: is a file/],
  [["--tasks-root", "seed/harness.ts"], /harness.ts: is a file/],
])("refuses %j", async (args, message) => {
  const seed = { "seed/harness.ts": createThresholdHarness(1), ...createEmptyFiles("seed", 100) };
  const cwd = createTempDirectory({ ...seed, "guide/SKILL.md": "Go.", ...createEmptyFiles("guide", 100) });
  const run = await runCli([...args, "--dry-run"], { cwd });
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(message) });
});

it("handles the maximum reward in a gate and a verdict", async () => {
  expect(parseRewardFiles({ text: "1e30" })).toEqual({ reward: 1e30 });
  const files = Object.entries(createNumberedTaskFiles(4)).map(([k, v]) => [k, v.replace("r=1", "r=1e30")]);
  const tasks = join(createTempDirectory(Object.fromEntries(files)), "tasks");
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)]);
  const run = await runCampaignCli(["--tasks-root", tasks, "--iterations", "1", "--verdict-repeats", "2"]);
  expect(JSON.parse(run.stdout).verdict.difference / 1e30, run.stderr).toBeCloseTo(0.75);
});
