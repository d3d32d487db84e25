import { TRANSIENT_FAULTS } from "./failure.ts";
import { type Control, deriveDecisionTableInputs, type FailureEvidence } from "./failure-evidence.ts";

/**
 * - `score`: the sender is at fault. A request is rejected, an episode scores 0, a proposal attempt fails.
 * - `exclude`: the task is at fault, and is excluded for every harness.
 * - `void`: the cause is not the sender, or is unknown. The enclosing subject decides.
 * - `pause`: the infrastructure is down, or the evidence is insufficient until a resume.
 */
export type Attribution = "score" | "exclude" | "void" | "pause";

export interface FailureAction {
  /** A control to run, another try of the subject, or the final attribution. */
  kind: Control | "retry" | Attribution;
  /** How long to wait before the control or the retry. */
  delayMs: number;
}

type FailureFacts = ReturnType<typeof deriveDecisionTableInputs>;

/** An omitted fact matches any value, and an array matches any of its elements. */
type Pattern = { [Name in keyof FailureFacts]?: FailureFacts[Name] | readonly FailureFacts[Name][] };

const REQUESTS = ["request", "reported-request"] as const;
const CONTROL_CALLS = ["replay", "health-check"] as const;
const TRANSIENT_CALL: Pattern = { subject: ["request", ...CONTROL_CALLS], fault: TRANSIENT_FAULTS };
const BLOCKED_REQUEST: Pattern = { subject: "request", fault: ["forbidden", "not-found"] };

/** The first matching rule applies. If none matches, the action is `pause`. */
const RULES: [Pattern, FailureAction["kind"]][] = [
  // 1. The fault identifies its cause, so no control is needed.
  [{ subject: REQUESTS, fault: ["context-overflow", "prompt-truncated"] }, "score"],
  [{ subject: REQUESTS, fault: "bad-request", hasSuccessfulRequest: [false, undefined] }, "score"],
  [{ subject: REQUESTS, fault: "unauthorized" }, "pause"],
  [{ subject: "episode", fault: "task", hasTriesLeft: true }, "retry"],
  [{ subject: ["episode", "pair"], fault: "task" }, "exclude"],

  // 2. A call that failed transiently is retried within its budget.
  [{ ...TRANSIENT_CALL, control: "none", isRetryBudgetSpent: true }, "void"],
  [{ ...TRANSIENT_CALL, control: "none", fault: "server", isProbeDue: true }, "probe"],
  [{ ...TRANSIENT_CALL, control: ["none", "probe"], isCapAtRisk: true }, "ping"],
  [TRANSIENT_CALL, "retry"],
  [{ subject: "replay", fault: "bad-request", hasTriesLeft: true }, "retry"],
  [{ subject: ["reported-request", ...CONTROL_CALLS] }, "void"],

  // 3. The subject failed again after a control had passed, so the failure is specific to it.
  [{ ...BLOCKED_REQUEST, control: "none", isIsolated: true, isContentRejected: true }, "score"],
  [{ ...BLOCKED_REQUEST, control: "none", isIsolated: true }, "void"],
  // Dropping an episode that only one harness cannot finish would reward that harness.
  [{ subject: "pair", control: "none", hasPartnerPassed: true }, "score"],
  [{ subject: "pair", control: "none", isIsolated: true, hasPartner: true }, "exclude"],
  [{ subject: "pair", control: "none", isIsolated: true }, "void"],

  // 4. No control has run since the failure: choose one. A server may reject real requests and accept a minimal one.
  [{ subject: "request", control: "none" }, "replay"],
  [{ subject: "episode", control: "none", fault: "sandbox" }, "empty-episode"],
  [{ subject: ["episode", "proposal"], control: "none", fault: ["provider", "server", "task"] }, "health-check"],
  // A harness can cause a `server` or `sandbox` fault. Any other is held against it only after a pause.
  [{ subject: "pair", control: "none", hasPartner: true, fault: ["server", "sandbox"] }, "partner"],
  [{ subject: "pair", control: "none", hasPartner: true, hasPaused: true }, "partner"],
  [{ subject: "pair", control: "none", hasPartner: true, hasHarnessPaused: true }, "partner"],

  // 5. The control was unavailable or inconclusive: choose the next one.
  // A proposer's first request is long, and its tools may cause a 400 in every attempt.
  [{ subject: "request", result: "skipped", fault: "bad-request" }, "minimal-check"],
  [{ subject: "request", result: "skipped" }, "health-check"],
  [{ subject: "pair", control: ["none", "partner"], result: [undefined, "failed"], hasPaused: true }, "other-episode"],
  // The other episode may have passed because an outage had just ended, so both sides get another try.
  [{ control: "other-episode", result: "passed", hasPartner: true }, "partner-retry"],
  [{ control: "partner-retry" }, "retry"],

  // 6. The control passed, so the infrastructure works: confirm the failure with a retry, unless it needs none.
  [{ subject: "request", result: "passed", fault: "bad-request" }, "score"],
  [{ subject: "episode", result: "passed", hasTriesLeft: false }, "void"],
  // A resume is a proposal's retry. It repeats the request, so a failure that recurs would pause forever.
  [{ subject: "proposal", result: "passed", hasPaused: true }, "score"],
  [{ subject: ["request", "episode", "pair"], result: "passed" }, "retry"],

  // 7. The control failed too, which is an outage, unless the control's own failure is inconclusive.
  [{ subject: "request", controlFault: TRANSIENT_FAULTS }, "void"],
  [{ subject: "request", controlFault: "unauthorized" }, "pause"],
  // A request of an earlier run may be the only one that is now rejected. A void lets other episodes show that.
  [{ subject: "request", isFromEarlierRun: true }, "void"],
];

/** Returns the next experiment that `evidence` calls for, or the attribution of the failure. Pure. */
export function decideFailureAction(evidence: FailureEvidence): FailureAction {
  const facts = deriveDecisionTableInputs(evidence);
  const rule = RULES.find(([pattern]) =>
    Object.entries(pattern).every(([name, expected]) => [expected].flat().includes(facts[name as keyof Pattern])),
  );
  return { kind: rule?.[1] ?? "pause", delayMs: facts.delayMs ?? 0 };
}
