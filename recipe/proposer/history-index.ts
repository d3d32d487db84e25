import { mean } from "simple-statistics";
import { getSamplesOfIncludedTasks } from "../search/pairs.ts";
import { buildPopulationFromHistory, type PopulationMember } from "../search/population.ts";
import type { Sample } from "../search/step.ts";
import type { Evidence } from "./proposer.ts";

/** A sample, with the index of the step that ran it. */
export type StepSample = Sample & { step: number };

/** A member of the population, with its episodes. */
export type CandidateHistory = PopulationMember & { samples: StepSample[] };

export interface HistoryIndex {
  servedId: string;
  /** The seed, then the candidates in order. */
  candidates: Map<string, CandidateHistory>;
  samples: StepSample[];
}

export function getLatestServedHarnessId({ seedId, history }: Evidence): string {
  return history.at(-1)?.servedId ?? seedId;
}

/** Returns whether `id` is the seed or a candidate in `history`. */
export function isKnownHarness({ seedId, history }: Evidence, id: string): boolean {
  return id === seedId || history.some(({ proposal }) => proposal?.kind === "candidate" && proposal.id === id);
}

/** Omits verdict episodes and tasks outside the search, in case a caller's `history` has any. */
export function buildHistoryIndex(evidence: Evidence): HistoryIndex {
  const { seedId, history, tasks } = evidence;
  const searchTaskNames = new Set(tasks.map((task) => task.name));
  const steps = history.map((step) => ({
    ...step,
    samples: getSamplesOfIncludedTasks(step).filter(
      ({ phase, task }) => phase !== "verdict" && searchTaskNames.has(task),
    ),
  }));
  const samples = steps.flatMap((step) => step.samples.map((sample) => ({ ...sample, step: step.index })));
  const candidates = new Map<string, CandidateHistory>(
    buildPopulationFromHistory(steps, seedId).map((member) => [member.id, { ...member, samples: [] }]),
  );
  for (const sample of samples) candidates.get(sample.harnessId)?.samples.push(sample);
  return { servedId: getLatestServedHarnessId(evidence), candidates, samples };
}

/** Covers only the tasks that both `candidate` and its parent ran, since other means are not comparable. */
export function compareTaskScoresWithParent(candidate: CandidateHistory, { candidates }: HistoryIndex) {
  const parent = candidates.get(candidate.parentId ?? "");
  return Object.entries(candidate.tasks).flatMap(([task, after]) => {
    const before = parent?.tasks[task];
    return before ? [{ task, before, after, gain: after.reward - before.reward }] : [];
  });
}

export function computeMeanBy<T>(items: readonly T[], getValue: (item: T) => number): number | null {
  return items.length > 0 ? mean(items.map(getValue)) : null;
}

/** Selects the parent, the incumbent, then alternately the latest and the best. Keeps the population's order. */
export function selectCandidatesForPrompt(
  { candidates }: HistoryIndex,
  parentId: string,
  count: number,
): CandidateHistory[] {
  const population = [...candidates.values()];
  const getMeanReward = (candidate: CandidateHistory) =>
    computeMeanBy(Object.values(candidate.tasks), ({ reward }) => reward) ?? 0;
  const byReward = population.toSorted((a, b) => getMeanReward(b) - getMeanReward(a));
  const ranked = new Set([
    ...population.filter(({ id, served }) => id === parentId || served),
    ...population.toReversed().flatMap((latest, index) => [latest, byReward[index]]),
  ]);
  const selected = new Set([...ranked].slice(0, Math.max(2, count)));
  return population.filter((candidate) => selected.has(candidate));
}
