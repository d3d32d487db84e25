import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { execa, execaSync } from "execa";
import { expect, it } from "vitest";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import {
  createCampaignFixture,
  createThresholdHarness,
  inspectStoredCampaign,
  respondWithTaskNumber,
} from "../support/campaign-fixture.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";

const ONE_GATE = "--strategy full --iterations 1 --repeats 1 --verdict-repeats 0".split(" ");
const CLI = [process.execPath, resolvePackagePath("dist/recipe/cli/main.js")];
const createRefusalMatcher = (message: RegExp) => ({ exitCode: 2, stderr: expect.stringMatching(message) });

async function createFinishedCampaign() {
  const fixture = await createCampaignFixture([createThresholdHarness(4)]);
  const { campaignId: id } = JSON.parse((await fixture.runCampaignCli(ONE_GATE)).stdout);
  const { dir, ...views } = inspectStoredCampaign(fixture.cwd, id);
  const intact = join(fixture.cwd, "work", "intact");
  cpSync(dir, intact, { recursive: true });
  return {
    ...fixture,
    ...views,
    id,
    dir,
    /** Restores the campaign, then corrupts it: runs a shell command or a function. */
    corruptCampaign(corruption: string | (() => unknown)) {
      rmSync(dir, { recursive: true });
      cpSync(intact, dir, { recursive: true });
      if (typeof corruption === "string") execaSync("bash", ["-ec", corruption], { cwd: dir });
      else corruption();
    },
  };
}

it("reports a corrupt database, pays for nothing, and still lists the other campaigns", async () => {
  const { cwd, id, runCampaignCli, corruptCampaign, query, requests } = await createFinishedCampaign();
  const calls = requests.length;
  for (const [corruption, cause] of [
    ["truncate -s 40960 campaign.db", "malformed"],
    ["truncate -s -100 campaign.db", "cut short"],
    [": >campaign.db", "missing or empty"],
    ["rm campaign.db", "missing or empty"],
    ["dd if=/dev/zero of=campaign.db bs=4096 seek=1 count=12 conv=notrunc", "malformed"],
    [() => query("UPDATE campaign SET header = '{}' RETURNING 1"), "did not write"],
  ] as const) {
    corruptCampaign(corruption);
    const message = new RegExp(`${id}/campaign.db is damaged .*${cause}`);
    expect(await runCampaignCli(ONE_GATE)).toMatchObject(createRefusalMatcher(message));
    const status = await runCli(["status", "--json"], { cwd });
    expect(status.stderr).toMatch(message);
    expect(JSON.parse(status.stdout)).toMatchObject([{ dir: expect.stringMatching(/intact$/) }]);
  }
  expect(requests).toHaveLength(calls);
  corruptCampaign(() => query("UPDATE files SET content = x'00' RETURNING 1"));
  const exported = await runCli(["export", id, "--out", "out"], { cwd });
  expect(exported).toMatchObject(createRefusalMatcher(/files of harness \w+ have changed/));
});

it("refuses a newer database in every command that opens one", async () => {
  const { cwd, id, corruptCampaign } = await createFinishedCampaign();
  corruptCampaign("printf '\\0\\0\\0c' | dd of=campaign.db bs=1 seek=60 conv=notrunc");
  const commands = ["resume", "report", "export --out a", "workspace --out b", "submit seed"];
  for (const [name, ...rest] of commands.map((command) => command.split(" "))) {
    expect(await runCli([name, id, ...rest], { cwd })).toMatchObject(createRefusalMatcher(/newer version/));
  }
});

it.each([
  ["vc", "git-580fb573b061"],
  ["vc-starter", "git-a0c09ddc4c54"],
])("gives a campaign on %s the id that 0.1.0 gave it", async (suite, id) => {
  const run = await runCli(["--dry-run", "--json", "--suite", suite], { cwd: createTempDirectory() });
  expect(JSON.parse(run.stdout).campaignId, run.stderr).toBe(id);
});

it("reads a database of format 1 without migrating it, and continues it with every record", async () => {
  const { cwd, id, runCampaignCli, query, countEpisodeRequests, dir } = await createFinishedCampaign();
  new Database(join(dir, "campaign.db")).exec("DROP TABLE answered; PRAGMA user_version = 1").close();
  const readRecords = () => ["episodes", "steps", "files"].map((name) => query(`SELECT * FROM ${name}`));
  const [before, calls] = [readRecords(), countEpisodeRequests()];
  expect((await runCli(["report", id], { cwd })).exitCode).toBe(0);
  expect(query("PRAGMA user_version")).toEqual([{ user_version: 1 }]);

  expect((await runCampaignCli(ONE_GATE)).exitCode).toBe(0);
  expect([readRecords(), countEpisodeRequests()]).toEqual([before, calls]);
  const run = await runCampaignCli([...ONE_GATE, "--verdict-repeats", "1"]);
  expect(JSON.parse(run.stdout), run.stderr).toMatchObject({ verdict: { difference: 0.75 } });
});

