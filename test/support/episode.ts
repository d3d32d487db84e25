import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Arm } from "../../recipe/arm/arm.ts";
import { DEFAULT_LIMITS, type Limits } from "../../recipe/episode/episode.ts";
import { readDirectoryFiles } from "../../recipe/harness/directory.ts";
import { createHarness, type Harness } from "../../recipe/harness/harness.ts";
import type { Gateway } from "../../recipe/model/chat.ts";
import type { Script } from "../../recipe/model/scripted.ts";
import { createLocalRunner } from "../../recipe/runner/local.ts";
import type { EpisodeOptions, RunnerOptions, RunnerSettings } from "../../recipe/runner/runner.ts";
import { openBubblewrapSandbox } from "../../recipe/sandbox/bubblewrap/sandbox.ts";
import { createRootExecAndWriteFile } from "../../recipe/task/environment.ts";
import type { Task } from "../../recipe/task/task.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createTempDirectory } from "./cli.ts";
import { createScriptedGateway } from "./mock-server.ts";

export function createHarnessFromSources(files: Record<string, string>): Harness {
  return createHarness(new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
}

/** A harness whose default export has this `body`, in which `ask(content)` calls the model. */
export function createHarnessWithBody(body: string): Harness {
  const ask = `const ask = (content = "hi") => context.chat({ messages: [{ role: "user", content }] });`;
  return createHarnessFromSources({ "harness.ts": `export default async (context) => { ${ask}\n${body}\n}` });
}

export function loadSeedFixture(name: string): Harness {
  return createHarness(readDirectoryFiles(resolvePackagePath("seeds", name)));
}

/** A task in a real sandbox: it passes with a file named `done`, and none named `forbidden`. */
export const TOUCH_TASK: Task = {
  name: "touch",
  family: "touch",
  hash: "0",
  instruction: "Create a file named done.",
  literals: [],
  agentTimeoutSec: 120,
  dir: null,
  findProblems: async () => [],
  async openEnvironment({ scratchDir }) {
    const dir = createTempDirectory();
    const mounts = [{ source: dir, target: "/app", writable: true }];
    const spec = { mounts, workdir: "/app", env: {}, network: false, scratchDir };
    const sandbox = await openBubblewrapSandbox(spec);
    return {
      workdir: "/app",
      exec: sandbox.exec,
      ...createRootExecAndWriteFile(sandbox.exec),
      runReferenceSolution: async (signal) => void (await sandbox.exec("touch done", { signal })),
      async grade() {
        const passed = existsSync(join(dir, "done"));
        const violation = existsSync(join(dir, "forbidden"));
        const failureClass = passed ? null : "missing";
        return { reward: Number(passed), failureClass, report: "looked for done", violation };
      },
      close: () => sandbox.close(),
    };
  },
};

/** The options of a runner for `harness`, with `overrides` over the default settings and limits. */
export function createRunnerOptions(
  harness: Harness,
  {
    arm = null,
    limits = {},
    ...overrides
  }: Partial<RunnerSettings> & { arm?: Arm | null; limits?: Partial<Limits> } = {},
): RunnerOptions {
  const { timeoutSec, turns, tokens, outputBytes } = { ...DEFAULT_LIMITS, ...limits };
  const settings = {
    ...{ environmentKwarg: {}, agentKwarg: {}, passEnv: [], directAccess: false },
    ...{ episodeTimeout: timeoutSec ?? undefined, episodeTurns: turns, episodeTokens: tokens, outputBytes },
    ...overrides,
  };
  return { settings, suite: { graderVersion: "" }, arm, harnesses: [harness] };
}

export function createEpisodeOptions(gateway: Gateway | null, signal = new AbortController().signal): EpisodeOptions {
  return { gateway, signal, scratchDir: createTempDirectory(), repeat: 0, tags: {} };
}

/** Runs one episode on the local runner. */
export function runLocalEpisode(
  harness: Harness,
  task: Task,
  {
    gateway,
    signal,
    ...options
  }: Parameters<typeof createRunnerOptions>[1] & { gateway: Gateway; signal?: AbortSignal },
) {
  return createLocalRunner(createRunnerOptions(harness, options)).runEpisode(
    harness,
    task,
    createEpisodeOptions(gateway, signal),
  );
}

/** The real local runner and gateway, with a scripted model. `run` runs TOUCH_TASK. */
export async function createScriptedRunner(
  script: Script = () => "ok",
  { gateway: gatewayOptions = {}, arm = null, ...limits }: ScriptedRunnerOptions = {},
) {
  const { gateway, requests } = await createScriptedGateway(script, gatewayOptions);
  const run = (harness: Harness, signal?: AbortSignal) =>
    runLocalEpisode(harness, TOUCH_TASK, { gateway, signal, arm, limits });
  return { run, requests };
}

interface ScriptedRunnerOptions extends Partial<Limits> {
  gateway?: Parameters<typeof createScriptedGateway>[1];
  arm?: Arm | null;
}
