import type { SearchState } from "../search-state.ts";
import type { LoopSettings } from "../settings.ts";
import type { Step } from "../step.ts";
import type { SearchStrategy } from "../strategy.ts";
import { fullStrategy } from "./full.ts";
import { raceStrategy } from "./race/strategy.ts";
import { reefStrategy } from "./reef.ts";

/** The keys are the values of `--strategy`, and are stored in campaigns. */
const STRATEGIES_BY_NAME = { race: raceStrategy, full: fullStrategy, reef: reefStrategy };

export type StrategyName = keyof typeof STRATEGIES_BY_NAME;
export const STRATEGIES = Object.keys(STRATEGIES_BY_NAME) as [StrategyName, ...StrategyName[]];

export function getSearchStrategy(name: StrategyName): SearchStrategy {
  return STRATEGIES_BY_NAME[name];
}

/** Returns the state of `settings.strategy` after `history`. */
export function restoreSearchState(settings: LoopSettings, history: readonly Step[]): SearchState {
  const strategy = getSearchStrategy(settings.strategy);
  const state = strategy.createState(strategy.supportsLookahead ? settings : { ...settings, lookahead: 0 });
  for (const step of history) state.applyCommittedStep(step);
  return state;
}
