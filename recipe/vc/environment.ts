import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { type StopBroker, startGitWriteBroker } from "../arm/broker.ts";
import { getMinimumGitVersion, isVersionAtLeast, readFilePrefix } from "../arm/toolchain.ts";
import { SANDBOX_REPOSITORY_DIR, SANDBOX_TOOLS_DIR, SANDBOX_WORKSPACE_DIR } from "../arm/workspace.ts";
import { SANDBOX_PATH } from "../sandbox/bubblewrap/mounts.ts";
import { findSandboxProblems } from "../sandbox/preflight.ts";
import type { ExecFunction, Sandbox } from "../sandbox/sandbox.ts";
import { createRootExecAndWriteFile } from "../task/environment.ts";
import type { EnvironmentOptions, GradableEnvironment, Grade, Task } from "../task/task.ts";
import { getErrorMessage, VoidError } from "../util/errors.ts";
import { isExecutable } from "../util/executables.ts";
import { createScratchDirectory, removeScratchDirectory } from "../util/scratch-directory.ts";
import type { ScenarioInstance } from "./instance.ts";
import { ORIGIN_REMOTE } from "./repository/state.ts";
import { setUpCleanRepository } from "./repository-setup.ts";
import { buildVcSandboxSpec, type EnvironmentHostPaths, writeSandboxFiles } from "./sandbox-layout.ts";
import { runCachedRepositorySetup } from "./setup-cache.ts";

const AGENT_TIMEOUT_SEC = 900;
const SCRIPT_TIMEOUT_SEC = 300;
const MAX_CALL_LOG_BYTES = 1024 * 1024;

export interface VcTask extends Task {
  readonly instance: ScenarioInstance;
}

export function createVcTask(instance: ScenarioInstance): VcTask {
  const task: VcTask = {
    name: instance.name,
    family: instance.family,
    // Getters, because the instance is generated on first use.
    get hash() {
      return instance.hash;
    },
    get stateHash() {
      return instance.stateHash;
    },
    get instruction() {
      return instance.instruction;
    },
    get literals() {
      return instance.literals;
    },
    instance,
    agentTimeoutSec: AGENT_TIMEOUT_SEC,
    dir: null,
    // These suites have a default arm, so a null `arm` failed to load, which the caller reports.
    findProblems: async ({ arm, signal }) => (arm ? findVcTaskProblems(task, arm, signal) : []),
    openEnvironment: (options) => VcEnvironment.open(instance, options),
  };
  return task;
}

async function findVcTaskProblems(task: VcTask, arm: Arm, signal?: AbortSignal): Promise<string[]> {
  const { kind } = arm.toolchain;
  const problems = [...(await findSandboxProblems(kind)), ...findGitRemoteVersionProblems(task.instance, arm)];
  if (!arm.brokeredTool) return problems;
  if (kind === "bubblewrap" && !isExecutable("/usr/bin/perl")) {
    problems.push(`the ${arm.name} arm needs /usr/bin/perl: install perl, or use --sandbox docker`);
  }
  if (problems.length > 0) return problems;
  return (await import("./reference/check.ts")).findReferenceSolutionProblems(task, arm, signal);
}

/** Reports a git that is too old for the arm's tool to fetch and push, if the instruction mentions a remote. */
export function findGitRemoteVersionProblems(instance: ScenarioInstance, { writers: [tool], versions }: Arm): string[] {
  const minimum = getMinimumGitVersion(tool, versions[tool] ?? "0");
  if (isVersionAtLeast(versions.git ?? "0", minimum) || !instance.instruction.includes(`\`${ORIGIN_REMOTE}\``))
    return [];
  return [
    `${tool} needs git ${minimum} or newer to fetch and push, and git is ${versions.git}: put a newer ` +
      "one on PATH, such as from `conda install -c conda-forge git` or `brew install git`",
  ];
}

class VcEnvironment implements GradableEnvironment {
  readonly workdir = SANDBOX_REPOSITORY_DIR;
  readonly #instance: ScenarioInstance;
  readonly #arm: Arm;
  readonly #paths: EnvironmentHostPaths;
  readonly #sandboxes: Sandbox[] = [];
  #agent!: Sandbox;
  #stopBroker: StopBroker | undefined;

  exec: ExecFunction = (command, options) => this.#agent.exec(command, options);
  // An agent's setup must not get the sandbox where Git state is writable either.
  execAsRoot = this.exec;
  writeFile = createRootExecAndWriteFile(this.exec).writeFile;

  constructor(instance: ScenarioInstance, arm: Arm, scratchDir: string) {
    const dir = createScratchDirectory(scratchDir, "vc");
    this.#instance = instance;
    this.#arm = arm;
    this.#paths = { dir, root: join(dir, "root"), callLog: join(dir, "calls"), scratchDir };
  }

