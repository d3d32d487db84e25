import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import {
  createCampaignFixture,
  createFailingHarness,
  createThresholdHarness,
  inspectStoredCampaign,
  respondWithTaskNumber,
} from "../support/campaign-fixture.ts";
import { runCli } from "../support/cli.ts";
import { respondWithHtml, respondWithJson, TRANSIENT_FAULTS } from "../support/mock-server.ts";

const ONE_GATE_ARGS = ["--strategy", "full", "--iterations", "1", "--verdict-repeats", "0", "--patience", "0.2"];
const sendError = (status: number, { response }) =>
  sendJsonHttpResponse(response, status, { error: { message: "no" } });
const cutConnection = TRANSIENT_FAULTS["a cut connection"];

it.each([
  ["SIGKILL", undefined],
  ["SIGINT", 130],
] as const)("does not rerun a finished episode after %s during a gate", async (signal, exitCode) => {
  let running: ReturnType<typeof runCampaignCli> | undefined;
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => {
      if (countEpisodeRequests() !== 12 || !running) return respondWithTaskNumber(request);
      running.kill(signal);
      return null;
    },
  );
  running = runCampaignCli([...ONE_GATE_ARGS, "--workers", "1"]);
  expect((await running).exitCode).toBe(exitCode);
  running = undefined;
  const [status] = JSON.parse((await runCli(["status", "--json"], { cwd })).stdout);
  expect(status.state).toBe("interrupted");

  const summary = JSON.parse((await runCampaignCli(ONE_GATE_ARGS)).stdout);
  expect(summary.candidates).toMatchObject([{ promoted: true }]);
  expect(countEpisodeRequests()).toBe(summary.episodes.total + 1);
  expect(summary.spend.unconfirmed.calls).toBe(1);
  expect(existsSync(join(inspectStoredCampaign(cwd, summary.campaignId).dir, "scratch"))).toBe(false);
});

it.each([400, 401, 402, 403, 429, 503])(
  "pauses on a persistent %i, scores nothing for it, and resumes",
  async (status) => {
    let isDown = true;
    const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
      [createThresholdHarness(4)],
      (request) =>
        isDown && countEpisodeRequests() > 10 ? sendError(status, request) : respondWithTaskNumber(request),
    );
    const paused = await runCampaignCli(ONE_GATE_ARGS);
    expect(paused.exitCode, paused.stderr).toBe(3);
    expect(JSON.parse(paused.stdout)).toMatchObject({ state: "paused", episodes: { total: 10 }, candidates: [] });
    isDown = false;
    const summary = JSON.parse((await runCampaignCli(ONE_GATE_ARGS)).stdout);
    const means = inspectStoredCampaign(cwd, summary.campaignId).query(
      "SELECT avg(reward) AS mean, count(*) AS n FROM episodes WHERE phase = 'gate' GROUP BY harness_id ORDER BY 1",
    );
    expect(means).toEqual([
      { mean: 0.25, n: 8 },
      { mean: 1, n: 8 },
    ]);
  },
);

it.each([
  ["a 500", respondWithJson(500, {}), 0],
  ["a firewall's page", respondWithHtml(403), 0],
  ["a hang", () => null, 1],
])("scores %s against the one candidate that keeps causing it", async (_, fault, pauseCount) => {
  const { runCampaignCli } = await createCampaignFixture([createFailingHarness(1)], (request) =>
    /Write 1.*poison/s.test(request.messages[0].content) ? fault(request) : respondWithTaskNumber(request),
  );
  const args = [...ONE_GATE_ARGS, "--repeats", "1", "--request-timeout", "1"];
  if (pauseCount) expect((await runCampaignCli(args)).exitCode).toBe(3);
  const run = await runCampaignCli(args);
  expect(run.exitCode, run.stderr).toBe(0);
  expect(JSON.parse(run.stdout)).toMatchObject({
    episodes: { gate: 8 },
    candidates: [{ promoted: false, lead: -0.25 }],
  });
});

it("pauses only once for a candidate that loses its connection on every task", async () => {
  const { runCampaignCli } = await createCampaignFixture([createFailingHarness(1)], (request) =>
    /poison/.test(request.messages[0].content) ? cutConnection(request) : respondWithTaskNumber(request),
  );
  const args = [...ONE_GATE_ARGS, "--repeats", "1", "--workers", "1"];
  expect((await runCampaignCli(args)).exitCode).toBe(3);
  expect(JSON.parse((await runCampaignCli(args)).stdout)).toMatchObject({
    state: "finished",
    setAside: [],
    candidates: [{ promoted: false, lead: -0.25 }],
  });
});

