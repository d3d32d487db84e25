import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import {
  createCampaignFixture,
  createNumberedTaskFiles,
  createThresholdHarness,
  inspectStoredCampaign,
  respondWithTaskNumber,
} from "../support/campaign-fixture.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { startMockServer } from "../support/mock-server.ts";

const BETTER = createThresholdHarness(4);

it.each(["full", "race", "reef"])("under %s, serves the better proposal and no other", async (strategy) => {
  const proposals = [
    BETTER,
    createThresholdHarness(4, "equal"),
    "export default {{",
    BETTER,
    createThresholdHarness(0),
  ];
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(proposals);
  const run = await runCampaignCli(["--strategy", strategy, "--iterations", "3", "--verdict-repeats", "4"]);
  expect(run.exitCode, run.stderr).toBe(0);
  const summary = JSON.parse(run.stdout);
  expect(summary.candidates.map(({ promoted }) => promoted)).toEqual([true, false, false]);
  expect(summary.rejected.map(({ problem }) => problem)).toEqual(["invalid", "duplicate"]);
  expect(summary).toMatchObject({ proposerCalls: 5, servedId: summary.candidates[0].id });
  expect(summary.episodes.total).toBe(countEpisodeRequests());
  if (strategy !== "race") expect(summary.episodes.gate).toBe(3 * 16);
  expect(summary.verdict).toMatchObject({ result: "better", difference: 0.75, on: "search" });

  const { git, query, readSnapshot } = inspectStoredCampaign(cwd, summary.campaignId);
  expect(`${git("show", "served:harness.ts").stdout}\n`).toBe(BETTER);
  expect(git("rev-list", "--count", "served").stdout).toBe("2");
  expect(git("diff", "served", `refs/candidates/${summary.servedId}`).stdout).toBe("");
  expect(git("for-each-ref", "refs/candidates").stdout.split("\n")).toHaveLength(3);
  expect(query("SELECT served_id FROM campaign")).toEqual([{ served_id: summary.servedId }]);
  expect(readSnapshot("summary.json")).toEqual(summary);
  expect(readSnapshot("population.json").members).toHaveLength(4);
});

it("calls no model on a finished campaign, and continues it when iterations are raised", async () => {
  const { cwd, runCampaignCli, requests } = await createCampaignFixture([createThresholdHarness(2), BETTER]);
  const first = JSON.parse((await runCampaignCli(["--iterations", "1"])).stdout);
  const calls = requests.length;
  expect(JSON.parse((await runCampaignCli(["--iterations", "1", "--workers", "1"])).stdout)).toEqual(first);
  expect(requests).toHaveLength(calls);

  rmSync(join(cwd, "seed"), { recursive: true });
  const more = await runCli(["resume", first.campaignId.slice(0, -4), "--iterations", "2", "--json"], { cwd });
  const second = JSON.parse(more.stdout);
  expect(second.campaignId).toBe(first.campaignId);
  expect(second.candidates.map(({ promoted }) => promoted)).toEqual([true, true]);
  expect([first.verdict.uses, second.verdict.uses]).toEqual([1, 2]);
  expect(readFileSync(join(cwd, "calls"), "utf8")).toBe("x\nx\n");
});

it("refuses to resume on tasks that have changed, and starts a new campaign for the same command", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([]);
  const { campaignId } = JSON.parse((await runCampaignCli(["--iterations", "0"])).stdout);
  writeFileSync(join(cwd, "tasks/rung1/instruction.md"), "Write 1, please.\n");
  const resumed = await runCli(["resume", campaignId], { cwd });
  expect(resumed).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("tasks") });
  expect(JSON.parse((await runCampaignCli(["--dry-run"])).stdout).campaignId).not.toBe(campaignId);
});

it("refuses to resume with another seed, and accepts the same one", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([]);
  const { campaignId } = JSON.parse((await runCampaignCli(["--iterations", "0"])).stdout);
  expect((await runCli(["resume", campaignId, "--seed", "seed"], { cwd })).exitCode).toBe(0);
  expect(await runCli(["resume", campaignId, "--seed", "vanilla"], { cwd })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("scored with: seed"),
  });
});

it("spends no attempt on a mistyped proposer command, and resumes with one in another directory", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([BETTER]);
  const singleGateFlags = ["--iterations", "1", "--repeats", "1", "--verdict-repeats", "0"];
  expect(await runCampaignCli([...singleGateFlags, "--proposer-command", "./porpose.sh"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("porpose.sh"),
  });
  const dir = join(cwd, "work", readdirSync(join(cwd, "work"))[0]);
  const args = ["resume", dir, "--proposer-command", "cp 1.ts candidate/harness.ts", "--json"];
  const run = await runCli(args, { cwd: join(cwd, "proposals") });
  expect(JSON.parse(run.stdout)).toMatchObject({ proposerCalls: 1, candidates: [{ promoted: true }] });
});

