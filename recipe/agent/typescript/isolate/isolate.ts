import type { QuickJSContext, QuickJSHandle } from "quickjs-emscripten";
import type { Termination } from "../../../episode/episode.ts";
import { getErrorMessage } from "../../../util/errors.ts";
import { toTimerDelayMs } from "../../../util/timer.ts";
import { initializeGuest, installWebGlobals } from "./guest.ts";
import { PURE_HOST_FUNCTIONS } from "./host-functions.ts";
import {
  BUNDLE_MODULE_NAME,
  type GuestEvent,
  type HarnessContextData,
  type HarnessContextMethod,
  type HostCallResult,
  type WorkerResponse,
} from "./protocol.ts";
import { ISOLATE_MEMORY_MIB, runSyncWithTimeout } from "./quickjs.ts";

const MIB = 1024 * 1024;
const SLICE_TIMEOUT_MS = 5_000;
const MAX_TOTAL_COMPUTE_MS = 60_000;
const MAX_CALLS = 20_000;
const MAX_PENDING_OPERATIONS = 1_000;
const MAX_PENDING_CHARS = 16 * MIB;
const MAX_LOG_CHARS = 64 * 1024;
const MAX_ERROR_CHARS = 2_000;
const GUEST_FILE_NAME = "lorimer";
const GUEST_SOURCE = `(sendToHost) => (${initializeGuest})(sendToHost, ${installWebGlobals})`;

/**
 * One running harness. Its code runs in slices, each from an event until its job queue is empty. The side effects that
 * it requests are applied after the slice, so the watchdog never interrupts one.
 */
export class Isolate {
  readonly #engine: QuickJSContext;
  readonly #postResponse: (response: WorkerResponse) => void;
  readonly #deferredEffects: (() => void)[] = [];
  /** The length of each unanswered call's JSON, by call id. */
  readonly #pendingCallSizes = new Map<number, number>();
  /** By timer id. An entry is null until the slice that set the timer ends. */
  readonly #timers = new Map<number, NodeJS.Timeout | null>();
  #guestEventHandler: QuickJSHandle | null = null;
  #termination: Termination | null = null;
  #computeMs = 0;
  #callCount = 0;
  #pendingCharCount = 0;
  #logCharCount = 0;

  constructor(engine: QuickJSContext, postResponse: (response: WorkerResponse) => void) {
    this.#engine = engine;
    this.#postResponse = postResponse;
  }