it("does not rerun the episodes of a missing -wal file until the log is renamed", async () => {
  let running: ReturnType<typeof runCampaignCli> | undefined;
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => {
      if (countEpisodeRequests() === 6) running?.kill("SIGKILL");
      return respondWithTaskNumber(request);
    },
  );
  const { campaignId } = JSON.parse((await runCampaignCli([...ONE_GATE, "--iterations", "0"])).stdout);
  const args = [...ONE_GATE, "--workers", "1"];
  running = runCampaignCli(args);
  await running;
  cpSync(join(cwd, "work"), join(cwd, "déjà vu"), { recursive: true });
  const { dir } = inspectStoredCampaign(cwd, campaignId);
  rmSync(join(dir, "campaign.db-wal"));

  expect(await runCampaignCli(args)).toMatchObject(createRefusalMatcher(/lacks episodes.*campaign.db-wal/));
  expect(countEpisodeRequests()).toBe(6);
  const whole = JSON.parse((await runCampaignCli([...args, "--work", "déjà vu"])).stdout);
  expect(countEpisodeRequests()).toBe(whole.episodes.total + 1);
  renameSync(join(dir, "log.jsonl"), join(dir, "old.jsonl"));
  expect(JSON.parse((await runCampaignCli(args)).stdout).servedId).toBe(whole.servedId);
});

it("reads a campaign in a read-only directory, and says why it cannot continue there", async () => {
  const { cwd, id } = await createFinishedCampaign();
  const work = join(cwd, "work");
  const mount = ["--dev-bind", "/", "/", "--ro-bind", work, work];
  const runCommand = (...args: string[]) =>
    execa("bwrap", [...mount, ...CLI, ...args, "--work", work], { cwd, reject: false });
  expect(JSON.parse((await runCommand("status", "--json")).stdout)).toHaveLength(2);
  await runCommand("export", id, "--out", "out");
  expect(readFileSync(join(cwd, "out/harness.ts"), "utf8")).toBe(createThresholdHarness(4));
  expect(await runCommand("resume", id)).toMatchObject(createRefusalMatcher(new RegExp(`${id}.* permissions`)));
});

it("lists its campaigns on a full disk", async () => {
  const { cwd } = await createFinishedCampaign();
  const disk = createTempDirectory();
  const script = `cp -a work/intact "$0"; cat /dev/zero >"$0/filler"; "$@" --json --work "$0"`;
  const mount = ["--dev-bind", "/", "/", "--size", String(2 ** 22), "--tmpfs", disk];
  const run = await execa("bwrap", [...mount, "sh", "-c", script, disk, ...CLI, "status"], { cwd });
  expect(JSON.parse(run.stdout)).toMatchObject([{ state: "finished" }]);
});

it("repairs objects, HEAD, packed and stale refs, and an invalid driver lock file", async () => {
  const { runCampaignCli, corruptCampaign, git, dir } = await createFinishedCampaign();
  const readRepositoryState = () => [git("show-ref", "--head").stdout, git("fsck", "--strict").stderr];
  const before = readRepositoryState();
  const blob = git("rev-parse", "served:harness.ts").stdout.replace(/../, "$&/");
  for (const corruption of [
    `cd artifacts.git/objects; chmod u+w ${blob}; truncate -s -12 ${blob}`,
    "echo ref: refs/heads/main >artifacts.git/HEAD",
    "cd artifacts.git; git pack-refs --all; truncate -s 70 packed-refs",
    "git -C artifacts.git update-ref refs/candidates/stray served",
    "rm -rf artifacts.git; touch artifacts.git",
    "rm -rf artifacts.git/refs; touch artifacts.git/refs",
    "echo 12345 >driver.lock",
  ]) {
    corruptCampaign(corruption);
    expect((await runCampaignCli(ONE_GATE)).exitCode, corruption).toBe(0);
    expect(readRepositoryState(), corruption).toEqual(before);
    expect(readdirSync(dir).join(), corruption).not.toContain("damaged");
  }
});

