import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { AGENT_GIT_CONFIG, buildHomeEnv, writeHomeDirectory } from "../arm/home-directory.ts";
import {
  REMOTES_DIR,
  REPOSITORY_DIR,
  SANDBOX_HOME_DIR,
  SANDBOX_REPOSITORY_DIR,
  SANDBOX_TOOLS_DIR,
  SANDBOX_WORKSPACE_DIR,
} from "../arm/workspace.ts";
import { writeDirectoryFiles } from "../harness/directory.ts";
import type { Files } from "../harness/harness.ts";
import { SANDBOX_PATH } from "../sandbox/bubblewrap/mounts.ts";
import { DEFAULT_RESOURCE_LIMITS, type SandboxMount, type SandboxSpec } from "../sandbox/sandbox.ts";
import { resolvePackagePath } from "../util/package-path.ts";

const PATH = `${SANDBOX_TOOLS_DIR}/bin:${SANDBOX_PATH}`;
const BROKER_FILES = ["broker.pl", "GitCommand.pm", "Ipc.pm", "ToolGit.pm", "Tracer.pm"];

/** The host paths of one environment. */
export interface EnvironmentHostPaths {
  dir: string;
  /** Contains the repository and its remotes. */
  root: string;
  /** The shims append a tool's name to this file each time the agent runs it. */
  callLog: string;
  scratchDir: string;
}

/** Writes all of an environment's files except those under `paths.root`. */
export function writeSandboxFiles(paths: EnvironmentHostPaths, { brokeredTool, toolchain }: Arm, guide: Files): void {
  const resolveLayoutPath = (...parts: string[]) => join(paths.dir, ...parts);
  for (const dir of ["tmp", "bin", "real", "lib", "run", `workspace/${REPOSITORY_DIR}`, `workspace/${REMOTES_DIR}`]) {
    mkdirSync(resolveLayoutPath(dir), { recursive: true });
  }
  for (const [tool, { path }] of toolchain.binaries) {
    const shim = brokeredTool ? (tool === brokeredTool ? "client.pl" : "git.pl") : "count-call.sh";
    writeFileSync(resolveLayoutPath("bin", tool), readToolShimScript(shim), { mode: 0o755 });
    symlinkSync(toolchain.toSandboxPath(path), resolveLayoutPath("real", tool));
  }
  for (const name of brokeredTool ? BROKER_FILES : [])
    writeFileSync(resolveLayoutPath("lib", name), readToolShimScript(name));
  writeFileSync(resolveLayoutPath("lib/editor"), readToolShimScript("editor.sh"), { mode: 0o755 });
  writeFileSync(resolveLayoutPath("lib/gitconfig"), AGENT_GIT_CONFIG);
  writeFileSync(paths.callLog, "");
  writeHomeDirectory(resolveLayoutPath("home"), [...toolchain.binaries.keys()]);
  // On some systems, /etc/profile resets PATH for a login shell.
  writeFileSync(resolveLayoutPath("home/.profile"), `PATH=${PATH}\n`);
  writeDirectoryFiles(resolveLayoutPath("guide"), guide);
}

/**
 * The repository and each directory of Git state is a separate mount, so none can be renamed or replaced.
 * The agent's sandbox and the broker's differ only in `isGitStateWritable`.
 */
export function buildVcSandboxSpec(paths: EnvironmentHostPaths, arm: Arm, isGitStateWritable: boolean): SandboxSpec {
  const createEnvironmentDirMount = (name: string, target: string, writable = false): SandboxMount => ({
    source: join(paths.dir, name),
    target,
    writable,
  });
  const createWorkspaceMount = (path: string, writable: boolean): SandboxMount => ({
    source: join(paths.root, path),
    target: `${SANDBOX_WORKSPACE_DIR}/${path}`,
    writable,
  });
  const gitStateMounts = [REMOTES_DIR, `${REPOSITORY_DIR}/.git`, `${REPOSITORY_DIR}/.jj`]
    .map((path) => createWorkspaceMount(path, isGitStateWritable))
    .filter(({ source }) => existsSync(source));
  return {
    mounts: [
      createEnvironmentDirMount("tmp", "/tmp", true),
      createEnvironmentDirMount("home", SANDBOX_HOME_DIR, true),
      createEnvironmentDirMount("guide", "/guide"),
      ...["bin", "real", "lib"].map((name) => createEnvironmentDirMount(name, `${SANDBOX_TOOLS_DIR}/${name}`)),
      {
        ...createEnvironmentDirMount("run", `${SANDBOX_TOOLS_DIR}/run`, isGitStateWritable),
        volume: arm.brokeredTool !== null,
      },
      { source: paths.callLog, target: `${SANDBOX_TOOLS_DIR}/calls`, writable: true },
      // For `git worktree add ../tree` or a backup. The grader does not read this directory.
      createEnvironmentDirMount("workspace", SANDBOX_WORKSPACE_DIR, true),
      createWorkspaceMount(REPOSITORY_DIR, true),
      ...gitStateMounts,
    ],
    workdir: SANDBOX_REPOSITORY_DIR,
    env: {
      ...buildHomeEnv(SANDBOX_HOME_DIR, [...arm.toolchain.binaries.keys()]),
      PATH,
      EDITOR: `${SANDBOX_TOOLS_DIR}/lib/editor`,
      LANG: "C.UTF-8",
      PERL_BADLANG: "0",
    },
    network: false,
    scratchDir: paths.scratchDir,
    // Both sandboxes share these directories, so an agent that exceeds its disk limit must not exceed the broker's.
    ...(arm.brokeredTool && isGitStateWritable && { resources: { diskBytes: 4 * DEFAULT_RESOURCE_LIMITS.diskBytes } }),
  };
}

const shimCache = new Map<string, Buffer>();

function readToolShimScript(name: string): Buffer {
  return shimCache.getOrInsertComputed(name, () => readFileSync(resolvePackagePath("recipe", "arm", "shims", name)));
}
