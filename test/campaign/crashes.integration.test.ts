import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa, execaSync } from "execa";
import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { PROCESS_OWNER_PREFIX } from "../../recipe/util/process-owner.ts";
import { createNumberedTaskFiles } from "../support/campaign-fixture.ts";
import { createTempDirectory } from "../support/cli.ts";
import {
  CRASH_FIXTURE_FILES,
  createCrashFixture,
  findLeakedResources,
  readFinalCampaignState,
  runAndKillCampaign,
  startCliWithTempDirectory,
} from "../support/crashes.ts";
import { TEST_IMAGE } from "../support/packages.ts";

async function createFreshFixture(sandbox?: string) {
  const cwd = createTempDirectory(CRASH_FIXTURE_FILES);
  const fixture = await createCrashFixture(cwd, sandbox);
  onTestFinished(fixture.close);
  return { cwd, fixture };
}

let baselineState: ReturnType<typeof readFinalCampaignState> | undefined;

async function expectBaselineState(cwd: string, sandbox?: string) {
  if (!baselineState) {
    const baseline = await createFreshFixture();
    await baseline.fixture.start(["--workers", "1"]);
    baselineState = readFinalCampaignState(baseline.cwd);
    expect(baselineState).toMatchObject({ fsck: "", hasScratch: false, paidTwice: [], verdict: { difference: 0.75 } });
  }
  expect(readFinalCampaignState(cwd)).toEqual(baselineState);
  await expect.poll(() => findLeakedResources(cwd, sandbox), { timeout: 10_000 }).toEqual([]);
}

it("reaches the baseline state after kills at any time and with any number of workers", async () => {
  const kill = fc.record({ delayMs: fc.nat(400), workers: fc.integer({ min: 1, max: 6 }) });
  const property = fc.asyncProperty(fc.array(kill, { minLength: 6, maxLength: 6 }), async (kills) => {
    const { cwd, fixture } = await createFreshFixture();
    const exitStatuses = [];
    for (const each of kills) exitStatuses.push((await runAndKillCampaign(fixture, each)).signal);
    expect(exitStatuses).toContain("SIGKILL");
    expect((await fixture.start()).exitCode).toBe(0);
    await expectBaselineState(cwd);
    const inFlight = kills.reduce((sum, { workers }) => sum + workers, 0);
    expect(fixture.calls.episodes).toBeLessThanOrEqual(baselineState.episodes + inFlight);
  });
  await fc.assert(property, { seed: 7, numRuns: 1, endOnFailure: true });
});

it.skipIf(!TEST_IMAGE)("leaves no container after kills (needs .ci/docker.sh)", async () => {
  const { cwd, fixture } = await createFreshFixture("docker");
  for (const delayMs of [0, 300, 900]) {
    expect((await runAndKillCampaign(fixture, { delayMs, workers: 4 })).signal).toBe("SIGKILL");
  }
  expect((await fixture.start()).exitCode).toBe(0);
  await expectBaselineState(cwd, "docker");
});

it("removes only the temporary files that a kill during start-up left", async () => {
  // The driver runs this script to get its version, while a temporary HOME exists.
  const cwd = createTempDirectory({ "git.sh": "#!/bin/sh\nkill -9 $PPID" });
  const tmp = join(cwd, "tmp");
  const manualTaskArgs = ["tasks", "start", "amend-1", "--out", "out", "--arm-binary", "git.sh"];
  expect((await startCliWithTempDirectory(cwd, manualTaskArgs)).signal).toBe("SIGKILL");
  const [orphan] = readdirSync(tmp);
  const [liveDirectory, link] = [`${PROCESS_OWNER_PREFIX}-living`, `${orphan}-link`];
  mkdirSync(join(tmp, liveDirectory, "kept"), { recursive: true });
  symlinkSync(liveDirectory, join(tmp, link));

  expect((await startCliWithTempDirectory(cwd, ["--dry-run"])).exitCode).toBe(0);
  expect(readdirSync(tmp).sort()).toEqual([liveDirectory, link].sort());
  expect(readdirSync(join(tmp, liveDirectory))).toEqual(["kept"]);
});

