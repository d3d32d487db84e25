import { decideGateOutcome, type GateDecision } from "./objective.ts";
import { createPairedEpisodeSpecs, type EpisodeBatchGenerator, type StepResults, toScorePairs } from "./pairs.ts";
import type { SearchState } from "./search-state.ts";
import { getGateEpisodeCount, type LoopSettings } from "./settings.ts";
import type { Decision, EpisodeSpec } from "./step.ts";

/** Repeats added to a gate, one at a time, while a cheaper candidate trails within noise. */
const MAX_EXTRA_REPEATS = 12;

export interface GateOptions {
  /** All search tasks, in the order to run them. Defaults to the suite's order. */
  tasks?: readonly string[];
  /** By task. Replaces the incumbent's rewards in this gate. */
  rewardsToBeat?: ReadonlyMap<string, number>;
  /** Must keep the two episodes of a pair adjacent. Defaults to one batch. */
  splitIntoBatches?(specs: EpisodeSpec[]): EpisodeSpec[][];
  /** Called before each of those batches. Null continues the gate. */
  checkEarlyStopping?(results: StepResults): GateDecision | null;
}

/** Returns the episode count of a gate with every extra repeat. */
export function getMaxGateEpisodeCount(settings: LoopSettings): number {
  const extraRepeats = settings.objective === "reward-then-cost" ? MAX_EXTRA_REPEATS : 0;
  return getGateEpisodeCount({ ...settings, repeats: settings.repeats + extraRepeats });
}

/** Pairs the candidate with the incumbent on every task. Extra repeats keep the total within `episodeLimit`. */
export function* runPairedGate(
  { settings, servedId }: SearchState,
  candidateId: string,
  episodeLimit: number,
  options: GateOptions = {},
): EpisodeBatchGenerator<Decision> {
  const { tasks = settings.tasks.map(({ name }) => name) } = options;
  const createSpecsForRepeat = (repeat: number) =>
    createPairedEpisodeSpecs({ phase: "gate", a: servedId, b: candidateId, tasks, repeat });
  const specs = Array.from({ length: settings.repeats }, (_, repeat) => createSpecsForRepeat(repeat)).flat();

  let results: StepResults = { samples: [], setAside: [] };
  for (const batch of options.splitIntoBatches?.(specs) ?? [specs]) {
    const earlyDecision = options.checkEarlyStopping?.(results);
    if (earlyDecision) return { candidateId, ...earlyDecision };
    results = yield batch;
  }
  const maxEpisodes = Math.min(episodeLimit, getMaxGateEpisodeCount(settings));
  for (let repeat = settings.repeats; ; repeat++) {
    const pairs = toScorePairs(results, servedId);
    const { needsMoreRepeats, ...decision } = decideGateOutcome(pairs, settings.objective, options.rewardsToBeat);
    if (!needsMoreRepeats || 2 * tasks.length * (repeat + 1) > maxEpisodes) return { candidateId, ...decision };
    results = yield createSpecsForRepeat(repeat);
  }
}
