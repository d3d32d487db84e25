import { expect, it } from "vitest";
import { sumUsageAcrossAccounts } from "../../recipe/model/ledger.ts";
import { sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { sumInputAndOutputTokens } from "../../recipe/model/usage.ts";
import { createCampaignFixture, createThresholdHarness, respondWithTaskNumber } from "../support/campaign-fixture.ts";

const respondWithUsage = (getTokenCount: () => number) => (request) =>
  sendJsonHttpResponse(request.response, 200, {
    choices: [{ message: { content: respondWithTaskNumber(request) } }],
    usage: { prompt_tokens: getTokenCount() - 1, completion_tokens: 1 },
  });

async function runToSummary(runCampaignCli, args: string[]) {
  const run = await runCampaignCli(["--strategy", "full", "--repeats", "1", ...args]);
  expect(run.exitCode, run.stderr).toBe(0);
  return JSON.parse(run.stdout);
}

it.each([
  ["--max-tokens", "30000"],
  ["--max-usd", "0.03"],
])("limits the search to two thirds of %s", async (...cap) => {
  const { runCampaignCli } = await createCampaignFixture(
    [createThresholdHarness(4)],
    respondWithUsage(() => 1000),
  );
  const summary = await runToSummary(runCampaignCli, [...cap, "--price", "1,1", "--iterations", "1"]);
  expect(summary.verdict).toMatchObject({ difference: 0.75, repeats: 1 });
});

it("computes the verdict from the complete repeats when a cap stops the rest", async () => {
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    respondWithUsage(() => (countEpisodeRequests() > 12 ? 3000 : 1000)),
  );
  const summary = await runToSummary(runCampaignCli, ["--max-tokens", "50000", "--iterations", "1", "--workers", "1"]);
  expect(summary.verdict).toMatchObject({ difference: 0.75, repeats: 1 });
  expect(summary.episodes.verdict).toBeGreaterThan(8);
  expect(sumInputAndOutputTokens(sumUsageAcrossAccounts(summary.spend))).toBeLessThanOrEqual(50_000);
});

it("gives the verdict after a candidate's prompt was too large for the cap", async () => {
  const largePromptHarness = createThresholdHarness(4).replace("context.instruction", '"x".repeat(200_000)');
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4), largePromptHarness]);
  const summary = await runToSummary(runCampaignCli, ["--max-tokens", "100000", "--verdict-repeats", "1"]);
  expect(summary).toMatchObject({ proposerCalls: 2, verdict: { difference: 0.75 } });
});

it("reserves one verdict repeat across a pause when a candidate spends without limit", async () => {
  const loopingHarness = createThresholdHarness(4).replace(
    "const { text }",
    "for (;;) await context.chat({ messages: [{ role: 'user', content: '1' }] });\nconst { text }",
  );
  let isDown = true;
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4), loopingHarness],
    (request) =>
      isDown && countEpisodeRequests() > 17
        ? sendJsonHttpResponse(request.response, 402, {})
        : respondWithUsage(() => 1000)(request),
  );
  const paused = await runCampaignCli(["--strategy", "full", "--repeats", "1", "--max-tokens", "60000"]);
  expect(paused.exitCode, paused.stderr).toBe(3);
  isDown = false;
  const summary = await runToSummary(runCampaignCli, ["--max-tokens", "60000"]);
  expect(summary).toMatchObject({ proposerCalls: 2, verdict: { difference: 0.75, repeats: 1 } });
});

it("counts an unfinished verdict against a raised cap, so that the next verdict fits", async () => {
  let isDown = true;
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(2), createThresholdHarness(4)],
    (request) =>
      isDown && countEpisodeRequests() > 18
        ? sendJsonHttpResponse(request.response, 402, {})
        : respondWithTaskNumber(request),
  );
  const fullStrategyArgs = ["--strategy", "full", "--repeats", "1", "--verdict-repeats", "1", "--workers", "1"];
  expect((await runCampaignCli([...fullStrategyArgs, "--iterations", "1"])).exitCode).toBe(3);
  isDown = false;
  const summary = await runToSummary(runCampaignCli, ["--verdict-repeats", "1", "--max-episodes", "28"]);
  expect(summary.verdict).toMatchObject({ difference: 0.25 });
});

it("refuses a cap on dollars after calls at an unknown price", async () => {
  const { runCampaignCli } = await createCampaignFixture([]);
  await runCampaignCli(["--iterations", "0"]);
  expect(await runCampaignCli(["--max-usd", "5", "--price", "1,1"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("unknown price"),
  });
});

it("reports how much of a cap was charged for calls that were never answered", async () => {
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => (countEpisodeRequests() === 1 ? request.response.destroy() && null : respondWithTaskNumber(request)),
  );
  const run = await runCampaignCli(["--max-tokens", "5000", "--workers", "1"]);
  expect(JSON.parse(run.stdout).reason).toMatch(/never answered count as [\d,]+ tokens/);
});
