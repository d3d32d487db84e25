import { BudgetExceededError } from "../util/errors.ts";
import type { StepResults } from "./pairs.ts";
import type { EpisodeRequest, SearchPorts } from "./ports.ts";
import type { EpisodeSpec } from "./step.ts";

/**
 * Runs `requests` concurrently and appends to `results` in request order, so that nothing depends on the
 * completion order. If an episode throws, this waits for the others to settle before it rethrows.
 */
export async function runEpisodeBatch(
  runEpisode: SearchPorts["runEpisode"],
  requests: readonly EpisodeRequest[],
  results: StepResults,
): Promise<void> {
  const outcomes = await Promise.allSettled(requests.map(async (request) => runEpisode(request)));
  const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  // A `BudgetExceededError` ends a run normally, so it must not mask a pause or a failure.
  if (errors.length > 0) throw errors.find((error) => !(error instanceof BudgetExceededError)) ?? errors[0];
  requests.forEach(({ phase, harnessId, task, repeat }, index) => {
    const outcome = outcomes[index];
    if (outcome?.status === "fulfilled" && outcome.value) {
      const { reward, tokens, usd, crashed } = outcome.value;
      const sample = { phase, harnessId, task, repeat, reward, tokens, usd };
      results.samples.push(crashed ? { ...sample, crashed } : sample);
    } else if (!results.setAside.includes(task)) {
      results.setAside.push(task);
    }
  });
}

/** Harnesses `a` and `b` are each other's `partnerId`. */
export function createEpisodeRequests(
  specs: readonly EpisodeSpec[],
  { step, a, b }: { step: number; a: string; b: string | null },
): EpisodeRequest[] {
  return specs.map(({ phase, harnessId, task, repeat }) => {
    return { phase, harnessId, task, repeat, step, partnerId: harnessId === a ? b : a };
  });
}
