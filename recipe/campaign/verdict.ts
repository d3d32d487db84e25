import { runPairedComparison } from "../search/paired-comparison.ts";
import type { VerdictRow } from "../store/rows.ts";
import type { TaskInfo } from "../task/task.ts";
import { BudgetExceededError } from "../util/errors.ts";
import { planVerdictEpisodes } from "./budget-allocation.ts";
import type { CampaignPlan } from "./plan.ts";
import type { Session } from "./session.ts";

/**
 * Compares the served harness with the seed, unless a verdict with as many repeats exists. More repeats
 * start a new round, because extending a round until it says "better" would bias the result.
 */
export async function runVerdictEpisodes(plan: CampaignPlan, session: Session): Promise<void> {
  const { store, scheduler } = session;
  const { seedId } = plan.header;
  const { verdictRepeats: requestedRepeats } = plan.settings;
  const servedId = store.getServedHarnessId();
  const { round, tasks, familiarTasks, repeats, on, uses, episodeCount } = planVerdictEpisodes(plan, store);
  const lastRow = store.listVerdicts().at(-1);
  const hasVerdict = lastRow?.servedId === servedId && lastRow.repeats >= (requestedRepeats ?? 0);
  if (servedId === seedId || repeats === 0 || hasVerdict) return;

  const compareServedHarnessWithSeed = (tasks: readonly TaskInfo[], repeats: number) => {
    for (const task of tasks) session.tasks.set(task.name, task);
    const runEpisode = scheduler.runEpisode.bind(scheduler);
    return runPairedComparison({ runEpisode, a: seedId, b: servedId, tasks, repeats, round });
  };
  /** At a cap, uses the complete repeats, unless --verdict-repeats requires more. */
  const compareWithSeedWithinCaps = async (repeats: number): Promise<Pick<VerdictRow, "verdict" | "repeats">> => {
    try {
      return { verdict: await compareServedHarnessWithSeed(tasks, repeats), repeats };
    } catch (error) {
      if (error instanceof BudgetExceededError && repeats > (requestedRepeats ?? 1))
        return compareWithSeedWithinCaps(repeats - 1);
      throw error;
    }
  };
  session.emitEvent({ type: "judging", servedId, seedId, episodes: episodeCount });
  session.ledger.reservedFraction = 0;
  scheduler.clearBudgetExceededError();
  const result = await compareWithSeedWithinCaps(repeats);
  // The familiar tasks are only reported, so a cap that interrupts them does not affect the verdict.
  const familiar = await compareServedHarnessWithSeed(familiarTasks, 1).catch((error) => {
    if (error instanceof BudgetExceededError) return null;
    throw error;
  });
  const row = { round, servedId, on, uses, ...result, familiar };
  store.recordVerdict(row);
  session.emitEvent({ type: "verdict", verdict: row });
}
