import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { toTimerDelayMs } from "./timer.ts";

const TAIL_BYTES = 16_000;

/**
 * A watcher process blocks on standard input. When the driver closes it or dies, the watcher kills
 * the process group. It ignores signals, so that it survives a `kill 0` by the program.
 */
const WATCHER_SCRIPT = `exec 3<&0 </dev/null 2>&1
( (trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & )
exec "$@" 3<&-`;

export interface ProcessTreeResult {
  /** Null when a signal ended it. */
  exitCode: number | null;
  timedOut: boolean;
  /** The tail of stdout and stderr. It starts at a word boundary, so it contains no partial secret. */
  output: string;
}

/** Runs `argv`. Its process group is killed on exit, timeout, abort, or the death of this process. */
export async function runCommandInProcessGroup(options: {
  argv: readonly string[];
  cwd?: string;
  /** Added to the driver's environment. */
  env?: Record<string, string>;
  timeoutSec?: number;
  signal?: AbortSignal;
}): Promise<ProcessTreeResult> {
  const { argv, cwd, env, timeoutSec = Number.POSITIVE_INFINITY, signal } = options;
  const { execa } = await import("execa");
  signal?.throwIfAborted();
  const child = execa("/bin/sh", ["-c", WATCHER_SCRIPT, "sh", ...argv], {
    cwd,
    env,
    detached: true,
    buffer: false,
    reject: false,
    stderr: "ignore",
  });
  let tail = Buffer.alloc(0);
  child.stdout.on("data", (chunk: Buffer) => {
    tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES);
  });
  const killChildProcessGroup = () => {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group is gone already.
    }
  };
  let timedOut = false;
  const killGroupOnTimeout = () => {
    timedOut = true;
    killChildProcessGroup();
  };
  const timer = setTimeout(killGroupOnTimeout, toTimerDelayMs(timeoutSec));
  signal?.addEventListener("abort", killChildProcessGroup);
  try {
    await once(child.nodeChildProcess, "exit");
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", killChildProcessGroup);
    killChildProcessGroup();
  }
  // A daemon that has left the group may keep the pipe open indefinitely.
  await Promise.race([child, sleep(1000, null, { ref: false })]);
  child.stdout.destroy();
  signal?.throwIfAborted();
  const output = tail.length < TAIL_BYTES ? tail.toString() : tail.toString().replace(/^\S*/, "");
  return { exitCode: child.nodeChildProcess.exitCode, timedOut, output };
}
