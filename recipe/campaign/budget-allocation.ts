import { ROUNDING_TOLERANCE } from "../search/pairs.ts";
import type { LoopSettings } from "../search/settings.ts";
import type { Score, Step } from "../search/step.ts";
import { getDefaultVerdictRepeats } from "../search/verdict.ts";
import type { CampaignReader } from "../store/reader.ts";
import type { VerdictRow } from "../store/rows.ts";
import type { TaskInfo } from "../task/task.ts";
import { computeSum } from "../util/statistics.ts";
import type { CampaignPlan } from "./plan.ts";
import type { Settings } from "./settings.ts";

/** The scripted agent is deterministic, so more repeats would add no information. */
const DEMO_VERDICT_REPEATS = 1;
/** One repeat, plus a margin for variation in its cost. */
const RESERVED_REPEATS = 1.5;

interface VerdictPlan extends Pick<VerdictRow, "round" | "repeats" | "on" | "uses"> {
  tasks: readonly TaskInfo[];
  familiarTasks: readonly TaskInfo[];
  /** The fraction of each cap that the search may not spend. */
  reservedFraction: number;
  episodeCount: number;
}

/** Plans the next verdict. `reader` is null for a campaign that has not started. */
export function planVerdictEpisodes({ settings, suite }: CampaignPlan, reader: CampaignReader | null): VerdictPlan {
  const round = reader?.listVerdicts().length ?? 0;
  const heldOut = suite.getHeldOutTasks(round);
  const tasks = heldOut.length > 0 ? heldOut : suite.search;
  const familiarTasks = suite.getFamiliarTasks(round);
  const fractionPerRepeat = (2 * tasks.length) / countAffordableEpisodes(settings, reader?.getFirstSearchStep());
  // By default the verdict uses at most a third of the caps.
  const affordableRepeats = Math.floor(1 / (3 * fractionPerRepeat) + ROUNDING_TOLERANCE);
  const defaultRepeats = settings.demo ? DEMO_VERDICT_REPEATS : getDefaultVerdictRepeats(tasks);
  const repeats = settings.verdictRepeats ?? Math.max(1, Math.min(affordableRepeats, defaultRepeats));
  return {
    round,
    tasks,
    familiarTasks,
    repeats,
    on: heldOut.length > 0 ? "held-out" : "search",
    reservedFraction: settings.verdictRepeats === undefined && repeats > 1 ? RESERVED_REPEATS * fractionPerRepeat : 0,
    uses: suite.generated && heldOut.length > 0 ? 1 : round + 1,
    episodeCount: repeats === 0 ? 0 : 2 * (tasks.length * repeats + familiarTasks.length),
  };
}

/** The search's caps are the campaign's, minus the cost of all verdict episodes so far. */
export function buildSearchLoopSettings(plan: CampaignPlan, reader: CampaignReader | null): LoopSettings {
  const { settings, defaults, header } = plan;
  const { maxEpisodes, maxTokens, maxUsd, strategy } = settings;
  const verdictEpisodes = reader?.listEpisodes("verdict") ?? [];
  const getRemainingCap = (cap: number | undefined, spent: number) => (cap === undefined ? null : cap - spent);
  const isCapped = (maxEpisodes ?? maxTokens ?? maxUsd) !== undefined;
  return {
    seedId: header.seedId,
    tasks: header.tasks,
    strategy,
    objective: header.objective,
    repeats: settings.repeats,
    iterations: settings.iterations ?? (isCapped ? null : defaults.iterations),
    caps: {
      episodes: getRemainingCap(maxEpisodes, verdictEpisodes.length),
      tokens: getRemainingCap(maxTokens, sumEpisodeCosts(verdictEpisodes, "tokens")),
      usd: getRemainingCap(maxUsd, sumEpisodeCosts(verdictEpisodes, "usd")),
    },
    verdictEpisodes: planVerdictEpisodes(plan, reader).episodeCount,
    lookahead: settings.lookahead ?? defaults.lookahead,
  };
}

/** Prices episodes from the first step only, so that the result does not change as the campaign runs. */
function countAffordableEpisodes({ maxEpisodes, maxTokens, maxUsd }: Settings, firstStep: Step | undefined) {
  const samples = firstStep?.samples ?? [];
  const estimateEpisodesWithinCap = (cap: number | undefined, spent: number) =>
    cap !== undefined && spent > 0 ? (cap * samples.length) / spent : Number.POSITIVE_INFINITY;
  return Math.min(
    maxEpisodes ?? Number.POSITIVE_INFINITY,
    estimateEpisodesWithinCap(maxTokens, sumEpisodeCosts(samples, "tokens")),
    estimateEpisodesWithinCap(maxUsd, sumEpisodeCosts(samples, "usd")),
  );
}

function sumEpisodeCosts(episodes: readonly Score[], unit: "tokens" | "usd"): number {
  return computeSum(episodes.map((episode) => episode[unit] ?? 0));
}
