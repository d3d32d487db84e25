import { randomUUID } from "node:crypto";
import { closeSync, constants, lstatSync, openSync, readlinkSync, readSync } from "node:fs";
import type { ExecFunction } from "../sandbox/sandbox.ts";
import type { VerifierSandbox } from "./environment.ts";

export const MAX_VERIFIER_LOG_BYTES = 64 * 1024;

/** Reads the first `MAX_VERIFIER_LOG_BYTES` of each of `names` that exists in /logs/verifier. */
export async function readVerifierLogs({ exec, hostRoot }: VerifierSandbox, names: string[], signal: AbortSignal) {
  return (hostRoot && readVerifierLogsFromHost(hostRoot, names)) || readVerifierLogsInSandbox(exec, names, signal);
}

/** Inside the verifier's sandbox, symlinks resolve as they did for the tests. */
async function readVerifierLogsInSandbox(
  exec: ExecFunction,
  names: string[],
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const delimiter = randomUUID();
  const script = `for name in ${names.join(" ")}; do
    [[ -e $name ]] || continue
    echo "${delimiter}$name"
    [[ -f $name ]] && head -c ${MAX_VERIFIER_LOG_BYTES} "$name" || printf '(not a readable file)'
  done`;
  const { stdout } = await exec(script, { signal, cwd: "/logs/verifier", timeoutSec: 60 });
  const logs = new Map<string, string>();
  for (const section of stdout.split(delimiter).slice(1)) {
    const newlineIndex = section.indexOf("\n");
    logs.set(section.slice(0, newlineIndex), section.slice(newlineIndex + 1));
  }
  return logs;
}

/** Saves a command. Returns null unless every log that exists is a regular file. */
function readVerifierLogsFromHost(root: string, names: string[]): Map<string, string> | null {
  try {
    const logs = new Map<string, string>();
    for (const name of names) {
      const text = readRegularFile(`${root}/logs/verifier/${name}`);
      if (text !== undefined) logs.set(name, text);
    }
    return logs;
  } catch {
    return null;
  }
}

/** Returns undefined if `path` does not exist. Throws if it contains a symlink, which could point to host files. */
function readRegularFile(path: string): string | undefined {
  const stat = lstatSync(path, { throwIfNoEntry: false });
  if (!stat) return undefined;
  if (!stat.isFile()) throw new Error(`${path} is not a regular file`);
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if (readlinkSync(`/proc/self/fd/${fd}`) !== path) throw new Error(`${path} contains a symlink`);
    const buffer = Buffer.allocUnsafe(MAX_VERIFIER_LOG_BYTES);
    return buffer.toString("utf8", 0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}
