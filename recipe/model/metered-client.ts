import { addAbortListener } from "node:events";
import { BudgetExceededError } from "../util/errors.ts";
import { toTimerDelayMs } from "../util/timer.ts";
import type { ChatReply, ChatRequest } from "./chat.ts";
import type { Endpoint, ModelRole } from "./endpoint.ts";
import { type CallFailure, classifyModelCallFailure, mayFailedCallBeBilled } from "./failure.ts";
import { fetchBuffered } from "./http.ts";
import type { Ledger } from "./ledger.ts";
import type { PriceFunction } from "./price.ts";
import { PromptTruncationDetector } from "./prompt-truncation.ts";
import type { ModelClient, ProviderReply } from "./provider.ts";
import { getModelProviderForApi } from "./registry.ts";
import { Throttle } from "./throttle.ts";
import { NO_USAGE, sumInputAndOutputTokens, type Usage } from "./usage.ts";

export interface MeteredClientOptions {
  endpoint: Endpoint;
  role: ModelRole;
  ledger: Ledger;
  price: PriceFunction | null;
  requestTimeoutSec: number;
}

interface SendOptions {
  signal: AbortSignal;
  timeoutSec: number;
  /** Called once the throttle and the ledger have admitted the request. */
  onSend?(): void;
}

/** Makes single attempts at an endpoint. Each is throttled, reserved in the ledger and settled. */
export class MeteredClient {
  lastReplyAt = 0;
  readonly #options: MeteredClientOptions;
  readonly #client: Promise<ModelClient>;
  readonly #throttle = new Throttle();
  readonly #truncationDetector = new PromptTruncationDetector();
  /** The most input tokens seen beyond one per byte sent. The server's prompt template adds them. */
  #overheadTokens = 256;
  /** The most output tokens seen beyond the reply limit. Some servers exempt reasoning from that limit. */
  #overrunTokens = 0;

  constructor(options: MeteredClientOptions) {
    const { endpoint, requestTimeoutSec } = options;
    const timeoutMs = toTimerDelayMs(requestTimeoutSec);
    this.#options = options;
    this.#client = getModelProviderForApi(endpoint.api).createClient({ ...endpoint, timeoutMs, fetch: fetchBuffered });
  }

  async sendMeteredRequest(request: ChatRequest, options: SendOptions): Promise<ChatReply | CallFailure> {
    const { signal } = options;
    const { ledger, price, role } = this.#options;
    const client = await this.#client;
    const sentBytes = Buffer.byteLength(JSON.stringify([request.messages, request.tools]));
    using _slot = await this.#throttle.acquireConcurrencySlot(signal);
    const overrunTokens = this.#overrunTokens;
    const inputTokens = sentBytes + this.#overheadTokens;
    const outputTokens = (request.maxTokens ?? 0) + overrunTokens;
    const reservation = await ledger.reserveBudgetForModelCall(
      { inputTokens, outputTokens, overrunTokens, price },
      signal,
    );
    const maxTokens = reservation.usage.outputTokens - overrunTokens || undefined;
    options.onSend?.();
    const reply = await this.#sendModelRequestWithTimeout(client, { ...request, maxTokens }, options);
    if ("kind" in reply) {
      reservation.settleWithActualUsage("unconfirmed", mayFailedCallBeBilled(reply) ? reservation.usage : NO_USAGE);
      signal.throwIfAborted();
      return reply;
    }
    const usage = this.#getOrEstimateUsage(reply, sentBytes);
    reservation.settleWithActualUsage(role, usage);
    const failure = this.#detectUnusableModelReply(request, reply);
    if (failure) return failure;
    const { message, reasoning, finishReason } = reply;
    const replyLimit = maxTokens ?? Infinity;
    this.#overrunTokens = Math.max(this.#overrunTokens, usage.outputTokens - replyLimit);
    // A reply far below `replyLimit` was truncated by something else, such as the context window.
    if (finishReason === "length" && maxTokens !== request.maxTokens && usage.outputTokens > replyLimit / 2) {
      throw new BudgetExceededError("the campaign's cap truncated a reply");
    }
    const { content: text, toolCalls = [] } = message;
    return { kind: "reply", text, toolCalls, reasoning, finishReason, message, usage };
  }

  async #sendModelRequestWithTimeout(
    client: ModelClient,
    request: ChatRequest,
    { signal, timeoutSec }: SendOptions,
  ): Promise<ProviderReply | CallFailure> {
    // An SDK's timeout ends when the headers arrive, but the body can stall too.
    const controller = new AbortController();
    const abortRequest = () => controller.abort();
    using _timer = setTimeout(abortRequest, toTimerDelayMs(timeoutSec));
    using _listener = addAbortListener(signal, abortRequest);
    const startedAt = performance.now();
    try {
      const reply = await client(request, controller.signal);
      // An unusable reply that reports its usage is returned, so that it is metered.
      if (reply.error && !reply.tokens) throw reply.error;
      if (!reply.error) {
        this.lastReplyAt = performance.now();
        this.#throttle.increaseConcurrencyLimit();
      }
      return reply;
    } catch (error) {
      if (controller.signal.aborted) {
        // Otherwise the calls that are queued in the throttle would time out one after another.
        if (!signal.aborted && this.lastReplyAt < startedAt) this.#throttle.removeConcurrencyLimit();
        return { kind: "timeout", reason: `no answer in ${timeoutSec} s (see --request-timeout)` };
      }
      const failure = classifyModelCallFailure(error, request, this.#options.endpoint.apiKey);
      if (failure.kind === "rate-limit" || failure.status === 503 || failure.status === 529) {
        this.#throttle.halveConcurrencyLimit(startedAt);
      }
      return failure;
    }
  }

  /** Returns why a billed `reply` is unusable, or null. */
  #detectUnusableModelReply(request: ChatRequest, reply: ProviderReply): CallFailure | null {
    const { error, resendReason, mayTruncatePrompt, tokens } = reply;
    if (error) return classifyModelCallFailure(error, request, this.#options.endpoint.apiKey);
    if (resendReason) return { kind: "lost", reason: resendReason, retryAfterMs: 0 };
    if (!mayTruncatePrompt || !tokens?.inputTokens) return null;
    const reason = this.#truncationDetector.detectPromptTruncation(request, tokens.inputTokens);
    return reason ? { kind: "prompt-truncated", reason } : null;
  }

  /** Estimates one token per four bytes if the server reports no usage. */
  #getOrEstimateUsage({ tokens, message }: ProviderReply, sentBytes: number): Usage {
    const usage = { ...NO_USAGE, ...tokens, calls: 1 };
    if (sumInputAndOutputTokens(usage) === 0) {
      usage.inputTokens = Math.ceil(sentBytes / 4);
      usage.outputTokens = Math.ceil(JSON.stringify(message).length / 4);
    }
    usage.cachedTokens = Math.min(usage.cachedTokens, tokens?.inputTokens ?? 0);
    this.#overheadTokens = Math.max(this.#overheadTokens, usage.inputTokens - sentBytes);
    return { ...usage, usd: this.#options.price?.(usage) ?? null };
  }
}
