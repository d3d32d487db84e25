import { setTimeout as sleep } from "node:timers/promises";
import type { AttributedFailure } from "./call-outcome.ts";
import type { ChatOptions, ChatReply, ChatRequest, SuccessfulRequestStore } from "./chat.ts";
import { type CallFailure, isOutputTokenLimitError, isTransientFailure, mayNeedLowerMaxTokens } from "./failure.ts";
import type { Control, Subject, Trial } from "./failure-evidence.ts";
import { decideFailureAction } from "./failure-policy.ts";
import { MIN_REPLY_TOKENS } from "./ledger.ts";
import { MeteredClient, type MeteredClientOptions } from "./metered-client.ts";
import { RequestReplayer } from "./request-replayer.ts";

interface CallOptions extends ChatOptions {
  /** How long transient failures are retried. */
  retryTimeoutMs: number;
}

type CallResult = ChatReply | AttributedFailure;

/** A reservation against a token or dollar cap needs a reply limit. This one applies if the request has none. */
const DEFAULT_CAPPED_REPLY_TOKENS = 32_768;
const MIN_HALVED_REPLY_TOKENS = 256;
const MINIMAL_REQUEST: ChatRequest = { messages: [{ role: "user", content: "Reply with OK." }] };

/** Sends a call, and runs the retries and controls that `decideFailureAction` asks for. */
export class RetryingClient {
  readonly #client: MeteredClient;
  readonly #replayer: RequestReplayer;
  readonly #options: MeteredClientOptions;
  readonly #healthCheckTimeoutSec: number;

  constructor(options: MeteredClientOptions, successfulRequests?: SuccessfulRequestStore) {
    const { requestTimeoutSec } = options;
    this.#options = options;
    this.#client = new MeteredClient(options);
    this.#replayer = new RequestReplayer(successfulRequests);
    this.#healthCheckTimeoutSec = Math.min(requestTimeoutSec, Math.max(requestTimeoutSec / 5, 60));
  }

  async sendChatRequest(request: ChatRequest, options: CallOptions): Promise<CallResult> {
    const result = await this.#sendModelRequestWithRetries("request", request, options);
    if (result.kind === "reply") this.#replayer.recordRequestForReplay(request);
    return result;
  }

  sendHealthCheck(options: CallOptions, request = this.#replayer.firstRequest): Promise<CallResult> {
    return this.#sendModelRequestWithRetries("health-check", limitToMinReplyTokens(request), options);
  }

  async #sendModelRequestWithRetries(
    subject: Subject,
    request: ChatRequest,
    options: CallOptions,
    maxTokens = request.maxTokens ?? (this.#options.ledger.isCapped ? DEFAULT_CAPPED_REPLY_TOKENS : undefined),
  ): Promise<CallResult> {
    const { signal, onWait } = options;
    const timeoutSec = subject === "health-check" ? this.#healthCheckTimeoutSec : this.#options.requestTimeoutSec;
    const trials: Trial[] = [];
    let refundMs = 0;
    for (;;) {
      onWait?.(true, refundMs);
      const attribution =
        trials.length > 0 && (await this.#attributeFailureWithControls(subject, request, trials, options, maxTokens));
      if (attribution) {
        onWait?.(false, 0);
        return { ...getLastTrialFailure(trials), attribution };
      }
      let sentAt = 0;
      const onSend = () => {
        onWait?.(false, 0);
        sentAt = performance.now();
      };
      const result = await this.#client.sendMeteredRequest({ ...request, maxTokens }, { signal, timeoutSec, onSend });
      if (result.kind === "reply") return result;
      // The default reply limit is ours, so the sender must not be blamed for an error that it causes.
      if (!request.maxTokens && maxTokens && maxTokens > MIN_HALVED_REPLY_TOKENS && mayNeedLowerMaxTokens(result)) {
        return this.#sendModelRequestWithRetries(subject, request, options, maxTokens / 2);
      }
      trials.push(convertModelCallResultToTrial("subject", result));
      refundMs = isTransientFailure(result) ? performance.now() - sentAt : 0;
    }
  }

  /** Appends each control's result to `trials`. Returns the attribution, or null when a retry is due. */
  async #attributeFailureWithControls(
    subject: Subject,
    request: ChatRequest,
    trials: Trial[],
    options: CallOptions,
    maxTokens = 0,
  ) {
    const { signal, retryTimeoutMs } = options;
    for (;;) {
      const { kind, delayMs } = decideFailureAction({
        subject,
        trials,
        hasSuccessfulRequest: this.#replayer.hasSuccessfulRequest,
        retry: {
          timeoutMs: retryTimeoutMs,
          lastReplyAt: this.#client.lastReplyAt,
          jitter: Math.random(),
          hasLargeReservation: this.#options.ledger.isCapped && maxTokens > MIN_REPLY_TOKENS,
        },
      });
      if (kind === "score" || kind === "void" || kind === "pause") return kind;
      if (delayMs > 0) await sleep(delayMs, null, { signal }).catch(() => signal.throwIfAborted());
      if (kind === "retry") return null;
      // Without `onWait`, a control does not count against the agent's timeout.
      trials.push(await this.#sendControlRequest(kind as Control, request, trials, { signal, retryTimeoutMs }));
    }
  }

  async #sendControlRequest(
    control: Control,
    request: ChatRequest,
    trials: Trial[],
    options: CallOptions,
  ): Promise<Trial> {
    if (control === "replay") {
      return this.#replayer.replaySimilarSuccessfulRequest(request, getLastTrialFailure(trials), async (replayed) =>
        createHealthCheckTrial(control, await this.#sendModelRequestWithRetries("replay", replayed, options)),
      );
    }
    const base = control === "ping" || control === "minimal-check" ? MINIMAL_REQUEST : this.#replayer.firstRequest;
    if (control !== "ping" && control !== "probe") {
      return createHealthCheckTrial(control, await this.sendHealthCheck(options, base));
    }
    const sendOptions = { signal: options.signal, timeoutSec: this.#healthCheckTimeoutSec };
    return convertModelCallResultToTrial(
      control,
      await this.#client.sendMeteredRequest(limitToMinReplyTokens(base), sendOptions),
    );
  }
}

function limitToMinReplyTokens(request = MINIMAL_REQUEST): ChatRequest {
  return { ...request, maxTokens: MIN_REPLY_TOKENS };
}

function convertModelCallResultToTrial(experiment: Trial["experiment"], result: ChatReply | CallFailure): Trial {
  if (result.kind === "reply") return { experiment, result: "passed" };
  return { experiment, result: "failed", failure: result, endedAt: performance.now() };
}

/** As `convertModelCallResultToTrial`, but an error that only reports the reply limit counts as a pass. */
function createHealthCheckTrial(experiment: Control, result: ChatReply | CallFailure): Trial {
  const isLimitReached = result.kind !== "reply" && isOutputTokenLimitError(result);
  return isLimitReached ? { experiment, result: "passed" } : convertModelCallResultToTrial(experiment, result);
}

function getLastTrialFailure(trials: Trial[]): CallFailure {
  return trials.findLast((trial) => trial.failure)?.failure as CallFailure;
}
