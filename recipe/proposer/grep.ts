import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";

export interface GrepQuery {
  dir: string;
  pattern: string;
  glob: string;
}

/** Runs in a worker that is terminated after `timeoutMs`, since `pattern` may backtrack catastrophically. */
export async function grepDirectory(query: GrepQuery, signal: AbortSignal, timeoutMs = 10_000): Promise<string> {
  const worker = new Worker(resolvePackagePath("dist", "recipe", "proposer", "grep-worker.js"), {
    workerData: query,
    execArgv: [],
  });
  const timer = setTimeout(() => {
    const message = "the search took too long; use a simpler pattern or a narrower glob";
    worker.emit("error", new InputError(message));
  }, timeoutMs);
  try {
    const [result] = await once(worker, "message", { signal });
    return String(result);
  } finally {
    clearTimeout(timer);
    await worker.on("error", () => {}).terminate();
  }
}
