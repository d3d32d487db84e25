import type { VoidError } from "../util/errors.ts";
import { type CallFailure, isTransientFailure, mayFailedCallBeBilled } from "./failure.ts";

/** What failed. A void `request` fails its `episode` or `proposal`, and a void `episode` fails its `pair`. */
export type Subject =
  | "request" // A model call of a harness or of the proposer.
  | "reported-request" // A call that an agent made itself. It can be neither retried nor controlled.
  | "replay" // The `replay` control, which has its own retries.
  | "health-check" // The `health-check` and `minimal-check` controls, likewise.
  | "episode" // One episode, without reference to any other.
  | "pair" // An episode that stayed void, beside the other harness's episode on the same task.
  | "proposal"; // One attempt of the proposer.

/** A control experiment: work that succeeds unless the infrastructure is at fault. */
export type Control =
  | "ping" // The minimal request, sent once.
  | "probe" // The run's first successful request with the minimum reply limit, sent once.
  | "minimal-check" // The `ping` request, with retries.
  | "health-check" // The `probe` request, with retries.
  | "replay" // An earlier successful request of the same shape, in full.
  | "empty-episode" // The `nop` harness on the same task.
  | "partner" // The other harness of the pair on the same task: scored first, then replayed.
  | "partner-retry" // One more try of the partner.
  | "other-episode"; // A replay of a scored episode of another task.

interface Failure extends Omit<CallFailure, "kind"> {
  kind: CallFailure["kind"] | VoidError["source"];
}

/** One run of the subject, which failed, or of a control. A control that is unavailable is `skipped`. */
export interface Trial {
  experiment: "subject" | Control;
  result: "passed" | "failed" | "skipped";
  failure?: Failure;
  /** For model calls, on the clock of `RetryContext.lastReplyAt`. */
  endedAt?: number;
  /** For `replay`: the replayed request last succeeded in an earlier run. */
  isFromEarlierRun?: boolean;
}

interface RetryContext {
  /** How long transient failures are retried. */
  timeoutMs: number;
  /** When the endpoint last replied to any request. */
  lastReplyAt: number;
  /** A random number in [0, 1). */
  jitter: number;
  /** Losing the request would charge a full-length reply to a token or dollar cap. */
  hasLargeReservation: boolean;
}

export interface FailureEvidence {
  subject: Subject;
  /** In order, starting with the subject's first failure. */
  trials: readonly Trial[];
  /** For subjects that are model calls. */
  retry?: RetryContext;
  /** The endpoint has replied to a real request, in this run or an earlier one. */
  hasSuccessfulRequest?: boolean;
  hasPartner?: boolean;
  /** An earlier run paused on this task or proposal attempt, although the service was up. */
  hasPaused?: boolean;
  /** An earlier run paused on any task of this harness in this step, although the service was up. */
  hasHarnessPaused?: boolean;
}

/** The tries of an episode in one run. Also the 400s accepted from a replay, as a sampled tool call may not parse. */
export const MAX_TRIES = 3;
const MIN_TRANSIENT_TRIES = 3;
const TRIES_BEFORE_PROBE = 4;
const MAX_LOST_RESERVATIONS = 3;
/** Some servers send `Retry-After: 0`. */
const MIN_RETRY_AFTER_MS = 100;
const MAX_RETRY_AFTER_MS = 300_000;
const MAX_BACKOFF_MS = 10_000;

export function createFailedTrialFromVoidError({ source, message }: VoidError): Trial {
  return { experiment: "subject", result: "failed", failure: { kind: source, reason: message } };
}

