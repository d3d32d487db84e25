import type { HarnessContext } from "../../../episode/context.ts";
import type { Termination } from "../../../episode/episode.ts";

export const BUNDLE_MODULE_NAME = "bundle.js";

export type HarnessContextMethod = "chat" | "exec" | "remaining";
export type HarnessContextData = Omit<HarnessContext, HarnessContextMethod>;

/** The value that a context method resolves to inside the isolate, or the error that it throws there. */
export type HostCallResult = { value: unknown } | { error: { message: string; problem?: string } };

/** Synchronously calls the host function `name` from the guest. Arguments and results are JSON values. */
export type HostFunctionInvoker = <T = void>(name: string, ...args: unknown[]) => T;

interface CallResultMessage {
  kind: "result";
  callId: number;
  result: HostCallResult;
}

/** An event that resumes the guest. With a null `contextData`, the harness is loaded but not run. */
export type GuestEvent =
  { kind: "start"; contextData: HarnessContextData | null } | CallResultMessage | { kind: "timer"; timerId: number };

/** From the main thread to a worker. */
export type WorkerRequest =
  { kind: "open"; code: string; contextData: HarnessContextData | null } | CallResultMessage | { kind: "close" };

/** From a worker to the main thread. */
export type WorkerResponse =
  | { kind: "call"; callId: number; method: HarnessContextMethod; json: string }
  | { kind: "log"; text: string }
  | { kind: "end"; termination: Termination }
  | { kind: "failed"; reason: string };

/** Several isolates share a worker, so each message identifies its isolate. */
export type WithIsolateId<T> = T & { isolateId: number };