it("warns of a flag that has no effect", async () => {
  const args = ["--dry-run", "--holdout", "0.5", "--proposer-command", "true", "--proposer-model", "m"];
  const { stderr } = await runCli(args, { cwd: createTempDirectory() });
  expect(stderr).toMatch(/--holdout has no effect.*--proposer-model has no effect/s);
});

it("exits 2 and names a changed version, without mixing scores or starting a second campaign", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([]);
  const { campaignId } = JSON.parse((await runCampaignCli(["--iterations", "0"])).stdout);
  inspectStoredCampaign(cwd, campaignId).query(
    "UPDATE campaign SET header = json_set(header, '$.versions.grader', '0.9') RETURNING id",
  );
  const refused = await runCampaignCli(["--iterations", "0"]);
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/grader was 0.9.*--new/) });
  await runCampaignCli(["--iterations", "0", "--new"]);
  expect(JSON.parse((await runCampaignCli(["--iterations", "0"])).stdout).campaignId).toBe(`${campaignId}-2`);
});

it("repairs refs, snapshots and a corrupt repository from SQLite, in a moved directory too", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([BETTER]);
  const args = ["--iterations", "1", "--verdict-repeats", "0"];
  const summary = JSON.parse((await runCampaignCli(args)).stdout);
  const { dir, git, readSnapshot } = inspectStoredCampaign(cwd, summary.campaignId);
  const refs = git("for-each-ref").stdout;
  const repo = join(dir, "artifacts.git");
  const corruptions = [
    () => git("update-ref", "-d", `refs/candidates/${summary.servedId}`),
    () => {
      git("update-ref", "refs/heads/served", "served^");
      writeFileSync(join(repo, "refs/heads/served.lock"), "");
    },
    () => writeFileSync(join(repo, "refs/heads/served"), ""),
    () => rmSync(join(repo, "objects"), { recursive: true }),
    () => rmSync(repo, { recursive: true }),
  ];
  for (const corruptRepository of corruptions) {
    corruptRepository();
    rmSync(join(dir, "summary.json"));
    expect((await runCampaignCli(args)).exitCode).toBe(0);
    expect(git("for-each-ref").stdout).toBe(refs);
    expect(git("fsck", "--strict").stderr).toBe("");
    expect(readSnapshot("summary.json")).toEqual(summary);
  }
  renameSync(join(cwd, "work"), join(cwd, "déjà vu"));
  const moved = await runCli(["resume", join("déjà vu", summary.campaignId), "--json"], { cwd });
  expect(JSON.parse(moved.stdout)).toEqual(summary);
});

it("refuses a database from a newer version, and does not modify it", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([]);
  const { campaignId } = JSON.parse((await runCampaignCli(["--iterations", "0"])).stdout);
  const path = join(cwd, "work", campaignId, "campaign.db");
  const bytes = readFileSync(path);
  bytes.writeUInt32BE(99, 60);
  writeFileSync(path, bytes);
  expect(await runCampaignCli()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("newer version") });
  expect(readFileSync(path).equals(bytes)).toBe(true);
});

it("stops at a cap on episodes with budget left for the verdict", async () => {
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [2, 3, 4].map((threshold) => createThresholdHarness(threshold)),
  );
  const run = await runCampaignCli(["--max-episodes", "50", "--strategy", "full", "--workers", "8"]);
  const summary = JSON.parse(run.stdout);
  expect(run.exitCode).toBe(0);
  expect(countEpisodeRequests()).toBeLessThanOrEqual(50);
  expect(summary.candidates).toHaveLength(2);
  expect(summary.verdict.difference).toBe(0.5);
});

it("neither stores the key in the work directory nor sends it to the proposer's server", async () => {
  const key = "sk-live-0123456789abcdef";
  const echoAuthorization = (request) =>
    `${respondWithTaskNumber(request)}${request.messages.length > 1 ? request.headers.authorization : ""}`;
  const { cwd, model, requests } = await createCampaignFixture([], echoAuthorization);
  const proposer = await startMockServer(() => "no idea");
  const args = [...model, "--iterations", "1", "--episode-turns", "2", "--proposer-base-url", proposer.baseUrl];
  expect((await runCli(args, { cwd, env: { OPENAI_API_KEY: `${key}\r` } })).exitCode).toBe(0);
  expect(requests[0].headers.authorization).toBe(`Bearer ${key}`);
  expect(proposer.requests.length).toBeGreaterThan(1);
  expect(JSON.stringify(proposer.requests.map(({ headers, body }) => [headers, body]))).not.toContain(key);
  expect((await execa("grep", ["-rl", key, "work"], { cwd, reject: false })).exitCode).toBe(1);
});

