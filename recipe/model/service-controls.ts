import type { Control, FailureEvidence, Trial } from "./failure-evidence.ts";
import { decideFailureAction } from "./failure-policy.ts";

/**
 * Runs the `health-check` or `empty-episode` control if `decideFailureAction` asks for one, and appends its result to
 * `evidence.trials`. `runServiceControl` throws if the control fails. Returns the next action and what was thrown.
 */
export async function runInfrastructureHealthChecks(
  evidence: FailureEvidence & { trials: Trial[] },
  runServiceControl: (control: Control) => Promise<unknown>,
) {
  let controlError: unknown;
  for (;;) {
    const { kind } = decideFailureAction(evidence);
    if (kind !== "health-check" && kind !== "empty-episode") return { kind, controlError };
    try {
      await runServiceControl(kind);
      evidence.trials.push({ experiment: kind, result: "passed" });
    } catch (error) {
      controlError = error;
      evidence.trials.push({ experiment: kind, result: "failed" });
    }
  }
}