  start(code: string, contextData: HarnessContextData | null): void {
    const engine = this.#engine;
    this.#runGuestCodeWithTimeout(() => {
      const sendToHost = engine.newFunction("sendToHost", (target, json) =>
        engine.newString(this.#handleGuestRequest(engine.getString(target), engine.getString(json))),
      );
      const initializer = engine.evalCode(GUEST_SOURCE, GUEST_FILE_NAME, { type: "global", strict: true }).unwrap();
      this.#guestEventHandler = engine.callFunction(initializer, engine.undefined, sendToHost).unwrap();
      const module = engine.evalCode(code, BUNDLE_MODULE_NAME, { type: "module" }).unwrap();
      this.#dispatchEventToGuest({ kind: "start", contextData }, module);
    });
  }

  deliverCallResultToGuest(callId: number, result: HostCallResult): void {
    this.#pendingCharCount -= this.#pendingCallSizes.get(callId) ?? 0;
    this.#pendingCallSizes.delete(callId);
    this.#runGuestCodeWithTimeout(() => this.#dispatchEventToGuest({ kind: "result", callId, result }));
  }

  close(): void {
    for (const timer of this.#timers.values()) timer?.close();
  }

  get #pendingOperationCount(): number {
    return this.#pendingCallSizes.size + this.#timers.size;
  }

  /** Passes `event` to the guest, and runs its promise jobs until none is left. */
  #dispatchEventToGuest(event: GuestEvent, module = this.#engine.undefined): void {
    const engine = this.#engine;
    const handler = this.#guestEventHandler;
    if (!handler) return;
    engine
      .newString(JSON.stringify(event))
      .consume((json) => engine.callFunction(handler, engine.undefined, json, module).unwrap().dispose());
    while (!this.#termination && engine.runtime.hasPendingJob()) engine.runtime.executePendingJobs(100).unwrap();
  }

  #runGuestCodeWithTimeout(callback: () => void): void {
    if (this.#termination) return;
    const startTime = performance.now();
    try {
      if (!runSyncWithTimeout(SLICE_TIMEOUT_MS, callback)) {
        this.#setTerminationOutcomeOnce(
          "timeout",
          `the harness computed for ${SLICE_TIMEOUT_MS / 1000} s without waiting`,
        );
      }
    } catch (error) {
      this.#terminateIsolateAsCrashed(formatQuickJsError(error));
    }
    this.#computeMs += performance.now() - startTime;
    if (this.#computeMs > MAX_TOTAL_COMPUTE_MS) {
      this.#setTerminationOutcomeOnce("timeout", `the harness computed for ${MAX_TOTAL_COMPUTE_MS / 1000} s in total`);
    }
    if (this.#pendingOperationCount === 0) {
      this.#setTerminationOutcomeOnce("timeout", "the harness waits on a promise that nothing can settle");
    }
    for (const effect of this.#deferredEffects.splice(0)) effect();
    if (this.#termination) this.#postResponse({ kind: "end", termination: this.#termination });
  }

  /** `target` is a host function's name, or `METHOD CALL_ID` for a context method. Returns `[error, value]` as JSON. */
  #handleGuestRequest(target: string, json: string): string {
    if (this.#pendingCharCount + json.length > MAX_PENDING_CHARS) {
      this.#setTerminationOutcomeOnce("limit", `the harness sent over ${MAX_PENDING_CHARS / MIB} MiB at once`);
    }
    if (this.#termination) return "[]";
    try {
      const [name = "", callId] = target.split(" ");
      const value = callId
        ? this.#enqueueHarnessContextCall(name as HarnessContextMethod, Number(callId), json)
        : this.#callHostFunction(name, JSON.parse(json));
      if (this.#pendingOperationCount > MAX_PENDING_OPERATIONS) {
        this.#setTerminationOutcomeOnce(
          "limit",
          `the harness had over ${MAX_PENDING_OPERATIONS} calls and timers waiting at once`,
        );
      }
      return JSON.stringify([null, value]);
    } catch (error) {
      return JSON.stringify([getErrorMessage(error)]);
    }
  }

  #enqueueHarnessContextCall(method: HarnessContextMethod, callId: number, json: string): void {
    if (++this.#callCount > MAX_CALLS)
      this.#setTerminationOutcomeOnce("limit", `the harness made over ${MAX_CALLS} calls`);
    this.#pendingCallSizes.set(callId, json.length);
    this.#pendingCharCount += json.length;
    this.#deferredEffects.push(() => this.#termination || this.#postResponse({ kind: "call", callId, method, json }));
  }

  #callHostFunction(name: string, [first, second]: unknown[]): unknown {
    switch (name) {
      case "finish":
        return this.#setTerminationOutcomeOnce("finished", null);
      case "crash":
        return this.#terminateIsolateAsCrashed(String(first));
      case "log":
        return this.#enqueueGuestLogLine(`${first}\n`);
      case "setTimer":
        return this.#setGuestTimer(Number(first), Number(second) || 0);
      case "clearTimer":
        return this.#clearGuestTimer(Number(first));
      default:
        return PURE_HOST_FUNCTIONS.get(name)?.(first, second);
    }
  }

  #enqueueGuestLogLine(line: string): void {
    const text = line.slice(0, MAX_LOG_CHARS - this.#logCharCount);
    this.#logCharCount += text.length;
    if (text) this.#deferredEffects.push(() => this.#postResponse({ kind: "log", text }));
  }

  #setGuestTimer(timerId: number, delayMs: number): void {
    const fireGuestTimer = () => {
      this.#timers.delete(timerId);
      this.#runGuestCodeWithTimeout(() => this.#dispatchEventToGuest({ kind: "timer", timerId }));
    };
    this.#timers.set(timerId, null);
    this.#deferredEffects.push(() => {
      if (this.#timers.has(timerId))
        this.#timers.set(timerId, setTimeout(fireGuestTimer, toTimerDelayMs(delayMs / 1000)));
    });
  }

  #clearGuestTimer(timerId: number): void {
    const timer = this.#timers.get(timerId);
    this.#timers.delete(timerId);
    if (timer) this.#deferredEffects.push(() => clearTimeout(timer));
  }

  /** Terminates with the outcome `crash`. Removes the stack frames outside the harness's bundle from `error`. */
  #terminateIsolateAsCrashed(error: string): void {
    // With no memory left for an error object, QuickJS throws null.
    const lines = (error === "null" ? "null was thrown, or out of memory" : error)
      .slice(0, MAX_ERROR_CHARS)
      .replace("out of memory", `out of memory (a harness has ${ISOLATE_MEMORY_MIB} MiB)`)
      .split("\n")
      .filter((line) => !/^\s+at /.test(line) || line.includes(BUNDLE_MODULE_NAME));
    this.#setTerminationOutcomeOnce("crash", lines.join("\n").trim());
  }

  /** Only the first call has an effect. */
  #setTerminationOutcomeOnce(outcome: Termination["outcome"], error: string | null): void {
    this.#termination ??= { outcome, error };
  }
}

/** An error thrown inside QuickJS is the `cause` of the host's `error`. Only its stack is included. */
function formatQuickJsError(error: unknown): string {
  const { cause = error } = Object(error);
  const { name, message, stack } = Object(cause);
  return message ? `${name}: ${message}\n${cause === error ? "" : (stack ?? "")}` : String(cause);
}
