import { addAbortListener } from "node:events";
import { Worker } from "node:worker_threads";
import type { Termination } from "../../../episode/episode.ts";
import { getErrorMessage, VoidError } from "../../../util/errors.ts";
import { resolvePackagePath } from "../../../util/package-path.ts";
import type {
  HarnessContextData,
  HarnessContextMethod,
  HostCallResult,
  WithIsolateId,
  WorkerRequest,
  WorkerResponse,
} from "./protocol.ts";

interface IsolateOptions {
  harnessId: string;
  code: string;
  /** If null, the harness is loaded but not run. */
  contextData: HarnessContextData | null;
  /** A rejection is never visible to the harness: it ends the isolate. */
  handleContextMethodCall(method: HarnessContextMethod, json: string): Promise<HostCallResult>;
  writeHarnessLog(text: string): void;
  signal: AbortSignal;
}

/** A worker serves one harness at a time, so a CPU-bound harness slows only its own episodes. */
interface PooledWorker {
  thread: Worker;
  harnessId: string;
  /** By isolate id. */
  listeners: Map<number, (response: WorkerResponse) => void>;
  idleTimer?: NodeJS.Timeout;
}

const IDLE_TIMEOUT_MS = 30_000;
const workers = new Set<PooledWorker>();
let lastIsolateId = 0;

/** Runs the bundle `code` until it terminates. Throws `VoidError` if its worker dies, or the reason of `signal`. */
export async function runHarnessInIsolate(options: IsolateOptions): Promise<Termination> {
  const { signal, code, contextData } = options;
  signal.throwIfAborted();
  const worker = acquireIsolateWorker(options.harnessId);
  const isolateId = ++lastIsolateId;
  const postWorkerRequest = (request: WorkerRequest) => worker.thread.postMessage({ ...request, isolateId });
  const { promise, resolve, reject } = Promise.withResolvers<Termination>();
  using _abortListener = addAbortListener(signal, () => reject(signal.reason));
  worker.listeners.set(isolateId, (response) => {
    if (response.kind === "end") resolve(response.termination);
    else if (response.kind === "log") options.writeHarnessLog(response.text);
    else if (response.kind === "failed") {
      reject(new VoidError("sandbox", `the harness's isolate failed: ${response.reason}`));
    } else {
      options
        .handleContextMethodCall(response.method, response.json)
        .then((result) => postWorkerRequest({ kind: "result", callId: response.callId, result }), reject);
    }
  });
  let termination: Termination | undefined;
  try {
    postWorkerRequest({ kind: "open", code, contextData });
    termination = await promise;
    return termination;
  } finally {
    postWorkerRequest({ kind: "close" });
    worker.listeners.delete(isolateId);
    // An aborted isolate may still be computing, so its worker is not reused.
    if (worker.listeners.size === 0) (termination ? releaseIsolateWorkerToPool : terminateIsolateWorker)(worker);
  }
}

/**
 * Starts a worker early and loads an empty harness in it. V8 then optimizes QuickJS while the caller does other work,
 * and not at the end of the run, where it would delay the exit.
 */
export function prewarmIsolateWorker(): void {
  if (workers.size > 0) return;
  const worker = spawnIsolateWorker();
  const request: WorkerRequest = { kind: "open", code: "export default () => {}", contextData: null };
  worker.thread.postMessage({ ...request, isolateId: ++lastIsolateId });
  releaseIsolateWorkerToPool(worker);
}

function acquireIsolateWorker(harnessId: string): PooledWorker {
  const worker =
    workers.values().find((worker) => worker.harnessId === harnessId) ??
    workers.values().find((worker) => worker.listeners.size === 0) ??
    spawnIsolateWorker();
  worker.harnessId = harnessId;
  clearTimeout(worker.idleTimer);
  worker.thread.ref();
  return worker;
}

function spawnIsolateWorker(): PooledWorker {
  const thread = new Worker(resolvePackagePath("dist/recipe/agent/typescript/isolate/worker.js"), {
    env: {},
    execArgv: [],
    resourceLimits: { stackSizeMb: 16, maxYoungGenerationSizeMb: 8 },
  });
  const worker: PooledWorker = { thread, harnessId: "", listeners: new Map() };
  const reportWorkerFailure = (reason: string) => {
    workers.delete(worker);
    for (const listener of worker.listeners.values()) listener({ kind: "failed", reason });
  };
  thread.on("message", (response: WithIsolateId<WorkerResponse>) =>
    worker.listeners.get(response.isolateId)?.(response),
  );
  thread.on("error", (error) => reportWorkerFailure(getErrorMessage(error)));
  thread.on("exit", (exitCode) => reportWorkerFailure(`its worker thread exited with code ${exitCode}`));
  workers.add(worker);
  return worker;
}

function releaseIsolateWorkerToPool(worker: PooledWorker): void {
  worker.thread.unref();
  worker.idleTimer = setTimeout(terminateIsolateWorker, IDLE_TIMEOUT_MS, worker).unref();
}

function terminateIsolateWorker(worker: PooledWorker): void {
  workers.delete(worker);
  void worker.thread.terminate();
}