it("does not exclude a task when the control episode hits a transient error", async () => {
  let faultPhase = "none";
  const { runCampaignCli } = await createCampaignFixture([createFailingHarness(2)], (request) => {
    const { content } = request.messages[0];
    if (/Write 1.*poison/s.test(content)) return cutConnection(request);
    if (faultPhase !== "none" && faultPhase !== "over" && !request.body.max_tokens) {
      if (content.startsWith("Write 1")) {
        faultPhase = "on";
        return sendError(503, request);
      }
      // The fault ends when the `other-episode` control runs.
      if (faultPhase === "on") faultPhase = "over";
    }
    return respondWithTaskNumber(request);
  });
  const args = [...ONE_GATE_ARGS, "--repeats", "1", "--workers", "1"];
  expect((await runCampaignCli(args)).exitCode).toBe(3);
  faultPhase = "due";
  const summary = JSON.parse((await runCampaignCli(args)).stdout);
  expect(faultPhase).toBe("over");
  expect(summary).toMatchObject({ setAside: [], candidates: [{ promoted: false, lead: 0 }] });
});

it("pays once for a pair that both sides failed, when an outage ends at the last moment", async () => {
  let outage = "on";
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => {
      if (request.body.max_tokens || outage === "over" || countEpisodeRequests() <= 4)
        return respondWithTaskNumber(request);
      if (request.messages[0].content.startsWith("Write 4")) return sendError(500, request);
      if (outage === "ending") outage = "over";
      return respondWithTaskNumber(request);
    },
  );
  const args = [...ONE_GATE_ARGS, "--repeats", "1", "--workers", "1", "--max-episodes", "12"];
  expect((await runCampaignCli(args)).exitCode).toBe(3);
  outage = "ending";
  expect(JSON.parse((await runCampaignCli(args)).stdout)).toMatchObject({
    episodes: { total: 12 },
    candidates: [{ promoted: true, lead: 0.75 }],
  });
});

it.each([400, 403])("continues when only the previous run's first task now gets a %i", async (status) => {
  let isRefused = false;
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], (request) =>
    isRefused && request.messages[0].content.startsWith("Write 1")
      ? sendError(status, request)
      : respondWithTaskNumber(request),
  );
  const args = [...ONE_GATE_ARGS, "--repeats", "1", "--workers", "1"];
  await runCampaignCli([...args, "--iterations", "0"]);
  isRefused = true;
  await runCampaignCli(args);
  const run = await runCampaignCli(args);
  expect(JSON.parse(run.stdout).candidates, run.stderr).toMatchObject([{ promoted: true }]);
});

it("pays for no proposal, and commits no step, when no task can be graded", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)]);
  writeFileSync(join(cwd, "tasks/rung1/tests/test.sh"), "#!/bin/bash\nexit 1\n");
  const run = await runCampaignCli([...ONE_GATE_ARGS, "--task", "rung1"]);
  expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/stops: .*verifier/) });
  expect(JSON.parse(run.stdout)).toMatchObject({ proposerCalls: 0, setAside: [] });
});

it("scores a 400 that quotes a prompt about quotas", async () => {
  const { runCampaignCli } = await createCampaignFixture([createFailingHarness(1, "insufficient_quota")], (request) => {
    const { content } = request.messages[0];
    const error = { message: `1 validation error, input: ${content}` };
    return /quota/.test(content) ? respondWithJson(400, { error })(request) : respondWithTaskNumber(request);
  });
  const run = await runCampaignCli([...ONE_GATE_ARGS, "--repeats", "1"]);
  expect(JSON.parse(run.stdout).candidates, run.stderr).toMatchObject([{ lead: -0.25 }]);
});

it.each([400, 402, 403, 404, 500])(
  "scores no harness 0 and excludes no task for a %i that passes the health check and persists across resumes",
  async (status) => {
    let isDown = true;
    // The outage starts between the two episodes of a pair.
    const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
      [createThresholdHarness(1, "the same")],
      (request) =>
        isDown && countEpisodeRequests() > 5 && request.messages[0].content.startsWith("Write")
          ? sendError(status, request)
          : respondWithTaskNumber(request),
    );
    const args = [...ONE_GATE_ARGS, "--workers", "1", "--repeats", "1"];
    for (let resumes = 0; resumes < 4; resumes++) {
      const run = await runCampaignCli(args);
      expect([run.exitCode, JSON.parse(run.stdout).episodes.total], run.stderr).toEqual([3, 5]);
    }
    isDown = false;
    expect(JSON.parse((await runCampaignCli(args)).stdout)).toMatchObject({
      setAside: [],
      candidates: [{ promoted: false, lead: 0 }],
    });
  },
);

