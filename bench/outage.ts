// A campaign under default settings whose endpoint has an outage, and then one that meets a rate limit.
// Scripted models, real time.
//   node bench/outage.ts [OUTAGE_SECONDS]
import { deepStrictEqual, equal, ok } from "node:assert";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeDirectoryFiles } from "../recipe/harness/directory.ts";
import { type Script, startScriptedModelServer } from "../recipe/model/scripted.ts";
import { respondWithTaskNumber } from "../test/support/campaign-fixture.ts";
import { runCli } from "../test/support/cli.ts";
import { CRASH_FIXTURE_FILES, createCrashFixture, readFinalCampaignState } from "../test/support/crashes.ts";
import { respondWithJson } from "../test/support/mock-server.ts";

const outageMs = Number(process.argv[2] ?? 600) * 1000;
const CALLS_BEFORE_OUTAGE = 14;
const WORKERS = 32;
const LIMITED_CONCURRENCY = 6;
const PHASE_SEC = { before: 5, limited: 20, after: 30 };

const root = mkdtempSync(join(tmpdir(), "lorimer-outage-"));
const getSecondsSince = (start: number) => Math.round((performance.now() - start) / 1000);

function createProjectDirectory(name: string, files: Record<string, string> = CRASH_FIXTURE_FILES): string {
  const cwd = join(root, name);
  writeDirectoryFiles(cwd, new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
  return cwd;
}

async function runBaselineCampaign() {
  const cwd = createProjectDirectory("undisturbed");
  const fixture = await createCrashFixture(cwd);
  equal((await fixture.start()).exitCode, 0);
  await fixture.close();
  return readFinalCampaignState(cwd);
}

/** Refuses connections for half of the outage, and answers 503 for the rest. */
async function startFailingEndpoint() {
  const state = { calls: 0, refusals: 0, downAt: 0, isDown: false };
  const script: Script = (request) => {
    if (++state.calls === CALLS_BEFORE_OUTAGE) {
      void simulateOutage();
      return null;
    }
    if (!state.isDown) return respondWithTaskNumber(request);
    state.refusals++;
    return respondWithJson(503, { error: { message: "overloaded" } })(request);
  };
  let server = await startScriptedModelServer(script);
  const { baseUrl } = server;
  async function simulateOutage() {
    Object.assign(state, { isDown: true, downAt: performance.now() });
    await server.close();
    await sleep(outageMs / 2);
    server = await startScriptedModelServer(script, Number(new URL(baseUrl).port));
    await sleep(outageMs / 2);
    state.isDown = false;
  }
  return { baseUrl, state, close: () => server.close() };
}

async function benchmarkOutage() {
  const expected = await runBaselineCampaign();
  const cwd = createProjectDirectory("disturbed");
  const fixture = await createCrashFixture(cwd);
  const { baseUrl, state, close } = await startFailingEndpoint();
  let run = await fixture.start(["--base-url", baseUrl]);
  equal(run.exitCode, 3, run.stderr);
  const { campaignId, episodes } = JSON.parse(run.stdout);
  console.log(
    `Exit 3 came ${getSecondsSince(state.downAt)} s into the outage, with ${episodes.total} episodes scored and ${episodes.void} void.`,
  );
  let resumes = 0;
  for (; run.exitCode === 3; resumes++) {
    equal(JSON.parse(run.stdout).episodes.total, episodes.total);
    await sleep(outageMs / 15);
    run = await runCli(["resume", campaignId, "--json"], { cwd });
  }
  equal(run.exitCode, 0, run.stderr);
  ok(state.refusals > 0);
  await Promise.all([fixture.close(), close()]);
  deepStrictEqual(readFinalCampaignState(cwd), expected);
  console.log(
    `${resumes - 1} resumes during the ${outageMs / 1000} s paused again and scored nothing, on ${state.refusals} 503s in all.`,
    `The next ended as the undisturbed campaign did, with ${expected.episodes} episodes.`,
  );
}

/** Each reply takes 200 ms. For a while the endpoint takes only LIMITED_CONCURRENCY calls at once. */
async function startRateLimitedEndpoint() {
  const seconds: { peak: number; answered: number; refused: number }[] = [];
  const { before, limited } = PHASE_SEC;
  let [active, startedAt] = [0, 0];
  const server = await startScriptedModelServer(async (request) => {
    if (active > 1) startedAt ||= performance.now();
    const secondIndex = startedAt && Math.floor((performance.now() - startedAt) / 1000);
    seconds[secondIndex] ??= { peak: 0, answered: 0, refused: 0 };
    if (secondIndex >= before && secondIndex < before + limited && active >= LIMITED_CONCURRENCY) {
      seconds[secondIndex].refused++;
      return respondWithJson(429, {}, { "retry-after": "1" })(request);
    }
    seconds[secondIndex].peak = Math.max(seconds[secondIndex].peak, ++active);
    await sleep(200);
    active--;
    seconds[secondIndex].answered++;
    return respondWithTaskNumber(request);
  });
  return { ...server, seconds };
}

async function benchmarkRateLimit() {
  const loopingHarness = `export default async function run(context: HarnessContext) {
    for (let turn = 0; turn < 100; turn++) await context.chat({ messages: [{ role: "user", content: "1" }] });
  }`;
  const cwd = createProjectDirectory("limited", { ...CRASH_FIXTURE_FILES, "seed/harness.ts": loopingHarness });
  const { baseUrl, seconds, close } = await startRateLimitedEndpoint();
  const flags = `eval --harness seed --tasks-root tasks --model scripted --repeats 16 --workers ${WORKERS} --json`;
  const run = await runCli([...flags.split(" "), "--base-url", baseUrl], { cwd });
  await close();
  equal(run.exitCode, 0, run.stderr);
  const { episodes } = JSON.parse(run.stdout);
  ok(episodes.every(({ outcome }) => outcome === "finished"));
  console.log(`\n${WORKERS} workers, ${episodes.length} episodes, all finished.`);
  console.log("| Phase | Most calls at once | Answered a second | 429s |\n|---|---|---|---|");
  let startIndex = 0;
  for (const [phase, length] of Object.entries(PHASE_SEC)) {
    const rows = seconds.slice(startIndex, startIndex + length);
    const sumField = (field: "answered" | "refused") => rows.reduce((all, row) => all + row[field], 0);
    const peak = Math.max(...rows.filter(Boolean).map((row) => row.peak));
    const rate = (sumField("answered") / rows.length).toFixed(1);
    console.log(`| ${phase}, ${rows.length} s | ${peak} | ${rate} | ${sumField("refused")} |`);
    startIndex += length;
  }
  const after = seconds.slice(PHASE_SEC.before + PHASE_SEC.limited);
  const recoveryIndex = after.findIndex((row) => row?.peak === WORKERS);
  ok(recoveryIndex >= 0, "the calls in flight did not recover");
  console.log(`All ${WORKERS} were in flight again within ${recoveryIndex + 1} s of the limit's end.`);
}

await benchmarkOutage();
await benchmarkRateLimit();
rmSync(root, { recursive: true });
