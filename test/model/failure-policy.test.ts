import { describe, expect, it } from "vitest";
import type { FailureEvidence, Trial } from "../../recipe/model/failure-evidence.ts";
import { decideFailureAction } from "../../recipe/model/failure-policy.ts";

const RETRY = { timeoutMs: 30_000, lastReplyAt: 0, jitter: 0, hasLargeReservation: false };
const CAPPED = { retry: { ...RETRY, hasLargeReservation: true } };
const PAIRED = { hasPartner: true };
const PAUSED = { hasPaused: true };

/** `FAULT` is a failure of the subject. A control is `NAME:passed`, `NAME:skipped`, `NAME:failed` or `NAME:FAULT`. */
function parseTrial(text: string): Trial {
  const [experiment, outcome] = text.includes(":") ? text.split(":") : ["subject", text];
  if (["passed", "skipped", "failed"].includes(outcome)) return { experiment, result: outcome };
  return { experiment, result: "failed", failure: { kind: outcome, reason: "" }, endedAt: 0 };
}

/** `lastTrial` and `lastFailure` override fields of the last trial. */
function decideAfter(subject: FailureEvidence["subject"], log: string, { lastTrial, lastFailure, ...context } = {}) {
  const trials = log.split(" ").map(parseTrial);
  Object.assign(trials.at(-1), lastTrial);
  if (lastFailure) Object.assign(trials.at(-1).failure, lastFailure);
  const isCall = ["request", "replay", "health-check"].includes(subject);
  return decideFailureAction({
    subject,
    trials,
    ...(isCall && { retry: RETRY, hasSuccessfulRequest: true }),
    ...context,
  });
}

