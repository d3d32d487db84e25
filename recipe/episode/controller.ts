import { addAbortListener, setMaxListeners } from "node:events";
import pLimit from "p-limit";
import type { ChatRejection, ChatReply, ChatRequest, Gateway } from "../model/chat.ts";
import { addUsage, NO_USAGE, sumInputAndOutputTokens, type Usage } from "../model/usage.ts";
import type { ExecFunction, SandboxExecOptions, SandboxExecResult } from "../sandbox/sandbox.ts";
import { type ActivityKind, AgentClock } from "./clock.ts";
import type { Allowance } from "./context.ts";
import type { AgentRun, Limits, Termination } from "./episode.ts";
import { TrajectoryRecorder } from "./recorder.ts";

/** The time limit when neither the user nor the task sets one. */
export const DEFAULT_TIMEOUT_SEC = 3600;
const MAX_COMMANDS = 5_000;
const MAX_PARALLEL_COMMANDS = 16;
const MAX_PARALLEL_CALLS = 8;
/** How long a model call that is in flight when the episode ends is awaited, to learn its cost. */
const DRAIN_TIMEOUT_MS = 30_000;
const CHARS_PER_TOKEN = 4;

export interface ControllerOptions {
  /** Identifies the agent in the trajectory. `version` is the harness's id. */
  agent: { name: string; version: string };
  instruction: string;
  gateway: Gateway;
  limits: Limits;
  signal: AbortSignal;
  /** For a caller that enforces its own deadline: aborting it ends the episode with the outcome `timeout`. */
  timeoutSignal?: AbortSignal;
}

/** A `termination` is scored. A `failure` is thrown, and the episode is not scored. */
type StopCause = { termination: Termination } | { failure: unknown };

/**
 * Calls `runAgent` under the episode's limits, and records what it does. `runAgent` must settle once
 * `controller.signal` aborts. Throws what the gateway or the sandbox threw, or the reason of `options.signal`.
 */
export async function runAgentUnderEpisodeLimits(
  options: ControllerOptions,
  runAgent: (controller: EpisodeController) => Promise<Termination>,
): Promise<AgentRun> {
  const { signal, timeoutSignal } = options;
  signal.throwIfAborted();
  const controller = new EpisodeController(options);
  const endEpisodeWithTimeout = () =>
    controller.endEpisodeWithOutcome({ outcome: "timeout", error: "the agent reached its time limit" });
  using _abortListener = addAbortListener(signal, () => controller.abortEpisodeWithError(signal.reason));
  using _timeoutListener = timeoutSignal && addAbortListener(timeoutSignal, endEpisodeWithTimeout);
  if (timeoutSignal?.aborted) endEpisodeWithTimeout();
  await runAgent(controller).then(
    (termination) => controller.endEpisodeWithOutcome(termination),
    (error) => controller.abortEpisodeWithError(error),
  );
  return await controller.waitForAgentRunResult();
}

/**
 * An agent's access to the model and the sandbox. `chat` and `exec` reject only when the episode has ended. The first
 * cause of that is final, whatever the agent does next.
 */
export class EpisodeController {
  readonly allowance: Allowance;
  readonly #options: ControllerOptions;
  readonly #abortController = new AbortController();
  readonly #clock: AgentClock;
  readonly #recorder: TrajectoryRecorder;
  readonly #limiters = { calls: pLimit(MAX_PARALLEL_CALLS), commands: pLimit(MAX_PARALLEL_COMMANDS) };
  readonly #pendingActivities = new Set<Promise<unknown>>();
  /** Has an entry for each model call in flight. True while the call is only waiting to be sent. */
  readonly #isWaitingByCall = new Map<AbortController, boolean>();
  #stopCause: StopCause | null = null;
  #turnCount = 0;
  #commandCount = 0;
  #reservedTokens = 0;
  #usage: Usage = NO_USAGE;

  constructor(options: ControllerOptions) {
    this.#options = options;
    const { agent, gateway, limits } = options;
    const seconds = limits.timeoutSec ?? DEFAULT_TIMEOUT_SEC;
    this.allowance = { seconds, turns: limits.turns, tokens: limits.tokens };
    this.#recorder = new TrajectoryRecorder({ ...agent, model_name: gateway.model }, gateway.effort);
    this.#clock = new AgentClock(seconds, () =>
      this.endEpisodeWithOutcome({ outcome: "timeout", error: `the agent reached its time limit of ${seconds} s` }),
    );
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the episode ends. */
  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  /** Has no effect if the clock is running or the episode has ended. */
  startAgentClock(): void {
    this.#clock.start();
  }

  chat(request: ChatRequest): Promise<ChatReply | ChatRejection> {
    return this.#runWithConcurrencyLimit("calls", async () => {
      const { turns, tokens } = this.allowance;
      const estimatedTokens = estimateInputTokens(request);
      if (this.#turnCount >= turns) this.#abortEpisodeAtLimit(`${turns} model calls`);
      if (estimatedTokens > this.getRemainingEpisodeBudget().tokens) this.#abortEpisodeAtLimit(`${tokens} tokens`);
      this.#turnCount += 1;
      const result = await this.#sendChatRequest(request, estimatedTokens);
      if (sumInputAndOutputTokens(this.#usage) > tokens) this.#abortEpisodeAtLimit(`${tokens} tokens`);
      return result;
    });
  }

  /** Runs `command` through the sandbox's `exec`. */
  exec(exec: ExecFunction, command: string, options: Omit<SandboxExecOptions, "signal">): Promise<SandboxExecResult> {
    return this.#runWithConcurrencyLimit("commands", async () => {
      if (this.#commandCount >= MAX_COMMANDS) this.#abortEpisodeAtLimit(`${MAX_COMMANDS} commands`);
      this.#commandCount += 1;
      const recordResult = this.#recorder.startRecordingCommand(command, options);
      const maxOutputBytes = this.#options.limits.outputBytes;
      let result: SandboxExecResult | null = null;
      try {
        result = await exec(command, { ...options, maxOutputBytes, signal: this.signal });
        return result;
      } finally {
        recordResult(result);
      }
    });
  }

