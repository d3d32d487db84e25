// Kills campaigns at random moments, and compares each with an undisturbed one. Scripted models.
// KIND is task packages in `bubblewrap` or `docker` (source .ci/docker.sh), or the demo of an arm.
//   node bench/crashes.ts [KILLS] [bubblewrap|docker|git|jj|but]
import { deepStrictEqual, equal, ok } from "node:assert";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { randomLcg } from "d3-random";
import { writeDirectoryFiles } from "../recipe/harness/directory.ts";
import {
  CRASH_FIXTURE_FILES,
  createCrashFixture,
  findLeakedResources,
  readFinalCampaignState,
  runAndKillCampaign,
  startCliWithTempDirectory,
} from "../test/support/crashes.ts";

const [minKillCount = "200", kind = "bubblewrap"] = process.argv.slice(2);
const isArm = !["bubblewrap", "docker"].includes(kind);
const DEMO = `--demo --arm ${kind} --suite vc-starter --iterations 2 --repeats 1`.split(" ");
const random = randomLcg(0.5);

async function runCampaign(shouldKill: boolean) {
  const cwd = mkdtempSync(join(tmpdir(), "lorimer-crashes-"));
  writeDirectoryFiles(
    cwd,
    new Map(Object.entries(CRASH_FIXTURE_FILES).map(([path, text]) => [path, Buffer.from(text)])),
  );
  const fixture = await createCrashFixture(cwd, kind);
  const startCampaign = isArm
    ? (extraArgs: string[] = []) => startCliWithTempDirectory(cwd, [...DEMO, ...extraArgs])
    : fixture.start;
  let [kills, inFlight] = [0, 0];
  while (shouldKill) {
    const workers = 1 + Math.floor(random() * 6);
    // One kill in four happens during start-up and recovery, before any episode.
    const isEarly = random() < 0.25;
    const result =
      isEarly || isArm
        ? await killAfterDelay(startCampaign(["--workers", `${workers}`]), random() * (isEarly ? 900 : 4000))
        : await runAndKillCampaign(fixture, { workers, delayMs: random() * (kind === "docker" ? 3000 : 500) });
    if (result.signal !== "SIGKILL") break;
    kills++;
    inFlight += workers;
  }
  const last = await startCampaign();
  equal(last.exitCode, 0, last.stderr);
  await fixture.close();
  const state = readFinalCampaignState(cwd);
  deepStrictEqual(await findLeakedResources(cwd, kind), []);
  ok(fixture.calls.episodes <= state.episodes + inFlight);
  rmSync(cwd, { recursive: true });
  return { state, kills };
}

function killAfterDelay<T extends { kill(signal: "SIGKILL"): unknown }>(running: T, delayMs: number): T {
  void sleep(delayMs).then(() => running.kill("SIGKILL"));
  return running;
}

const baselineState = (await runCampaign(false)).state;
deepStrictEqual([baselineState.fsck, baselineState.paidTwice, baselineState.hasScratch], ["", [], false]);
let [kills, campaigns] = [0, 0];
while (kills < Number(minKillCount)) {
  const result = await runCampaign(true);
  deepStrictEqual(result.state, baselineState);
  kills += result.kills;
  campaigns++;
}
console.log(
  `${kills} kills over ${campaigns} campaigns (${kind}, scripted models): each ended as the undisturbed one did.`,
);
