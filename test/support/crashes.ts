import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startScriptedModelServer } from "../../recipe/model/scripted.ts";
import { createDockerLabels, getDockerClient } from "../../recipe/sandbox/docker/client.ts";
import {
  createNumberedTaskFiles,
  createThresholdHarness,
  inspectStoredCampaign,
  respondWithTaskNumber,
} from "./campaign-fixture.ts";
import { runCli } from "./cli.ts";
import { TEST_IMAGE } from "./packages.ts";

const PROPOSALS = [
  createThresholdHarness(2),
  createThresholdHarness(0),
  "export default {{",
  createThresholdHarness(4),
  createThresholdHarness(4),
  createThresholdHarness(4, "equal"),
];

export const CRASH_FIXTURE_FILES = {
  ...createNumberedTaskFiles(4),
  "seed/harness.ts": createThresholdHarness(1),
  ...Object.fromEntries(PROPOSALS.map((source, index) => [`proposals/${index + 1}.ts`, source])),
};

/** Prepares one campaign with deterministic models in `cwd`, which must contain `CRASH_FIXTURE_FILES`. */
export async function createCrashFixture(cwd: string, sandbox = "bubblewrap") {
  const calls = { episodes: 0, onEpisode: () => {} };
  const server = await startScriptedModelServer((request) => {
    if (request.messages[0].content.startsWith("Write")) {
      calls.episodes++;
      calls.onEpisode();
    }
    return respondWithTaskNumber(request);
  });
  const proposerCommand = `echo $LORIMER_ATTEMPT >> ${cwd}/attempts; cp ${cwd}/proposals/$LORIMER_ATTEMPT.ts candidate/harness.ts`;
  const flags = "--tasks-root tasks --seed seed --model scripted --holdout 0 --repeats 1 --verdict-repeats 2 --json";
  const args = [...flags.split(" "), "--base-url", server.baseUrl, "--proposer-command", proposerCommand];
  const start = (extraArgs: string[] = [], env = {}) =>
    startCliWithTempDirectory(cwd, [...args, "--sandbox", sandbox, ...extraArgs], env);
  return { args, calls, start, close: server.close };
}

/** Sets `TMPDIR` to `cwd`/tmp, so that leaked temporary files can be listed. */
export function startCliWithTempDirectory(cwd: string, args: string[], env = {}) {
  const TMPDIR = join(cwd, "tmp");
  mkdirSync(TMPDIR, { recursive: true });
  return runCli(args, { cwd, env: { TMPDIR, LORIMER_BASE_IMAGE: TEST_IMAGE, ...env } });
}

/** Kills the driver `delayMs` after its first episode calls the model, unless it has ended by then. */
export async function runAndKillCampaign(fixture, { delayMs, workers }: { delayMs: number; workers: number }) {
  const running = fixture.start(["--workers", String(workers)]);
  fixture.calls.onEpisode = () => {
    fixture.calls.onEpisode = () => {};
    void sleep(delayMs).then(() => running.kill("SIGKILL"));
  };
  const result = await running;
  fixture.calls.onEpisode = () => {};
  return result;
}

/** Returns the state that must be the same with and without crashes. */
export function readFinalCampaignState(cwd: string) {
  const [id] = readdirSync(join(cwd, "work"));
  const { dir, git, query, readSnapshot } = inspectStoredCampaign(cwd, id);
  const { servedId, candidates, rejected, verdict, episodes, proposerCalls } = readSnapshot("summary.json");
  return {
    ...{ servedId, candidates, rejected, verdict, proposerCalls, episodes: episodes.total },
    population: readSnapshot("population.json").members,
    steps: query("SELECT record FROM steps ORDER BY step"),
    trees: git("for-each-ref", "--format=%(refname) %(tree)").stdout,
    releases: git("log", "--format=%T", "served").stdout,
    fsck: git("fsck", "--strict", "--no-dangling").stderr,
    hasScratch: existsSync(join(dir, "scratch")),
    paidTwice: findDuplicateWork(dir),
  };
}

/** Episodes and proposals that the log shows finishing, or starting, after they had finished. */
function findDuplicateWork(dir: string): string[] {
  const finished = new Set<string>();
  const duplicates: string[] = [];
  for (const line of readFileSync(join(dir, "log.jsonl"), "utf8").trim().split("\n")) {
    const { type, episode, attempt, proposal } = JSON.parse(line);
    const { step, phase, harnessId, task, repeat } = episode ?? {};
    const name = episode ? [step, phase, harnessId, task, repeat].join() : `attempt ${attempt ?? proposal?.attempt}`;
    if ((type === "episode" || type === "proposing") && finished.has(name)) duplicates.push(name);
    if (type === "episode" || type === "proposed") finished.add(name);
  }
  return duplicates;
}

/** Temporary directories, processes, containers and volumes that the campaigns in `cwd` have left. */
export async function findLeakedResources(cwd: string, sandbox = "bubblewrap"): Promise<string[]> {
  const leaks = [...readdirSync(join(cwd, "tmp")), ...listProcessesUsing(cwd)];
  if (sandbox !== "docker") return leaks;
  const [id] = readdirSync(join(cwd, "work"));
  const label = Object.entries(createDockerLabels(join(cwd, "work", id, "scratch"))).map((pair) => pair.join("="));
  const docker = await getDockerClient();
  const containers = await docker.listContainers({ all: true, filters: { label } });
  const { Volumes } = await docker.listVolumes({ filters: { label } });
  return [...leaks, ...containers.map(({ Id }) => Id), ...(Volumes ?? []).map(({ Name }) => Name)];
}

/** Returns the command lines of the processes that refer to `cwd` or run in it. */
function listProcessesUsing(cwd: string): string[] {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const command = readFileSync(`/proc/${pid}/cmdline`, "utf8");
      const references = command + readFileSync(`/proc/${pid}/mountinfo`, "utf8") + readlinkSync(`/proc/${pid}/cwd`);
      // Bubblewrap gets its arguments through a pipe, but holds a file in the temporary directory.
      const holdsTempFile = () => command.startsWith("bwrap") && readlinkSync(`/proc/${pid}/fd/5`).includes(cwd);
      return references.includes(cwd) || holdsTempFile() ? [command] : [];
    } catch {
      return [];
    }
  });
}
