import { accessSync, chmodSync, constants, copyFileSync, existsSync, openSync, rmSync } from "node:fs";
import { release, tmpdir } from "node:os";
import { join } from "node:path";
import { findExecutablesOnPath } from "../../util/executables.ts";
import { PROCESS_OWNER_PREFIX } from "../../util/process-owner.ts";
import { createScratchDirectory } from "../../util/scratch-directory.ts";
import { SANDBOX_PATH } from "./mounts.ts";

/** The environment of the programs that set up a sandbox. It contains none of the driver's keys. */
export function getSandboxLauncherEnv(): NodeJS.ProcessEnv {
  return { PATH: `${process.env.PATH}:${SANDBOX_PATH}` };
}

export function isProgramInstalled(program: string): boolean {
  return findExecutablesOnPath(program, getSandboxLauncherEnv().PATH).length > 0;
}

let executeOnlyBashFd: number | null | undefined;

/**
 * Returns a descriptor of an execute-only copy of bash. The kernel lets no process in a sandbox trace
 * a process started from such a file. Null if the temporary directory is mounted noexec.
 */
export function getExecuteOnlyBashFd(): number | null {
  if (executeOnlyBashFd !== undefined) return executeOnlyBashFd;
  let dir: string | undefined;
  try {
    dir = createScratchDirectory(tmpdir(), PROCESS_OWNER_PREFIX);
    const copyPath = join(dir, "bash");
    copyFileSync(existsSync("/usr/bin/bash") ? "/usr/bin/bash" : "/bin/bash", copyPath);
    accessSync(copyPath, constants.X_OK);
    executeOnlyBashFd = openSync(copyPath, "r");
    chmodSync(copyPath, 0o100);
  } catch {
    executeOnlyBashFd = null;
  }
  if (dir) rmSync(dir, { recursive: true });
  return executeOnlyBashFd;
}

let pidMaxDirectoryFd: number | undefined;

/**
 * RLIMIT_NPROC does not apply to root, but since Linux 6.14 each PID namespace has its own pid_max.
 * Returns a descriptor of that file's directory, or null for another user or an older kernel.
 */
export function getPidMaxDirectoryFd(): number | null {
  const [major = 0, minor = 0] = release().split(".").map(Number);
  const isNamespaced = major > 6 || (major === 6 && minor >= 14);
  if (!isNamespaced || process.getuid?.() !== 0) return null;
  pidMaxDirectoryFd ??= openSync("/proc/sys/kernel", "r");
  return pidMaxDirectoryFd;
}
