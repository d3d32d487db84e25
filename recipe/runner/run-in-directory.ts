import { mkdirSync, realpathSync, statSync, symlinkSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, relative, sep } from "node:path";
import { simpleGit } from "simple-git";
import { typeScriptAgent, validateTypeScriptHarness } from "../agent/typescript/agent.ts";
import { type Arm, loadArm } from "../arm/arm.ts";
import { buildHomeEnv, writeHomeDirectory } from "../arm/home-directory.ts";
import type { Toolchain } from "../arm/toolchain.ts";
import type { AgentRun } from "../episode/episode.ts";
import { writeDirectoryFiles } from "../harness/directory.ts";
import { extractGuideFiles } from "../harness/harness.ts";
import type { Gateway } from "../model/chat.ts";
import { SANDBOX_PATH } from "../sandbox/bubblewrap/mounts.ts";
import { findSandboxProblems } from "../sandbox/preflight.ts";
import type { ExecFunction, SandboxKind, SandboxSpec } from "../sandbox/sandbox.ts";
import { withTempDirectory } from "../sandbox/temp-directory.ts";
import { createRootExecAndWriteFile } from "../task/environment.ts";
import { assertNoProblems, InputError } from "../util/errors.ts";
import { type RunAgentOptions, runAgent } from "./run-agent.ts";

const LORIMER_DIR = "/lorimer";
/** A limit on file size would truncate a user's large file when a command rewrites it. */
const UNLIMITED_BYTES = 2 ** 50;

interface DirectoryRunOptions extends Pick<RunAgentOptions, "harness" | "instruction" | "limits" | "signal"> {
  gateway: Gateway;
  directory: string;
  /** Its tools are provided and its policy is given to the harness, but not enforced. */
  arm: Arm | null;
  sandbox?: SandboxKind | null;
  network?: boolean;
  onCommand?(command: string): void;
}

/**
 * Runs a harness on the user's own directory, in place. Its commands see that directory, at its own path,
 * and no other file of the user's. Lorimer itself writes nothing there and removes nothing.
 */
export async function runHarnessInUserDirectory(options: DirectoryRunOptions): Promise<AgentRun> {
  const workdir = resolveAndValidateWorkdir(options.directory);
  const problem = await validateTypeScriptHarness(options.harness);
  if (problem) throw new InputError(`the harness does not load: ${problem}`);
  const { toolchain } = options.arm ?? (await loadArm("git", { sandbox: options.sandbox }));
  assertNoProblems(await findSandboxProblems(toolchain.kind));
  await options.gateway.checkModelEndpointHealth(options.signal);
  return withTempDirectory(async (scratchDir) => {
    const sandbox = await toolchain.openSandbox(
      await prepareSandboxFilesAndSpec({ ...options, toolchain, workdir, scratchDir }),
    );
    const exec: ExecFunction = (command, execOptions) => {
      options.onCommand?.(command);
      return sandbox.exec(command, execOptions);
    };
    const environment = { workdir, exec, ...createRootExecAndWriteFile(exec), close: () => sandbox.close() };
    const agentOptions = { ...options, agentKwargs: {}, directModel: null, scratchDir, tags: {} };
    return runAgent(typeScriptAgent, environment, agentOptions).finally(environment.close);
  });
}

/** Rejects a directory that would expose the home or temporary directory to the agent. */
function resolveAndValidateWorkdir(directory: string): string {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new InputError(`${directory}: no such directory`);
  }
  const realPath = realpathSync.native(directory);
  const isPathInsideWorkdir = (dir: string) =>
    statSync(dir, { throwIfNoEntry: false }) && relative(realPath, realpathSync.native(dir)).split(sep)[0] !== "..";
  if (isPathInsideWorkdir(homedir()) || isPathInsideWorkdir(tmpdir())) {
    throw new InputError(
      `${realPath} is or contains your home or temporary directory, and the agent could read and change all of it. Run in a project's own directory`,
    );
  }
  return realPath;
}

/** Writes the tool links, a HOME and the guide under `scratchDir`, and returns a spec that mounts them and `workdir`. */
async function prepareSandboxFilesAndSpec(
  options: DirectoryRunOptions & { toolchain: Toolchain; workdir: string; scratchDir: string },
): Promise<SandboxSpec> {
  const { toolchain, workdir, scratchDir } = options;
  const tools = [...toolchain.binaries.keys()];
  const resolveScratchPath = (name: string) => join(scratchDir, name);
  mkdirSync(resolveScratchPath("bin"));
  for (const [tool, { path }] of toolchain.binaries) {
    symlinkSync(toolchain.toSandboxPath(path), resolveScratchPath(`bin/${tool}`));
  }
  writeHomeDirectory(resolveScratchPath("home"), tools);
  writeDirectoryFiles(resolveScratchPath("guide"), extractGuideFiles(options.harness));
  return {
    mounts: [
      { source: resolveScratchPath("bin"), target: `${LORIMER_DIR}/bin`, writable: false },
      { source: resolveScratchPath("home"), target: `${LORIMER_DIR}/home`, writable: true },
      { source: resolveScratchPath("guide"), target: "/guide", writable: false },
      { source: workdir, target: workdir, writable: true },
    ],
    workdir,
    env: {
      ...buildHomeEnv(`${LORIMER_DIR}/home`, tools),
      ...(await readGitIdentityEnv(workdir)),
      PATH: `${LORIMER_DIR}/bin:${SANDBOX_PATH}`,
    },
    network: options.network ?? false,
    scratchDir,
    resources: { diskBytes: UNLIMITED_BYTES },
  };
}

/** Returns variables that attribute commits to the user, if Git has a name and an email for `directory`. */
async function readGitIdentityEnv(directory: string): Promise<Record<string, string>> {
  const readGitConfigValue = (key: string) =>
    simpleGit(directory)
      .raw("config", "--get", key)
      .then(
        (value) => value.trim(),
        () => "",
      );
  const [name, email] = await Promise.all([readGitConfigValue("user.name"), readGitConfigValue("user.email")]);
  if (!name || !email) return {};
  return {
    GIT_AUTHOR_NAME: name,
    GIT_COMMITTER_NAME: name,
    JJ_USER: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_EMAIL: email,
    JJ_EMAIL: email,
  };
}
