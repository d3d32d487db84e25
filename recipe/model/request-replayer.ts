import type { ChatRequest, SuccessfulRequestStore } from "./chat.ts";
import type { CallFailure } from "./failure.ts";
import type { Trial } from "./failure-evidence.ts";

const PASSED_REPLAY_TTL_MS = 60_000;

/** Keeps one successful request of each shape, and runs the `replay` control with them. */
export class RequestReplayer {
  readonly #store: SuccessfulRequestStore | undefined;
  /** By shape: the first successful request of this run. */
  readonly #currentRequests = new Map<string, ChatRequest>();
  /** By shape: requests of earlier runs. One of this run takes precedence. */
  readonly #storedRequests: Map<string, ChatRequest>;
  /** By shape and error signature. */
  readonly #passedAt = new Map<string, number>();
  readonly #pendingReplays = new Map<string, Promise<Trial>>();

  constructor(store: SuccessfulRequestStore | undefined) {
    this.#store = store;
    this.#storedRequests = new Map(
      store?.listSuccessfulRequests().map((each) => [computeRequestFeatureKey(each), each]),
    );
  }

  /** The first successful request of this run. */
  get firstRequest(): ChatRequest | undefined {
    return this.#currentRequests.values().next().value;
  }

  get hasSuccessfulRequest(): boolean {
    return this.#currentRequests.size + this.#storedRequests.size > 0;
  }

  recordRequestForReplay(request: ChatRequest): void {
    const shape = computeRequestFeatureKey(request);
    if (this.#currentRequests.has(shape)) return;
    this.#currentRequests.set(shape, request);
    this.#store?.recordSuccessfulRequest(shape, request);
  }

  /**
   * Sends a successful request with the shape of `failedRequest`, or else the first one. A replay is expensive, so it
   * is skipped if one has just passed for the same shape and error, and without a store, where no score is at stake.
   */
  async replaySimilarSuccessfulRequest(
    failedRequest: ChatRequest,
    failure: CallFailure,
    sendControl: (request: ChatRequest) => Promise<Trial>,
  ): Promise<Trial> {
    const shape = computeRequestFeatureKey(failedRequest);
    const key = `${shape} ${computeErrorSignature(failure)}`;
    if (this.#pendingReplays.has(key)) await Promise.allSettled([this.#pendingReplays.get(key)]);
    const sameShape = this.#currentRequests.get(shape) ?? this.#storedRequests.get(shape);
    const request = sameShape ?? this.firstRequest ?? this.#storedRequests.values().next().value;
    const hasJustPassed = performance.now() - (this.#passedAt.get(key) ?? -Infinity) < PASSED_REPLAY_TTL_MS;
    if (!this.#store || !request || hasJustPassed) return { experiment: "replay", result: "skipped" };
    const isFromEarlierRun = !this.#currentRequests.has(computeRequestFeatureKey(request));
    const replay = sendControl(request)
      .then((trial) => {
        if (trial.result === "passed") this.#passedAt.set(key, performance.now());
        return { ...trial, isFromEarlierRun };
      })
      .finally(() => this.#pendingReplays.delete(key));
    this.#pendingReplays.set(key, replay);
    return replay;
  }
}

/** Encodes which API features a request uses. The result is a stored key, so its format must not change. */
function computeRequestFeatureKey({ messages, tools, temperature }: ChatRequest): string {
  const hasRoles = ["system", "assistant", "tool"].map((role) => messages.some((message) => message.role === role));
  const hasReasoning = messages.some((message) => "carry" in message);
  return [...hasRoles, hasReasoning, Boolean(tools?.length), temperature !== undefined].join();
}

/** Omits the indexes, ids and quotations that differ from call to call. */
function computeErrorSignature({ status, reason }: CallFailure): string {
  return `${status} ${reason.replace(/\S*\d\S*/g, "").slice(0, 60)}`;
}