it("does a dry run without a key, a call or a campaign", async () => {
  const cwd = createTempDirectory(createNumberedTaskFiles(89));
  const run = await runCli(["--tasks-root", "tasks", "--strategy", "reef", "--dry-run"], { cwd });
  expect(run.exitCode, run.stderr).toBe(0);
  expect(run.stdout).toMatch(/1,424 gate episodes, 8 rollouts/);
  expect(readdirSync(cwd)).toEqual(["tasks"]);
});

it("explains a dry run's totals, and says that a run would need a key", async () => {
  const args = ["--model", "gpt-5", "--dry-run"];
  const { stdout, exitCode } = await runCli(args, { cwd: createTempDirectory() });
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/a gate is 80 episodes, or up to 560 .* 2,240 gate episodes/s);
  expect(stdout).toContain("236 episodes, 6 repeats on 18 held-out tasks and 1 on 10 fresh");
  expect(stdout).toContain("needs OPENAI_API_KEY");
  const runWithKey = await runCli(args, { cwd: createTempDirectory(), env: { OPENAI_API_KEY: "sk-12345678" } });
  expect(runWithKey.stdout).not.toContain("OPENAI_API_KEY");
});

it("lists every problem in a dry run", async () => {
  const args = ["--dry-run", "--arm", "but", "--arm-binary", "nowhere", "--model", "mine", "--max-usd", "1"];
  const run = await runCli(args, { cwd: createTempDirectory() });
  expect(run).toMatchObject({ exitCode: 2, stdout: expect.stringContaining("Episodes") });
  expect(run.stderr).toMatch(/nowhere.*--price/s);
});

it.each([
  [["--iteration", "4"], /unknown option '--iteration'/],
  [["--repeats", "0"], /--repeats must be a whole number from 1/],
  [["--iterations", "four"], /--iterations must be a whole number .*"four"/],
  [["--strategy", "fast"], /--strategy must be one of race, full, reef/],
  [["--task", "nothing"], /nothing/],
  [["--arm", "svn"], /svn/],
  [["--seed", "nowhere"], /no harness "nowhere"/],
  [["--seed", "broken"], /cannot run/],
  [["--tasks-root", "bad"], /task\.toml.*timeout_sec/],
  [["--max-usd", "5"], /--price/],
  [["statsu"], /unknown command "statsu".* status,/],
  [["--arm", "git", "eval", "--harness", "nop", "--arm", "open"], /--arm is passed both before/],
  [["status", "--work", "bad/a/task.toml"], /is not a directory/],
  [["--dry-run", "eval", "--harness", "nop"], /eval does not take --dry-run/],
])("refuses %j before anything is spent", async (args, message) => {
  const cwd = createTempDirectory({
    "broken/harness.ts": "export default {{",
    "bad/a/task.toml": '[agent]\ntimeout_sec = "ten"\n',
    "bad/a/instruction.md": "Do it.",
    "bad/a/tests/test.sh": "true",
  });
  const { baseUrl, requests } = await startMockServer(() => "OK");
  const run = await runCli(args, { cwd, env: { LORIMER_MODEL: "mine", OPENAI_BASE_URL: baseUrl } });
  expect(run).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringMatching(message) });
  expect(requests).toEqual([]);
  expect(existsSync(join(cwd, "work"))).toBe(false);
});

it("suggests --model and --demo when there is no model", async () => {
  const run = await runCli([], { cwd: createTempDirectory() });
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/--model.*--demo/) });
});

it("grades a manual task with the suite and random seed that it was created with", async () => {
  const cwd = createTempDirectory();
  const startFlags = ["--suite", "vc-starter", "--random-seed", "5", "--solved"];
  await runCli(["tasks", "start", "commit-all-1", "--out", "try", ...startFlags], { cwd });
  const gradeTask = (...more) => runCli(["tasks", "grade", "commit-all-1", "try", "--json", ...more], { cwd });
  expect(JSON.parse((await gradeTask()).stdout)).toMatchObject({ reward: 1, failureClass: null });
  const other = await gradeTask("--random-seed", "6");
  expect(JSON.parse(other.stdout).reward).toBe(0);
  expect(other.stderr).toContain("--random-seed 5");
});