/** By subject: the trials so far, the expected action, and any further evidence. */
const CASES = {
  request: [
    ["context-overflow", "score"],
    ["prompt-truncated", "score"],
    ["unauthorized", "pause"],

    ["rate-limit", "retry"],
    ["rate-limit", "void", { lastFailure: { retryAfterMs: 300_001 } }],
    ["unreachable unreachable", "retry", { lastTrial: { endedAt: 60_000 } }],
    ["unreachable unreachable unreachable", "void", { lastTrial: { endedAt: 60_000 } }],
    ["lost lost rate-limit", "retry", { lastTrial: { endedAt: 60_000 }, retry: { ...RETRY, lastReplyAt: 59_000 } }],
    ["timeout", "retry"],
    ["timeout timeout", "void"],
    ["timeout forbidden replay:passed timeout", "retry"],

    ["server server server", "retry"],
    ["server server server server", "probe"],
    ["server server server server", "retry", { lastFailure: { retryAfterMs: 1000 } }],
    ["server server server server probe:passed", "retry"],
    ["server server server server probe:passed server", "void"],
    ["server server server server probe:server server", "retry"],

    ["lost", "retry"],
    ["lost", "ping", CAPPED],
    ["server", "retry", CAPPED],
    ["lost ping:server", "ping", CAPPED],
    ["lost ping:passed", "retry", CAPPED],
    ["lost ping:unauthorized", "retry", CAPPED],
    ["lost ping:server ping:server ping:server", "probe", CAPPED],
    ["lost ping:server ping:server ping:server probe:server", "ping", CAPPED],
    ["lost ping:passed lost ping:passed lost", "void", CAPPED],

    ["bad-request", "score", { hasSuccessfulRequest: false }],
    ["bad-request", "replay"],
    ["bad-request replay:passed", "score"],
    ["bad-request replay:skipped", "minimal-check"],
    ["bad-request replay:skipped minimal-check:passed", "score"],
    ["bad-request replay:skipped minimal-check:bad-request", "pause"],
    ["bad-request replay:bad-request", "pause"],
    ["bad-request replay:rate-limit", "void"],
    ["bad-request replay:bad-request", "void", { lastTrial: { isFromEarlierRun: true } }],
    ["bad-request replay:unauthorized", "pause", { lastTrial: { isFromEarlierRun: true } }],

    ["forbidden", "replay"],
    ["forbidden replay:forbidden", "pause"],
    ["forbidden replay:skipped", "health-check"],
    ["forbidden replay:passed", "retry"],
    ["forbidden replay:passed forbidden", "void"],
    ["forbidden replay:passed forbidden", "score", { lastFailure: { reason: "flagged by moderation" } }],
    ["forbidden replay:passed bad-request", "replay"],
    ["lost ping:passed forbidden", "replay", CAPPED],
    ["not-found replay:skipped health-check:passed not-found", "score"],
    ["not-found replay:passed not-found", "void", { lastFailure: { isHtml: true } }],
  ],
  "reported-request": [
    ["bad-request", "score"],
    ["unauthorized", "pause"],
    ["forbidden", "void"],
    ["server", "void"],
  ],
  replay: [
    ["server", "retry"],
    ["timeout", "void"],
    ["forbidden", "void"],
    ["bad-request server bad-request", "retry"],
    ["bad-request bad-request bad-request", "void"],
  ],
  "health-check": [
    ["server", "retry"],
    ["timeout", "void"],
    ["bad-request", "void"],
  ],
  episode: [
    ["task task", "retry"],
    ["task task task", "exclude"],
    ["sandbox", "empty-episode"],
    ["sandbox empty-episode:passed", "retry"],
    ["sandbox empty-episode:failed", "pause"],
    ["provider", "health-check"],
    ["server health-check:failed", "pause"],
    ["server health-check:passed server health-check:passed", "retry"],
    ["task task server", "health-check"],
    ["task task server health-check:passed", "void"],
  ],
  pair: [
    ["task", "exclude", PAIRED],
    ["server", "pause"],
    ["server", "partner", PAIRED],
    ["sandbox", "partner", PAIRED],
    ["provider", "pause", PAIRED],
    ["provider", "partner", { ...PAIRED, ...PAUSED }],
    ["provider", "partner", { ...PAIRED, hasHarnessPaused: true }],
    ["server partner:passed", "retry", PAIRED],
    ["server partner:passed server", "score", PAIRED],
    ["server partner:passed task", "exclude", PAIRED],
    ["server partner:failed", "pause", { ...PAIRED, hasHarnessPaused: true }],
    ["server partner:failed", "other-episode", { ...PAIRED, ...PAUSED }],
    ["server partner:failed other-episode:failed", "pause", { ...PAIRED, ...PAUSED }],
    ["server partner:failed other-episode:passed", "partner-retry", { ...PAIRED, ...PAUSED }],
    ["server partner:failed other-episode:passed partner-retry:failed", "retry", { ...PAIRED, ...PAUSED }],
    ["server partner:failed other-episode:passed partner-retry:failed server", "exclude", { ...PAIRED, ...PAUSED }],
    ["server partner:failed other-episode:passed partner-retry:passed server", "score", { ...PAIRED, ...PAUSED }],
    ["server", "other-episode", PAUSED],
    ["server other-episode:passed", "retry", PAUSED],
    ["server other-episode:passed server", "void", PAUSED],
  ],
  proposal: [
    ["sandbox", "pause", PAUSED],
    ["server", "health-check"],
    ["server health-check:failed", "pause", PAUSED],
    ["server health-check:passed", "pause"],
    ["server health-check:passed", "score", PAUSED],
  ],
};

describe.each(Object.entries(CASES))("a failed %s", (subject, cases) => {
  it.each(cases.map(([log, expected, context = {}]) => [log, expected, context]))(
    "after [%s] gets the action %s, given %j",
    (log, expected, context) => expect(decideAfter(subject, log, context).kind).toBe(expected),
  );
});

it.each([
  ["lost", {}, 125],
  ["lost lost lost", { retry: { ...RETRY, jitter: 1 } }, 1000],
  ["lost lost lost", { retry: { ...RETRY, timeoutMs: 800 } }, 100],
  ["rate-limit", { lastFailure: { retryAfterMs: 2000 } }, 2000],
  ["rate-limit", { lastFailure: { retryAfterMs: 0 } }, 100],
  ["lost ping:passed", CAPPED, 0],
  ["forbidden", {}, 0],
])("after [%s], given %j, waits %i ms", (log, context, expectedMs) => {
  expect(decideAfter("request", log, context).delayMs).toBe(expectedMs);
});
