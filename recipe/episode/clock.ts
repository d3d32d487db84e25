import { toTimerDelayMs } from "../util/timer.ts";

export type ActivityKind = "commands" | "calls";

/**
 * Measures an agent's time from `start()`. It pauses while the agent's only activity is waiting to send model calls.
 *
 * `onTimeout` is deferred while only model calls are in flight, because a call that hangs and fails is the provider's
 * fault and is refunded. It fires when one of those calls returns.
 */
export class AgentClock {
  readonly #timeoutSec: number;
  readonly #onTimeout: () => void;
  readonly #activeCounts = { commands: 0, calls: 0, waitingCalls: 0 };
  #chargedMs = 0;
  #lastChargeTime = performance.now();
  /** The lower bound of `#chargedMs` after a refund: the time up to the last start or end of an activity. */
  #nonRefundableMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #state: "created" | "running" | "stopped" = "created";

  constructor(timeoutSec: number, onTimeout: () => void) {
    this.#timeoutSec = timeoutSec;
    this.#onTimeout = onTimeout;
  }

  get elapsedSec(): number {
    this.#accumulateElapsedAgentTime();
    return this.#chargedMs / 1000;
  }

  /** Has no effect after `start()` or `stop()`. */
  start(): void {
    if (this.#state !== "created") return;
    this.#lastChargeTime = performance.now();
    this.#state = "running";
    this.#rescheduleAgentTimeout();
  }

  /** Records that a command or a model call started (`delta` 1) or ended (-1). */
  updateActivityCount(kind: ActivityKind, delta: 1 | -1): void {
    this.#accumulateElapsedAgentTime();
    this.#activeCounts[kind] += delta;
    this.#nonRefundableMs = this.#chargedMs;
    if (this.#chargedMs >= this.#timeoutSec * 1000 && this.#state === "running") this.#onTimeout();
    else this.#rescheduleAgentTimeout();
  }

  /** Records that a model call started or stopped waiting. Refunds `refundMs` unless a command is running. */
  recordModelCallWaitState(isWaiting: boolean, refundMs: number): void {
    if (this.#state === "stopped") return;
    this.#accumulateElapsedAgentTime();
    this.#activeCounts.waitingCalls += isWaiting ? 1 : -1;
    if (this.#activeCounts.commands === 0) {
      this.#chargedMs = Math.max(this.#chargedMs - refundMs, this.#nonRefundableMs);
    }
    this.#rescheduleAgentTimeout();
  }

  stop(): void {
    this.#accumulateElapsedAgentTime();
    this.#state = "stopped";
    clearTimeout(this.#timer);
  }

  get #hasOnlyModelCalls(): boolean {
    return this.#activeCounts.commands === 0 && this.#activeCounts.calls > 0;
  }

  #accumulateElapsedAgentTime(): void {
    const isPaused = this.#hasOnlyModelCalls && this.#activeCounts.waitingCalls >= this.#activeCounts.calls;
    const now = performance.now();
    if (!isPaused && this.#state === "running") this.#chargedMs += now - this.#lastChargeTime;
    this.#lastChargeTime = now;
  }

  #rescheduleAgentTimeout(): void {
    clearTimeout(this.#timer);
    if (this.#state !== "running" || this.#hasOnlyModelCalls) return;
    const remainingSec = this.#timeoutSec - this.elapsedSec;
    const callback = remainingSec > 0 ? () => this.#rescheduleAgentTimeout() : this.#onTimeout;
    this.#timer = setTimeout(callback, toTimerDelayMs(remainingSec));
  }
}
