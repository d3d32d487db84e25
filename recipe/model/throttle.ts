import pLimit from "p-limit";

/** Limits concurrent calls by additive increase and multiplicative decrease. It starts without a limit. */
export class Throttle {
  readonly #queue = pLimit(Infinity);
  #limit = Infinity;
  #halvedAt = 0;

  /** Waits for a free slot. Disposing of the result releases it. */
  acquireConcurrencySlot(signal: AbortSignal): Promise<Disposable> {
    return new Promise((resolve, reject) => {
      const rejectWithAbortReason = () => reject(signal.reason);
      signal.throwIfAborted();
      signal.addEventListener("abort", rejectWithAbortReason, { once: true });
      void this.#queue(async () => {
        signal.removeEventListener("abort", rejectWithAbortReason);
        if (!signal.aborted) await new Promise<void>((release) => resolve({ [Symbol.dispose]: release }));
      });
    });
  }

  /** Ignores a call that started before the last halving, since it ran under the old limit. */
  halveConcurrencyLimit(callStartedAt: number): void {
    if (callStartedAt < this.#halvedAt) return;
    this.#halvedAt = performance.now();
    this.#setConcurrencyLimit(Math.max(1, Math.min(this.#limit, this.#queue.activeCount) / 2));
  }

  /** Adds one slot for each round of successful calls. */
  increaseConcurrencyLimit(): void {
    this.#setConcurrencyLimit(this.#limit + 1 / this.#limit);
  }

  removeConcurrencyLimit(): void {
    this.#setConcurrencyLimit(Infinity);
  }

  #setConcurrencyLimit(limit: number): void {
    this.#limit = limit;
    if (this.#queue.concurrency !== Math.floor(limit)) this.#queue.concurrency = Math.floor(limit);
  }
}
