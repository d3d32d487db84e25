import type { LoopSettings } from "./settings.ts";
import type { Step } from "./step.ts";
import { getSearchStrategy, restoreSearchState } from "./strategies/registry.ts";

/** Upper bounds on what a run uses. Null where only a token or dollar cap bounds it. */
export interface RunSize {
  gateEpisodes: number | null;
  screenEpisodes: number | null;
  rollouts: number | null;
  /** The sum of the three above, or less if a cap limits it. */
  episodes: number | null;
  proposerCalls: number | null;
  /** The candidates that the iterations and caps allow. An estimate under `race` with a cap. */
  candidates: number | null;
}

/** Bounds what remains after `history`, whose costs also convert token and dollar caps to episodes. */
export function estimateRunSize(settings: LoopSettings, history: readonly Step[] = []): RunSize {
  const state = restoreSearchState(settings, history);
  const size = getSearchStrategy(settings.strategy).estimateRunSize(state);
  const episodeCount = size.gateEpisodes + size.screenEpisodes + size.rollouts;
  return {
    gateEpisodes: toFiniteOrNull(size.gateEpisodes),
    screenEpisodes: toFiniteOrNull(size.screenEpisodes),
    rollouts: toFiniteOrNull(size.rollouts),
    episodes: toFiniteOrNull(Math.min(Math.max(0, state.countRemainingEpisodes()), episodeCount)),
    proposerCalls: toFiniteOrNull(size.proposerCalls),
    candidates: toFiniteOrNull(size.candidates),
  };
}

function toFiniteOrNull(count: number): number | null {
  return Number.isFinite(count) ? count : null;
}
