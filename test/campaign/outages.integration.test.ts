import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import type { Script } from "../../recipe/model/scripted.ts";
import { createCampaignFixture, createThresholdHarness, respondWithTaskNumber } from "../support/campaign-fixture.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { CRASH_FIXTURE_FILES, createCrashFixture, readFinalCampaignState } from "../support/crashes.ts";
import { createHarnessWithBody, createScriptedRunner } from "../support/episode.ts";
import { respondWithHtml, respondWithJson, startMockServer, TRANSIENT_FAULTS } from "../support/mock-server.ts";

const SHORT_TIMEOUT_ARGS = ["--patience", "0.2", "--request-timeout", "1"];
const ONE_GATE_ARGS = ["--strategy", "full", "--iterations", "1", "--verdict-repeats", "0", ...SHORT_TIMEOUT_ARGS];
const FAULTS = {
  ...TRANSIENT_FAULTS,
  "a 401": respondWithJson(401, {}),
  "a 402": respondWithJson(402, {}),
  "a 403 page": respondWithHtml(403),
};

/** Runs a campaign to its end, resuming after each pause. `schedule` has one fault, or null, for each request. */
async function runWithFaultSchedule(schedule: (Script | null)[], workers: number) {
  const cwd = createTempDirectory(CRASH_FIXTURE_FILES);
  const fixture = await createCrashFixture(cwd);
  onTestFinished(fixture.close);
  const { baseUrl } = await startMockServer((request) => (schedule.shift() ?? respondWithTaskNumber)(request));
  const args = [...SHORT_TIMEOUT_ARGS, "--iterations", "2", "--base-url", baseUrl, "--workers", `${workers}`];
  let run = await fixture.start(args);
  while (run.exitCode === 3 && schedule.length > 0) run = await fixture.start(args);
  if (run.exitCode === 3) run = await fixture.start(args);
  expect(run.exitCode, run.stderr).toBe(0);
  expect(schedule, "unused faults").toEqual([]);
  return readFinalCampaignState(cwd);
}

it("reaches the fault-free final state after each kind of fault", async () => {
  const schedule = Object.values(FAULTS).flatMap((fault) => [null, null, fault]);
  expect(await runWithFaultSchedule(schedule, 2)).toEqual(await runWithFaultSchedule([], 2));
});

it("reaches the fault-free final state under any bursts of faults", async () => {
  const baselineState = await runWithFaultSchedule([], 4);
  const burst = fc.record({
    after: fc.integer({ min: 3, max: 7 }),
    faults: fc.array(fc.constantFrom(...Object.keys(FAULTS)), { maxLength: 14, size: "max" }),
  });
  const bursts = fc.array(burst, { minLength: 2, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(bursts, fc.integer({ min: 1, max: 4 }), async (sampledBursts, workers) => {
      const schedule = sampledBursts.flatMap(({ after, faults }) => [
        ...Array(after).fill(null),
        ...faults.map((name) => FAULTS[name]),
      ]);
      expect(await runWithFaultSchedule(schedule, workers)).toEqual(baselineState);
    }),
    { seed: 1, numRuns: 4, endOnFailure: true },
  );
});

it("pauses on a persistent hang after two tries and one health check, and scores no timeout", async () => {
  const { runCampaignCli, requests } = await createCampaignFixture([createThresholdHarness(4)], (request) =>
    requests.length > 3 ? null : respondWithTaskNumber(request),
  );
  const limits = ["--workers", "1", "--request-timeout", "3", "--episode-timeout", "2"];
  const run = await runCampaignCli([...ONE_GATE_ARGS, ...limits]);
  expect(run.exitCode, run.stderr).toBe(3);
  expect(JSON.parse(run.stdout).episodes).toMatchObject({ total: 2, void: 1 });
  expect(requests).toHaveLength(6);
});

it("does not charge a hang to an agent whose other call waited behind it", async () => {
  // The 503 lowers the concurrency limit to one, and the next is answered before the hung one's retry.
  const scripts = [respondWithJson(503, {}), () => null];
  const { run } = await createScriptedRunner((request) => (scripts.shift() ?? (() => "ok"))(request), {
    timeoutSec: 2,
    gateway: { requestTimeoutSec: 2.5, retryTimeoutSec: 60 },
  });
  const delayedCall = "new Promise((resolve) => setTimeout(resolve, 600)).then(() => ask())";
  const body = `await Promise.all([ask(), ${delayedCall}]); await context.exec("touch done")`;
  expect(await run(createHarnessWithBody(body))).toMatchObject({ outcome: "finished", reward: 1 });
});

it.each([
  ["null content", null, 0],
  ["no usage", "1", 0.25],
])("scores a finished reply with %s, and estimates its cost", async (_, content, mean) => {
  const script = respondWithJson(200, { choices: [{ message: { content }, finish_reason: "stop" }] });
  const { cwd, model } = await createCampaignFixture([], script);
  const run = await runCli(["eval", "--harness", "seed", ...model, "--json"], { cwd });
  const { episodes, ...result } = JSON.parse(run.stdout);
  expect(result.mean).toBe(mean);
  for (const { outcome, tokens } of episodes) expect([outcome, tokens > 0]).toEqual(["finished", true]);
});