it.each([403, 500])("excludes a task that still gets a %i after a pause", async (status) => {
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], (request) =>
    request.messages[0].content.startsWith("Write 4") ? sendError(status, request) : respondWithTaskNumber(request),
  );
  expect((await runCampaignCli(ONE_GATE_ARGS)).exitCode).toBe(3);
  const run = await runCampaignCli(ONE_GATE_ARGS);
  expect(run.exitCode, run.stderr).toBe(0);
  expect(JSON.parse(run.stdout)).toMatchObject({ setAside: ["rung4"], candidates: [{ promoted: true }] });
});

it("makes no proposal while every task is refused and the health check passes", async () => {
  let isDown = true;
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], (request) =>
    isDown && request.messages[0].content.startsWith("Write")
      ? respondWithHtml(403)(request)
      : respondWithTaskNumber(request),
  );
  const args = [...ONE_GATE_ARGS, "--task", "rung2", "--task", "rung3", "--repeats", "1"];
  for (const _ of ["first", "second", "third"]) {
    const run = await runCampaignCli(args);
    expect([run.exitCode, JSON.parse(run.stdout).proposerCalls], run.stderr).toEqual([3, 0]);
  }
  isDown = false;
  expect(JSON.parse((await runCampaignCli(args)).stdout).candidates).toMatchObject([{ lead: 1 }]);
});

it("exits 2 for an unknown model, and removes the empty campaign", async () => {
  const { cwd, runCampaignCli, requests } = await createCampaignFixture([], (request) => sendError(404, request));
  expect(await runCampaignCli()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--model") });
  expect(requests).toHaveLength(1);
  expect(readdirSync(join(cwd, "work"))).toEqual([]);
});

it("lets one driver at a time run a campaign", async () => {
  let secondRun: ReturnType<typeof runCampaignCli> | undefined;
  const { runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], async (request) => {
    secondRun ??= runCampaignCli(ONE_GATE_ARGS);
    await secondRun;
    return respondWithTaskNumber(request);
  });
  expect((await runCampaignCli(ONE_GATE_ARGS)).exitCode).toBe(0);
  expect(await secondRun).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("another driver") });
});

it("reports an evaluation's void episodes as void, and pays only for those again", async () => {
  let isDown = true;
  const { cwd, model, countEpisodeRequests } = await createCampaignFixture([], (request) =>
    isDown && countEpisodeRequests() > 2 ? sendError(402, request) : respondWithTaskNumber(request),
  );
  const args = ["eval", "--harness", "seed", ...model, "--repeats", "1", "--workers", "1", "--json"];
  const paused = await runCli(args, { cwd });
  expect(paused.exitCode).toBe(3);
  expect(JSON.parse(paused.stdout).episodes.map(({ reward }) => reward)).toEqual([1, 0, null, null]);
  isDown = false;
  expect(JSON.parse((await runCli(args, { cwd })).stdout).mean).toBe(0.25);
  expect(countEpisodeRequests()).toBe(5);
  await runCli(args, { cwd });
  expect(countEpisodeRequests()).toBe(9);
});

it("does not pay again for the turns of a proposal that a pause interrupted", async () => {
  const turns = [
    { name: "read", arguments: { path: "candidate/harness.ts" } },
    { name: "write", arguments: { path: "candidate/harness.ts", content: createThresholdHarness(4) } },
    { name: "submit", arguments: { hypothesis: "Reach further." } },
  ];
  const requestedTurns: number[] = [];
  let affordableTurnCount = 2;
  const { cwd, model } = await createCampaignFixture([], (request) => {
    if (request.tools.length === 0) return respondWithTaskNumber(request);
    if (requestedTurns.length === affordableTurnCount) return sendError(402, request);
    requestedTurns.push(request.messages.filter(({ role }) => role === "tool").length);
    return { toolCalls: [turns[requestedTurns.at(-1)]] };
  });
  const args = [...model, ...ONE_GATE_ARGS, "--seed", "seed", "--json"];
  expect((await runCli(args, { cwd })).exitCode).toBe(3);
  affordableTurnCount = 9;
  const summary = JSON.parse((await runCli(args, { cwd })).stdout);
  expect(summary.candidates).toMatchObject([{ promoted: true }]);
  expect(requestedTurns).toEqual([0, 1, 2]);
});

it.each([403, 500])("fails an attempt that still gets a %i after a pause", async (status) => {
  const { cwd, model } = await createCampaignFixture([], (request) =>
    request.tools.length > 0 && request.messages[0].content.match(/attempt 1\b/i)
      ? sendError(status, request)
      : respondWithTaskNumber(request),
  );
  const args = [...model, ...ONE_GATE_ARGS, "--seed", "seed", "--json"];
  expect((await runCli(args, { cwd })).exitCode).toBe(3);
  const run = await runCli(args, { cwd });
  expect(run.exitCode, run.stderr).toBe(0);
  expect(JSON.parse(run.stdout).rejected[0].reason).toContain(status);
});
