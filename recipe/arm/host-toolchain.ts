import { execFile } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { readDirectoryFiles } from "../harness/directory.ts";
import { SANDBOX_PATH } from "../sandbox/bubblewrap/mounts.ts";
import { openBubblewrapSandbox } from "../sandbox/bubblewrap/sandbox.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import { withTempDirectory } from "../sandbox/temp-directory.ts";
import { InputError } from "../util/errors.ts";
import { findExecutablesOnPath, isExecutable } from "../util/executables.ts";
import { buildHomeEnv, writeHomeDirectory } from "./home-directory.ts";
import {
  type CommandResult,
  getFileFingerprint,
  getMinimumGitVersion,
  isVersionAtLeast,
  parseToolVersion,
  resolveToolBinaries,
  resolveToolPath,
  type ToolBinaries,
  type ToolBinary,
  type Toolchain,
  type ToolRequirements,
} from "./toolchain.ts";
import { SANDBOX_HOME_DIR, SANDBOX_TOOLS_DIR, SANDBOX_WORKSPACE_DIR, VCS_TOOLS, type VcsTool } from "./workspace.ts";

const COMMAND_TIMEOUT_MS = 120_000;
const AGENT_WRITABLE_DIRS = ["/tmp", SANDBOX_HOME_DIR, SANDBOX_WORKSPACE_DIR];

/** Uses the host's binaries, wherever they are installed, for bubblewrap or for a manual task. */
export async function createHostToolchain(requirements: ToolRequirements): Promise<Toolchain> {
  const binaries = await resolveToolBinaries(requirements, async (tool) =>
    probeToolBinaryVersion(tool, resolveToolPath(tool, requirements), requirements),
  );
  if (!requirements.binaryOverrides.git) binaries.set("git", await selectCompatibleGitBinary(binaries, requirements));
  let baseSpec: Promise<Pick<SandboxSpec, "mounts" | "env">> | undefined;
  return {
    kind: "bubblewrap",
    binaries,
    fingerprint: Array.from(binaries.values(), ({ path }) => getFileFingerprint(path)).join(),
    toSandboxPath,
    runToolGuideInstaller: (tool, args) =>
      withTemporaryHome(binaries, async (cwd, env) => {
        const { ok, output } = await runHostProgram(tool, [...args, join(cwd, "guide")], { cwd, env });
        if (!ok) throw new InputError(`${tool} could not install its guide: ${output}`);
        return readDirectoryFiles(join(cwd, "guide"));
      }),
    async openSandbox(spec) {
      baseSpec ??= buildBaseSandboxSpec(binaries);
      const { mounts, env } = await baseSpec;
      return openBubblewrapSandbox({ ...spec, mounts: [...mounts, ...spec.mounts], env: { ...env, ...spec.env } });
    },
  };
}

/** Calls `callback` with a temporary HOME, and variables that isolate the tools from the user's settings. */
export function withTemporaryHome<T>(
  binaries: ToolBinaries,
  callback: (home: string, env: Record<string, string>) => Promise<T>,
): Promise<T> {
  return withTempDirectory((home) => {
    const tools = [...binaries.keys()];
    writeHomeDirectory(home, tools);
    mkdirSync(join(home, "bin"));
    for (const [tool, { path }] of binaries) symlinkSync(path, join(home, "bin", tool));
    // On macOS, GitButler reads its settings from ~/Library/Application Support.
    mkdirSync(join(home, "Library"));
    symlinkSync("../.config", join(home, "Library", "Application Support"));
    const PATH = `${join(home, "bin")}:${process.env.PATH}:${SANDBOX_PATH}`;
    return callback(home, { ...buildHomeEnv(home, tools), PATH, TMPDIR: home });
  });
}

/** Avoids execa, whose import would slow down a dry run. */
export function runHostProgram(
  program: string,
  args: readonly string[],
  options: { cwd?: string; env: Record<string, string> },
): Promise<CommandResult> {
  return new Promise((resolve) => {
    const child = execFile(program, args, { ...options, timeout: COMMAND_TIMEOUT_MS }, (error, stdout, stderr) =>
      resolve({ ok: !error, output: (stdout + stderr).trim() || (error?.message ?? "") }),
    );
    child.stdin?.end();
  });
}

function probeToolBinaryVersion(tool: VcsTool, path: string, requirements: ToolRequirements): Promise<ToolBinary> {
  return withTemporaryHome(new Map([[tool, { path, version: "" }]]), async (cwd, env) => {
    const { output } = await runHostProgram(tool, ["--version"], { cwd, env });
    return { path, version: parseToolVersion(tool, { source: path, output }, requirements) };
  });
}

/** If the first git on PATH is too old for a tool's remotes, prefers one beside the tool or later on PATH. */
async function selectCompatibleGitBinary(binaries: ToolBinaries, requirements: ToolRequirements): Promise<ToolBinary> {
  const meetsMinimumGitVersion = (git: ToolBinary) =>
    binaries
      .entries()
      .every(([tool, { version }]) => isVersionAtLeast(git.version, getMinimumGitVersion(tool, version)));
  const defaultGit = binaries.get("git") as ToolBinary;
  if (meetsMinimumGitVersion(defaultGit)) return defaultGit;
  const siblingPaths = Array.from(binaries.values(), ({ path }) => join(dirname(path), "git")).filter(isExecutable);
  for (const path of [...siblingPaths, ...findExecutablesOnPath("git")]) {
    if (path === defaultGit.path) continue;
    const git = await probeToolBinaryVersion("git", realpathSync(path), requirements).catch(() => defaultGit);
    if (meetsMinimumGitVersion(git)) return git;
  }
  return defaultGit;
}

/** A file keeps its path, unless the agent could rename one of its parents and substitute another file. */
function toSandboxPath(path: string): string {
  return AGENT_WRITABLE_DIRS.some((dir) => path.startsWith(`${dir}/`)) ? `${SANDBOX_TOOLS_DIR}/host${path}` : path;
}

/** Mounts each binary and its libraries file by file, and masks the tools that are not in `binaries`. */
async function buildBaseSandboxSpec(binaries: ToolBinaries) {
  const env = { PATH: SANDBOX_PATH };
  const git = binaries.get("git") as ToolBinary;
  const gitExecPath = realpathSync((await runHostProgram(git.path, ["--exec-path"], { env })).output);
  const binaryPaths = Array.from(binaries.values(), ({ path }) => path);
  const { output } = await runHostProgram("ldd", [...binaryPaths, join(gitExecPath, "git")], { env });
  const libraryPaths = [...output.matchAll(/^\s+(?:\S+ => )?(\/.*) \(0x/gm)]
    .map(([, path = ""]) => resolve(path))
    .filter((path) => !/^\/(usr|lib\w*)\//.test(path));
  const templateDir = resolve(gitExecPath, "../../share/git-core");
  const visiblePaths = [...new Set([...binaryPaths, gitExecPath, templateDir, ...libraryPaths])].filter(existsSync);
  const maskedPaths = VCS_TOOLS.filter((tool) => !binaries.has(tool))
    .flatMap((tool) => findExecutablesOnPath(tool, `${SANDBOX_PATH}:${process.env.PATH}`))
    .filter((path) => /^\/(usr|s?bin)\//.test(path));
  const mounts = [
    ...visiblePaths.map((source) => ({ source, target: toSandboxPath(source), writable: false })),
    ...maskedPaths.map((target) => ({ source: "/dev/null", target, writable: false })),
  ];
  return { mounts, env: { GIT_EXEC_PATH: toSandboxPath(gitExecPath) } };
}