it("removes a dead driver's temporary directory on a resume that creates none itself", async () => {
  const { cwd, fixture } = await createFreshFixture();
  const startCampaign = () => fixture.start(["--iterations", "0"]);
  await startCampaign();
  const deadPid = execaSync("sh", ["-c", "echo $$"]).stdout;
  mkdirSync(join(cwd, "tmp", PROCESS_OWNER_PREFIX.replace(/\d+$/, `${deadPid}-left`)));
  expect((await startCampaign()).exitCode).toBe(0);
  expect(readdirSync(join(cwd, "tmp"))).toEqual([]);
});

it.skipIf(!TEST_IMAGE)("stops an image build when the driver is killed (needs .ci/docker.sh)", async () => {
  const cwd = createTempDirectory({
    ...CRASH_FIXTURE_FILES,
    "tasks/rung1/environment/Dockerfile": `FROM ${TEST_IMAGE}\nRUN sleep 600`,
  });
  const running = startCliWithTempDirectory(cwd, ["eval", "--harness", "nop", "--tasks-root", "tasks/rung1"]);
  const listBuildProcesses = async () => (await findLeakedResources(cwd)).filter((line) => line.includes("\0build\0"));
  await expect.poll(listBuildProcesses, { timeout: 60_000 }).not.toEqual([]);
  running.kill("SIGKILL");
  await expect.poll(listBuildProcesses, { timeout: 30_000 }).toEqual([]);
});

it("leaves nothing of a sandbox that was starting when its driver was killed", async () => {
  // As bubblewrap does when it dies just after its fork, this leaves a child that waits forever.
  const cwd = createTempDirectory({
    "bwrap.sh": '#!/bin/sh\n(cd "$(dirname "$0")"; touch forked; exec sleep 600) &\nwait',
  });
  symlinkSync("bwrap.sh", join(cwd, "bwrap"));
  const running = startCliWithTempDirectory(cwd, ["--dry-run"], { PATH: `${cwd}:${process.env.PATH}` });
  await expect.poll(() => readdirSync(cwd), { timeout: 60_000 }).toContain("forked");
  running.kill("SIGKILL");
  const listProcesses = async () => (await findLeakedResources(cwd)).filter((line) => line.includes("\0"));
  await expect.poll(listProcesses, { timeout: 10_000 }).toEqual([]);
});

it("survives a kill at each point of a step's commit", async () => {
  // The driver is this script's parent. Each point kills it once, in the first step that reaches it.
  const git = `#!/bin/sh
    point() { [ "$2" = "$3" ] && [ -e "$dir/attempts" ] && mkdir "$dir/hit/$1" 2>/dev/null && kill -9 $PPID && exit 1; }
    dir=$(dirname "$0")/..
    point 1-before-objects fast-import "$1"
    point 3-before-refs update-ref "$1"
    ${execaSync("which", ["git"]).stdout} "$@"; status=$?
    point 2-before-sqlite fast-import "$1"
    point 4-before-snapshots update-ref "$1"
    exit $status`;
  const { cwd, fixture } = await createFreshFixture();
  for (const name of ["bin", "hit"]) mkdirSync(join(cwd, name));
  writeFileSync(join(cwd, "bin/git"), git, { mode: 0o755 });
  const exitStatuses = [];
  for (let run = 0; run < 5; run++) {
    const { signal, exitCode } = await fixture.start([], { PATH: `${cwd}/bin:${process.env.PATH}` });
    exitStatuses.push(signal ?? exitCode);
  }
  expect(exitStatuses).toEqual(["SIGKILL", "SIGKILL", "SIGKILL", "SIGKILL", 0]);
  await expectBaselineState(cwd);
  expect(fixture.calls.episodes).toBe(baselineState.episodes);
});