it("keeps a user's own branch, also when it rebuilds the repository", async () => {
  const { runCampaignCli, corruptCampaign, git, dir } = await createFinishedCampaign();
  const served = git("rev-parse", "served").stdout;
  corruptCampaign("git -C artifacts.git branch tmp_fix.keep served");
  await runCampaignCli(ONE_GATE);
  expect(git("rev-parse", "tmp_fix.keep").stdout).toBe(served);
  for (const packing of ["true", "git pack-refs --all"]) {
    corruptCampaign(`cd artifacts.git
      git branch mine $(git -c user.name=A -c user.email=a@localhost commit-tree -m Mine served:)
      ${packing}; echo junk >HEAD`);
    const { exitCode, stderr } = await runCampaignCli(ONE_GATE);
    expect([exitCode, git("rev-parse", "HEAD").stdout]).toEqual([0, served]);
    const kept = /your own branches and tags are in (.*)/.exec(stderr)[1];
    expect(kept).toContain(dir);
    writeFileSync(join(kept, "HEAD"), "ref: refs/heads/mine\n");
    expect(execaSync("git", ["--git-dir", kept, "log", "--format=%s"]).stdout).toBe("Mine");
  }
});

it("refuses a second driver even if the lock file was deleted", async () => {
  let second: ReturnType<typeof runCampaignCli> | undefined;
  const { cwd, runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], async (request) => {
    if (!second) {
      execaSync("bash", ["-c", "rm work/*/driver.lock"], { cwd });
      second = runCampaignCli(ONE_GATE);
      await second;
    }
    return respondWithTaskNumber(request);
  });
  expect((await runCampaignCli(ONE_GATE)).exitCode).toBe(0);
  expect(await second).toMatchObject(createRefusalMatcher(/another driver/));
});

it("pays once when several drivers start a new campaign at the same instant", async () => {
  const { runCampaignCli, countEpisodeRequests } = await createCampaignFixture([createThresholdHarness(4)]);
  const runs = await Promise.all([1, 2, 3].map(() => runCampaignCli(ONE_GATE)));
  const done = runs.filter(({ stderr }) => !stderr.includes("another driver"));
  expect(new Set(done.map(({ exitCode }) => exitCode))).toEqual(new Set([0]));
  expect(countEpisodeRequests()).toBe(JSON.parse(done[0].stdout).episodes.total);
});

it("does not advance on a step that Git could not write, and pays nothing to finish it", async () => {
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => {
      if (countEpisodeRequests() === 10) execaSync("bash", ["-c", "rm -r work/*/artifacts.git/objects"], { cwd });
      return respondWithTaskNumber(request);
    },
  );
  const failed = await runCampaignCli(ONE_GATE);
  expect(failed).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("artifacts.git") });
  const { seedId, servedId, candidates } = JSON.parse(failed.stdout);
  expect([servedId, candidates]).toEqual([seedId, []]);
  const calls = countEpisodeRequests();
  expect(JSON.parse((await runCampaignCli(ONE_GATE)).stdout).candidates[0].promoted).toBe(true);
  expect(countEpisodeRequests()).toBe(calls);
});

it("keeps a corrupt repository while the database cannot rebuild it", async () => {
  const { runCampaignCli, corruptCampaign, query, dir } = await createFinishedCampaign();
  corruptCampaign("echo junk >artifacts.git/HEAD");
  query("UPDATE files SET content = x'00' WHERE rowid = (SELECT max(rowid) FROM files) RETURNING 1");
  const listObjects = () => readdirSync(join(dir, "artifacts.git/objects"), { recursive: true });
  const before = listObjects();
  expect(await runCampaignCli(ONE_GATE)).toMatchObject(createRefusalMatcher(/is damaged/));
  expect(listObjects()).toEqual(before);
});

it("starts a new campaign beside a corrupt campaign, and continues the new one with or without it", async () => {
  const { runCampaignCli, corruptCampaign, dir, id, requests } = await createFinishedCampaign();
  corruptCampaign(": >campaign.db");
  const runAndGetId = async (...more) => JSON.parse((await runCampaignCli([...ONE_GATE, ...more])).stdout).campaignId;
  expect(await runAndGetId("--new")).toBe(`${id}-2`);
  const calls = requests.length;
  expect(await runAndGetId()).toBe(`${id}-2`);
  rmSync(dir, { recursive: true });
  expect([await runAndGetId(), requests.length]).toEqual([`${id}-2`, calls]);
});