/** Returns the columns of the decision table. */
export function deriveDecisionTableInputs(evidence: FailureEvidence) {
  const { subject, trials } = evidence;
  const tries = trials.filter(isSubjectAttempt);
  const failure = tries.at(-1)?.failure;
  const control = trials.slice(trials.findLastIndex(isSubjectAttempt) + 1).at(-1);
  const countedTries = tries.filter((trial) => subject !== "replay" || !isTransientFailure(trial.failure));
  return {
    ...evidence,
    ...deriveRetryDecisionInputs(evidence),
    /** The kind of the latest failed try. */
    fault: failure?.kind,
    /** The latest control since that try. The next three facts are about it. */
    control: control?.experiment ?? ("none" as const),
    result: control?.result,
    controlFault: control?.failure?.kind,
    isFromEarlierRun: control?.isFromEarlierRun,
    hasTriesLeft: countedTries.length < MAX_TRIES,
    /** A control that exercises real work has passed. */
    isIsolated: hasAnyControlPassed(trials, "replay", "health-check", "other-episode"),
    hasPartnerPassed: hasAnyControlPassed(trials, "partner", "partner-retry"),
    /**
     * The model server itself, not a proxy or firewall, rejected the content of the request. OpenRouter returns 404 for
     * a request that none of a model's providers supports, such as one with tools.
     */
    isContentRejected:
      failure && !failure.isHtml && (failure.kind === "not-found" || /flagged|moderation/i.test(failure.reason)),
  };
}

/** Considers only the current streak of transient failures: any other response restores the retry budget. */
function deriveRetryDecisionInputs({ subject, trials, retry }: FailureEvidence) {
  const streak = trials.slice(
    trials.findLastIndex((trial) => isSubjectAttempt(trial) && !isTransientFailure(trial.failure)) + 1,
  );
  const tries = streak.filter(isSubjectAttempt);
  const lastTry = tries.at(-1);
  if (!retry || !lastTry?.failure) return null;
  const { failure, endedAt = 0 } = lastTry;
  const delayMs = computeBackoffMs(failure, tries.length, retry);
  // A rate limit that lets other calls through is a queue, not an outage.
  const failingSince = Math.max(tries[0]?.endedAt ?? 0, failure.kind === "rate-limit" ? retry.lastReplyAt : 0);
  const timeoutCount = tries.filter((trial) => trial.failure?.kind === "timeout").length;
  const mayHaveSpentLargeReservation = (trial: Trial) =>
    retry.hasLargeReservation && trial.experiment === "subject" && mayFailedCallBeBilled(trial.failure);
  return {
    isRetryBudgetSpent:
      delayMs > MAX_RETRY_AFTER_MS ||
      timeoutCount >= (subject === "request" ? 2 : 1) ||
      tries.filter(mayHaveSpentLargeReservation).length >= MAX_LOST_RESERVATIONS ||
      // The server answers another request, so waiting will not help.
      hasAnyControlPassed(streak, "probe") ||
      (tries.length >= MIN_TRANSIENT_TRIES && endedAt + delayMs - failingSince > retry.timeoutMs),
    isProbeDue: tries.length === TRIES_BEFORE_PROBE && failure.retryAfterMs === undefined,
    /** Another try during an outage would charge one more full reservation to the cap. */
    isCapAtRisk: lastTry.experiment === "ping" || mayHaveSpentLargeReservation(lastTry),
    /** The backoff precedes only the first experiment after a try. */
    delayMs: lastTry === trials.at(-1) ? delayMs : 0,
  };
}

function computeBackoffMs({ retryAfterMs }: Failure, tryCount: number, { timeoutMs, jitter }: RetryContext): number {
  if (retryAfterMs !== undefined) return Math.max(retryAfterMs, MIN_RETRY_AFTER_MS);
  return Math.min(MAX_BACKOFF_MS, timeoutMs / 4, 125 * 2 ** tryCount) * (0.5 + jitter / 2);
}

/** A `ping` is sent in place of the subject, so its transient failure counts as a failed try. */
function isSubjectAttempt({ experiment, failure }: Trial): boolean {
  return experiment === "subject" || (experiment === "ping" && isTransientFailure(failure));
}

function hasAnyControlPassed(trials: readonly Trial[], ...controls: Trial["experiment"][]): boolean {
  return trials.some(({ experiment, result }) => result === "passed" && controls.includes(experiment));
}