  appendAgentLog(text: string): void {
    this.#recorder.appendTrajectoryLog(text);
  }

  getRemainingEpisodeBudget(): Allowance {
    const { seconds, turns, tokens } = this.allowance;
    return {
      seconds: Math.max(0, seconds - this.#clock.elapsedSec),
      turns: turns - this.#turnCount,
      tokens: Math.max(0, tokens - sumInputAndOutputTokens(this.#usage) - this.#reservedTokens),
    };
  }

  /** Ends the episode, which will be scored. Cancels only the model calls that have not been sent. */
  endEpisodeWithOutcome(termination: Termination): void {
    this.#stopEpisode({ termination });
    for (const [call, isWaiting] of this.#isWaitingByCall) if (isWaiting) call.abort();
  }

  /** Ends the episode, which will not be scored unless it has ended already. */
  abortEpisodeWithError(failure: unknown): void {
    this.#stopEpisode({ failure });
    if (failure !== this.signal.reason) this.#abortPendingModelCalls();
  }

  /** Waits for the commands and model calls in flight, and returns the result of the ended episode. */
  async waitForAgentRunResult(): Promise<AgentRun> {
    using _drainTimer = setTimeout(() => this.#abortPendingModelCalls(), DRAIN_TIMEOUT_MS);
    await Promise.allSettled(this.#pendingActivities);
    this.#options.signal.throwIfAborted();
    if (!this.#stopCause || "failure" in this.#stopCause) throw this.#stopCause?.failure;
    return {
      ...this.#stopCause.termination,
      usage: this.#usage,
      seconds: this.#clock.elapsedSec,
      commands: this.#commandCount,
      trajectory: this.#recorder.buildTrajectory(this.#options.instruction, this.#usage),
    };
  }

  #stopEpisode(cause: StopCause): void {
    this.#stopCause ??= cause;
    this.#clock.stop();
    this.#abortController.abort(new Error("the episode has ended"));
  }

  #abortPendingModelCalls(): void {
    for (const call of this.#isWaitingByCall.keys()) call.abort();
  }

  #abortEpisodeAtLimit(limit: string): never {
    this.endEpisodeWithOutcome({ outcome: "limit", error: `the agent reached its limit of ${limit}` });
    throw this.signal.reason;
  }

  /** Runs `activity` under the concurrency limit of `kind`. If it throws, the episode fails. */
  #runWithConcurrencyLimit<T>(kind: ActivityKind, activity: () => Promise<T>): Promise<T> {
    const promise = this.#limiters[kind](async () => {
      this.#clock.updateActivityCount(kind, 1);
      try {
        this.signal.throwIfAborted();
        return await activity();
      } catch (error) {
        if (!this.#stopCause) this.abortEpisodeWithError(error);
        throw this.signal.reason;
      } finally {
        this.#clock.updateActivityCount(kind, -1);
      }
    }).then((result) => {
      this.signal.throwIfAborted();
      return result;
    });
    const removePendingActivity = () => this.#pendingActivities.delete(promise);
    this.#pendingActivities.add(promise);
    promise.then(removePendingActivity, removePendingActivity);
    return promise;
  }

  async #sendChatRequest(request: ChatRequest, estimatedTokens: number): Promise<ChatReply | ChatRejection> {
    const call = new AbortController();
    const onWait = (isWaiting: boolean, refundMs: number) => {
      if (call.signal.aborted) return;
      this.#isWaitingByCall.set(call, isWaiting);
      this.#clock.recordModelCallWaitState(isWaiting, refundMs);
      if (isWaiting && this.#stopCause) call.abort();
    };
    const recordResult = this.#recorder.startRecordingModelCall(request);
    let result: ChatReply | ChatRejection | null = null;
    this.#isWaitingByCall.set(call, false);
    this.#reservedTokens += estimatedTokens;
    try {
      result = await this.#options.gateway.chat(request, { signal: call.signal, onWait });
      if (result.kind === "reply") this.#usage = addUsage(this.#usage, result.usage);
      return result;
    } finally {
      // A request that was aborted after it was sent may be billed, at a price that is unknown.
      if (!result && call.signal.aborted && !this.#isWaitingByCall.get(call)) {
        this.#usage = addUsage(this.#usage, { ...NO_USAGE, calls: 1, inputTokens: estimatedTokens, usd: null });
      }
      this.#reservedTokens -= estimatedTokens;
      this.#isWaitingByCall.delete(call);
      recordResult(result);
    }
  }
}

function estimateInputTokens({ messages, tools = [] }: ChatRequest): number {
  const charCount = messages.reduce((sum, message) => sum + message.content.length, 0);
  return Math.ceil((charCount + JSON.stringify(tools).length) / CHARS_PER_TOKEN);
}