  static async open(instance: ScenarioInstance, { arm, guide, scratchDir, signal }: EnvironmentOptions) {
    if (!arm) throw new VoidError("task", "version-control tasks need an arm: pass --arm");
    const environment = new VcEnvironment(instance, arm, scratchDir);
    try {
      writeSandboxFiles(environment.#paths, arm, guide);
      await environment.#createRepository(signal);
      await environment.#startAgentSandboxAndBroker(signal);
      return environment;
    } catch (error) {
      await environment.close();
      signal.throwIfAborted();
      if (error instanceof VoidError) throw error;
      throw new VoidError("task", `${instance.name} could not be set up: ${getErrorMessage(error)}`);
    }
  }

  async runReferenceSolution(signal: AbortSignal): Promise<void> {
    const script = this.#instance.buildReferenceScript(this.#arm.writers[0]);
    await runScriptOrThrow(this.#agent, script, {
      description: `the reference solution of ${this.#instance.name}`,
      signal,
    });
  }

  async grade(signal: AbortSignal): Promise<Grade> {
    const { name, writers } = this.#arm;
    await this.#agent.close();
    const { violations = [], denials = [] } = (await this.#stopBroker?.(signal)) ?? {};
    await this.#closeSandboxes();
    const grade = {
      ...(await this.#instance.grade(this.#paths.root, writers, this.#paths.dir)),
      toolCalls: countVcsToolInvocations(this.#paths.callLog, this.#arm),
    };
    if (violations.length > 0) {
      const report = [
        `Only ${writers[0]} may write in the ${name} arm, and the agent ran:`,
        ...violations.slice(0, 10).map((command) => `  ${command}`),
        `Apart from that: ${grade.report}`,
      ].join("\n");
      return { ...grade, reward: 0, failureClass: "PROTOCOL_VIOLATION", violation: true, report };
    }
    if (denials.length === 0 || grade.reward === 1) return grade;
    throw new VoidError(
      "task",
      `${writers[0]} itself started \`${denials[0]}\`, a write that the broker does not support, so the failure ` +
        `is not the agent's: upgrade Lorimer, or use another version of ${writers[0]}`,
    );
  }

  async close(): Promise<void> {
    await this.#closeSandboxes();
    await removeScratchDirectory(this.#paths.dir);
  }

  async #createRepository(signal: AbortSignal): Promise<void> {
    const instance = this.#instance;
    const arm = this.#arm;
    const { dir, root } = this.#paths;
    const setUpRepository = () =>
      setUpCleanRepository({
        instance,
        arm,
        root,
        mountedRoot: SANDBOX_WORKSPACE_DIR,
        runScript: async (script) => {
          const sandbox = await this.#openSandbox(true);
          const scriptWithoutShims = `PATH=${SANDBOX_TOOLS_DIR}/real:${SANDBOX_PATH}\n${script}`;
          await runScriptOrThrow(sandbox, scriptWithoutShims, { description: `the ${arm.name} arm's set-up`, signal });
          await sandbox.close();
        },
      });
    mkdirSync(root);
    await (arm.setupScript
      ? runCachedRepositorySetup(setUpRepository, { arm, key: instance.hash, dir })
      : setUpRepository());
    await instance.applyUncommittedChanges(root);
  }

  async #startAgentSandboxAndBroker(signal: AbortSignal): Promise<void> {
    const tool = this.#arm.brokeredTool;
    signal.throwIfAborted();
    this.#agent = await this.#openSandbox(tool === null);
    if (!tool) return;
    this.#stopBroker = await startGitWriteBroker(
      tool,
      { writer: await this.#openSandbox(true), agent: this.#agent },
      signal,
    );
  }

  async #openSandbox(isGitStateWritable: boolean): Promise<Sandbox> {
    const spec = buildVcSandboxSpec(this.#paths, this.#arm, isGitStateWritable);
    const sandbox = await this.#arm.toolchain.openSandbox(spec);
    this.#sandboxes.push(sandbox);
    return sandbox;
  }

  async #closeSandboxes(): Promise<void> {
    await Promise.all(this.#sandboxes.map((sandbox) => sandbox.close()));
  }
}

async function runScriptOrThrow(
  sandbox: Sandbox,
  script: string,
  { description, signal }: { description: string; signal: AbortSignal },
): Promise<void> {
  const { exitCode, stdout, stderr } = await sandbox.exec(script, { signal, timeoutSec: SCRIPT_TIMEOUT_SEC });
  if (exitCode === 0) return;
  throw new VoidError("task", `${description} exited with ${exitCode}: ${(stdout + stderr).trim().slice(-1500)}`);
}

function countVcsToolInvocations(callLog: string, arm: Arm): Record<string, number> {
  // The agent can write to `callLog`, so it may be huge or unreadable.
  chmodSync(callLog, 0o600);
  const calls = readFilePrefix(callLog, MAX_CALL_LOG_BYTES).toString().split("\n");
  const tools = Object.keys(arm.versions);
  return Object.fromEntries(tools.map((tool) => [tool, calls.filter((call) => call === tool).length]));
}