it("pauses without a void when the disk fills during an episode", async () => {
  const { cwd, fixture } = await createFreshFixture();
  mkdirSync(join(cwd, "disk"));
  const run = runOnSmallDisk(cwd, fixture, 'exec "$@" --work disk/work --workers 1');
  // The disk is mounted for the driver alone.
  fixture.calls.onEpisode = () => {
    const [driver] = readFileSync(`/proc/${run.pid}/task/${run.pid}/children`, "utf8").split(" ");
    execaSync("sh", ["-c", `cat /dev/zero >/proc/${driver}/cwd/disk/filler`], { reject: false });
  };
  const { exitCode, stderr } = await run;
  expect(stderr).toMatch(/^paused: the disk [^(]*is full[^;]*; free some space$/m);
  expect([exitCode, stderr.includes("Void")]).toEqual([3, false]);
});

it.each([
  ["for an instant", "head -c 40M /dev/zero >big && echo 1 >out; rm big"],
  ["silently", "head -c 40M /dev/zero >big 2>/dev/null && echo 1 >out; sleep 1; rm big"],
])("scores nothing when a disk fills %s and is free again by the end", async (_, solution) => {
  const cwd = createTempDirectory({
    ...createNumberedTaskFiles(1),
    "tasks/rung1/solution/solve.sh": `#!/bin/bash\ncd /app; ${solution}`,
    "disk/keep": "",
  });
  const args = "eval --harness oracle --tasks-root tasks --repeats 1 --json".split(" ");
  const small = await runOnSmallDisk(cwd, { args }, 'exec "$@" --work disk/work');
  expect([small.exitCode, JSON.parse(small.stdout).mean], small.stderr).toEqual([3, null]);
  expect(JSON.parse((await startCliWithTempDirectory(cwd, args)).stdout).mean).toBe(1);
});

it("scores a failure on a small disk, although its prompt mentions a full disk", async () => {
  const { cwd, fixture } = await createFreshFixture();
  mkdirSync(join(cwd, "disk"));
  writeFileSync(join(cwd, "tasks/rung4/instruction.md"), "Write 4. No space left on device?");
  const run = await runOnSmallDisk(cwd, fixture, 'exec "$@" --work disk/work --iterations 0');
  expect([run.exitCode, JSON.parse(run.stdout).episodes.total], run.stderr).toEqual([0, 4]);
});

it("pauses on a full disk, scores nothing for it, and continues once space is free", async () => {
  const { cwd, fixture } = await createFreshFixture();
  for (const name of ["disk", "tmp"]) mkdirSync(join(cwd, name));
  // Each run has a little more free space than the last, so the disk fills at a different write each time.
  const script = `head -c 100M /dev/zero > disk/filler 2>/dev/null
    for size in 40K 150K 200K 8M 200K; do
      truncate -s -$size disk/filler; "$@" --work disk/work >/dev/null 2>>errors; echo $?
    done
    rm disk/filler; "$@" --work disk/work >/dev/null && cp -a disk/work work`;
  const run = await runOnSmallDisk(cwd, fixture, script);
  const errors = (await execa("grep", ["-E", "^(paused|error)", "errors"], { cwd })).stdout.split("\n");
  expect(errors.filter((line) => !/is full|filled during/.test(line))).toEqual([]);
  expect(run.stdout).toMatch(/^3\n3\n3(\n[03])*$/);
  expect(run.exitCode, run.stderr).toBe(0);
  rmSync(join(cwd, "disk"), { recursive: true });
  await expectBaselineState(cwd);
});

/** Runs a script, which gets the campaign's command as its arguments, with 32 MiB at `disk`. */
function runOnSmallDisk(cwd: string, fixture, script: string) {
  const cli = [process.execPath, resolvePackagePath("dist/recipe/cli/main.js"), ...fixture.args];
  const mount = ["--dev-bind", "/", "/", "--size", `${32 * 2 ** 20}`, "--tmpfs", join(cwd, "disk")];
  return execa("bwrap", [...mount, "sh", "-c", script, "sh", ...cli], { cwd, reject: false });
}