it("refuses a malformed script for a new campaign, and continues a stored one", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([]);
  writeFileSync(join(cwd, "tasks/rung1/solution/solve.sh"), "\ufeff#!/bin/bash -e\n");
  const args = [...ONE_GATE, "--iterations", "0"];
  expect(await runCampaignCli(args)).toMatchObject(createRefusalMatcher(/solve.sh: has a byte-order mark/));
  const exporting = ["tasks", "export", "--tasks-root", "tasks", "--out", "out"];
  expect(await runCli(exporting, { cwd })).toMatchObject(createRefusalMatcher(/byte-order mark/));
  const { campaignId } = JSON.parse((await runCampaignCli([...args, "--dry-run"])).stdout);
  mkdirSync(join(cwd, "work", campaignId), { recursive: true });
  writeFileSync(join(cwd, "work", campaignId, "campaign.db"), "");
  expect((await runCampaignCli(args)).exitCode).toBe(0);
});

it.each([
  ["an episode", (request, count) => request.messages[0].content.startsWith("Write 1") && count > 3, "true"],
  ["the proposer", () => false, "mv $CWD/work $CWD/moved"],
])("pauses when its directory moves during %s, and keeps no false result", async (_, shouldMove, move) => {
  const { cwd, model, countEpisodeRequests } = await createCampaignFixture([createThresholdHarness(4)], (request) => {
    if (shouldMove(request, countEpisodeRequests()) && !existsSync(join(cwd, "moved")))
      renameSync(join(cwd, "work"), join(cwd, "moved"));
    return respondWithTaskNumber(request);
  });
  const runCommand = (before: string, ...more: string[]) => {
    const command = `${before}; cp $CWD/proposals/1.ts candidate/harness.ts`;
    const args = [...model, ...ONE_GATE, "--seed", "seed", "--holdout", "0", "--json", ...more];
    return runCli([...args, "--proposer-command", command], { cwd, env: { CWD: cwd } });
  };
  expect(await runCommand(move)).toMatchObject({ exitCode: 3, stderr: expect.stringContaining("was moved") });
  expect(JSON.parse((await runCommand("true", "--work", "moved")).stdout)).toMatchObject({
    rejected: [],
    candidates: [{ lead: 0.75 }],
  });
});

it("rebuilds a repository that is deleted while its driver runs", async () => {
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture(
    [createThresholdHarness(4)],
    (request) => {
      if (countEpisodeRequests() === 1) execaSync("sh", ["-c", "rm -r work/*/artifacts.git"], { cwd });
      return respondWithTaskNumber(request);
    },
  );
  const { campaignId } = JSON.parse((await runCampaignCli(ONE_GATE)).stdout);
  expect(inspectStoredCampaign(cwd, campaignId).git("show", "served:harness.ts").stdout).toContain("REACH = 4");
});

it("pays nothing again after the tasks' directory is renamed", async () => {
  const { cwd, id, runCampaignCli, requests } = await createFinishedCampaign();
  rmSync(join(cwd, "work", "intact"), { recursive: true });
  renameSync(join(cwd, "tasks"), join(cwd, "mes tâches"));
  expect(await runCli(["resume", id], { cwd })).toMatchObject(createRefusalMatcher(/pass --tasks-root/));
  const calls = requests.length;
  const { stdout } = await runCampaignCli([...ONE_GATE, "--tasks-root", "mes tâches"]);
  expect([JSON.parse(stdout).campaignId, requests.length]).toEqual([id, calls]);
});

it("does not mistake a copy for the campaign", async () => {
  const { cwd, id, dir, runCampaignCli } = await createFinishedCampaign();
  for (const name of [`${id}-20270102`, `old-${id}`]) cpSync(dir, join(cwd, "work", name), { recursive: true });
  const getDryRun = async () => JSON.parse((await runCampaignCli([...ONE_GATE, "--dry-run"])).stdout);
  expect(await getDryRun()).toMatchObject({ campaignId: id, resumes: { state: "finished" } });
  for (const path of [dir, `${dir}-20270102`]) rmSync(path, { recursive: true });
  expect(await getDryRun()).toMatchObject({ campaignId: id, resumes: null });
});

it("does not delete another driver's files at its original path", async () => {
  let otherScratchDir = "";
  const { cwd, runCampaignCli, countEpisodeRequests } = await createCampaignFixture([], (request) => {
    if (countEpisodeRequests() === 1) {
      otherScratchDir = join(cwd, "work", readdirSync(join(cwd, "work"))[0], "scratch", "otherScratchDir");
      renameSync(join(cwd, "work"), join(cwd, "moved"));
      mkdirSync(otherScratchDir, { recursive: true });
    }
    return respondWithTaskNumber(request);
  });
  expect([(await runCampaignCli(ONE_GATE)).exitCode, existsSync(otherScratchDir)]).toEqual([3, true]);
});
