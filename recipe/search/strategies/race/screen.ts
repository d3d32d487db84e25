import { classifyCostDifference, describeRewardLead } from "../../objective.ts";
import {
  type EpisodeBatchGenerator,
  getSamplesOfIncludedTasks,
  ROUNDING_TOLERANCE,
  type StepResults,
} from "../../pairs.ts";
import { getGateEpisodeCount, type LoopSettings } from "../../settings.ts";
import type { Candidate, Decision, EpisodeSpec } from "../../step.ts";
import { computeScreenStatistics, type ScreenStatistics } from "./screen-statistics.ts";
import type { RaceState } from "./state.ts";

/** A suite of at most this many tasks is screened whole when the iterations are fixed. */
const SMALL_SUITE = 12;
/** The usual length of a screen under a budget, at least. */
const BUDGET_SCREEN = 24;
/** A screen is not worth starting with room for fewer episodes. */
export const MIN_SCREEN_EPISODES = 8;
/** A candidate takes the lead when its upside is this many times its downside. */
const ODDS = 3;
/** An expected gain, in log-odds, that is worth serving at once. */
const PLAIN = 1.2;
/** A lead in reward, seen on so many tasks, that is too good to risk to a later lucky screen. */
const FAR_AHEAD = { lead: 0.3, tasks: 8 };
/** An expected loss, in log-odds, that no saving makes up for. */
const HARMED = 1;
/** Standard errors of a lead in graded rewards that end a screen early, either way. */
const CLEAR = 2.5;
/** How many of the leader's failures a candidate may try before sure losses count against it. */
const FAIR_CHANCES = 6;

/** Sample size, batch size and rejection threshold of a screen. */
interface ScreenParameters {
  /** Episodes: of a usual screen at most, and of a batch at least. */
  length: number;
  width: number;
  /** A candidate is dropped when its upside falls below this. */
  floor: number;
}

interface Progress extends Pick<ScreenParameters, "floor"> {
  settings: LoopSettings;
  /** The usual length is reached. */
  long: boolean;
  /** No episode can follow. */
  last: boolean;
  /** The leader awaits its gate, and would never have it if overtaken. */
  replacesLeader: boolean;
}

type Outcome = { kind: "promising" | "drop"; why: string };

const OVER_BUDGET: Outcome = { kind: "drop", why: "the caps leave no room to gate it" };

/**
 * Runs a candidate alone, a smoke episode first and then the most informative tasks, until it is
 * fit to lead or a real gain is unlikely. It leaves room for a gate.
 */
export function* screenCandidate(state: RaceState, proposal: Candidate): EpisodeBatchGenerator<Decision> {
  const { settings, leaderPosterior } = state;
  const parameters = getScreenParameters(settings, state.budget.estimateProposalCostInEpisodes());
  const given = { settings, floor: parameters.floor, replacesLeader: state.challenger !== null };
  const specs = planScreenEpisodes(state, proposal.id, parameters.length);
  let results: StepResults = { samples: [], setAside: [] };
  let spare = state.countRemainingEpisodes({ proposal }) - getGateEpisodeCount(settings);
  for (let asked = 0, width = 1; ;) {
    const end = asked < parameters.length ? parameters.length : specs.length;
    const batch = specs.slice(asked, Math.min(asked + width, asked + spare, end));
    results = yield batch;
    asked += batch.length;
    spare = state.countRemainingEpisodes({ proposal, samples: results.samples }) - getGateEpisodeCount(settings);
    const statistics = computeScreenStatistics(leaderPosterior, getSamplesOfIncludedTasks(results));
    const last = spare <= 0 || asked === specs.length;
    const long = last || asked >= parameters.length;
    const outcome = spare < 0 ? OVER_BUDGET : decideScreenOutcome(statistics, { ...given, long, last });
    if (outcome) return createScreenDecision(proposal.id, statistics, outcome);
    width = statistics.alwaysCrashed ? 1 : Math.max(parameters.width, Math.floor(asked / 2));
  }
}

/** The episodes of a screen that goes on to every task. */
export function getMaxScreenEpisodes(settings: LoopSettings): number {
  return getScreenParameters(settings, null).length + settings.tasks.length - 1;
}

/** Roughly the episodes of an average screen, for saying what a cap buys. */
export function estimateMeanScreenEpisodes(settings: LoopSettings): number {
  return Math.ceil(getScreenParameters(settings, null).length / 2);
}

/** Whether a new leader is gated at once, and not when the search ends. */
export function shouldGateImmediately(statistics: ScreenStatistics, settings: LoopSettings): boolean {
  if (isCandidateLikelyCheaper(statistics, settings) || tiesWithUncertainBaseline(statistics, settings)) return true;
  if (settings.iterations === null) return fitsInOneScreen(settings) && hasLargeRewardLead(statistics, settings);
  const whole = statistics.taskCount === settings.tasks.length;
  return isSmallSuite(settings) || (whole && !statistics.hasTaskLoss) || statistics.shift.expectedGain > PLAIN;
}

/**
 * With fixed iterations a dropped candidate is not replaced, so a screen is patient. Under a budget
 * it drops whatever looks no better than a fresh proposal, less readily the more those cost.
 */
function getScreenParameters(settings: LoopSettings, proposalCost: number | null): ScreenParameters {
  const tasks = settings.tasks.length;
  if (settings.iterations === null) {
    return {
      length: Math.min(getGateEpisodeCount(settings), Math.max(BUDGET_SCREEN, Math.ceil(tasks / 4))),
      width: Math.max(4, Math.ceil(tasks / 25)),
      floor: 0.14 * (4 / Math.max(4, proposalCost ?? 0)) ** 0.2,
    };
  }
  return {
    length: Math.max(tasks, Math.ceil(getGateEpisodeCount(settings) / 3)),
    width: isSmallSuite(settings) ? tasks : Math.max(8, Math.ceil(tasks / 5)),
    floor: 0.07 * Math.min(1, 30 / tasks),
  };
}

function isSmallSuite({ tasks, iterations }: LoopSettings): boolean {
  return iterations !== null && tasks.length <= SMALL_SUITE;
}

function fitsInOneScreen({ tasks }: LoopSettings): boolean {
  return tasks.length <= BUDGET_SCREEN;
}

/** Until luck has been seen, a suite that fits in one screen is compared task by task, in full. */
function assumesDeterministicRewards(settings: LoopSettings, noisy: boolean): boolean {
  return !noisy && fitsInOneScreen(settings);
}

function hasLargeRewardLead(
  { rewardDifference: lead, taskCount: tasks }: ScreenStatistics,
  settings: LoopSettings,
): boolean {
  if (!lead || tasks < Math.min(FAR_AHEAD.tasks, settings.tasks.length)) return false;
  return lead.mean >= FAR_AHEAD.lead && lead.mean > 2 * lead.standardError;
}

/** The most informative episodes, then each task that they leave out. */
function planScreenEpisodes(
  { leaderPosterior, settings }: RaceState,
  harnessId: string,
  length: number,
): EpisodeSpec[] {
  const all = leaderPosterior.rankTasksByInformation();
  const chosen =
    isSmallSuite(settings) || assumesDeterministicRewards(settings, leaderPosterior.hasObservedNoise)
      ? Array.from({ length: Math.ceil(length / all.length) }, () => all)
          .flat()
          .slice(0, length)
      : leaderPosterior.selectInformativeTasks(length);
  const taken = new Set(chosen);
  const repeats = new Map<string, number>();
  return [...chosen, ...all.filter((task) => !taken.has(task))].map((task) => {
    const repeat = repeats.get(task) ?? 0;
    repeats.set(task, repeat + 1);
    return { phase: "screen", harnessId, task, repeat };
  });
}

/** Null goes on. */
function decideScreenOutcome(statistics: ScreenStatistics, progress: Progress): Outcome | null {
  const { settings, floor, long, last } = progress;
  const { episodeCount: episodes, shift, logTokenRatio: cost, hasTaskLoss: lost } = statistics;
  if (episodes === 0) return last ? { kind: "drop", why: "no task could be scored" } : null;
  if (episodes === 1 && !last) return null;
  if (statistics.alwaysCrashed) return { kind: "drop", why: "it crashed every time" };
  const whole = last || statistics.taskCount === settings.tasks.length;
  const saves =
    cost && isCandidateLikelyCheaper(statistics, settings) && (long || classifyCostDifference(cost) === "cheaper");
  if (saves && (!progress.replacesLeader || isRewardNonInferior(statistics, whole))) {
    return { kind: "promising", why: "it uses fewer tokens" };
  }
  // The shift cannot show a sure gain on one task, so whoever has lost nothing tries them all.
  const unbeaten = !lost && !whole;
  if (unbeaten && settings.iterations !== null) return null;
  if (isCandidateLikelyBetter(statistics, progress, whole)) return { kind: "promising", why: "a gain is likely" };
  if (whole && !progress.replacesLeader && tiesWithUncertainBaseline(statistics, settings)) {
    return { kind: "promising", why: "the incumbent's one run of each task may have been lucky" };
  }
  const mayLead = !statistics.hasObservedNoise && (statistics.rewardDifference?.mean ?? 0) > ROUNDING_TOLERANCE;
  if (unbeaten || (!whole && (mayLead || mayOffsetLossesOnLaterTasks(statistics, settings)))) return null;
  const mayBeCheaper = hasCostObjective(settings) && (cost?.mean ?? 0) < 0 && shift.expectedLoss < HARMED;
  const hopeless = !lost || shift.expectedGain < floor || computeRewardLeadZScore(statistics) < -CLEAR;
  return long || (hopeless && !mayBeCheaper) ? { kind: "drop", why: "a gain is unlikely" } : null;
}

function isCandidateLikelyBetter(statistics: ScreenStatistics, progress: Progress, whole: boolean): boolean {
  const { settings, long, replacesLeader } = progress;
  const {
    shift,
    rewardDifference: lead,
    logTokenRatio: cost,
    hasTaskGain: gained,
    hasTaskLoss: lost,
    hasObservedNoise: noisy,
  } = statistics;
  if (!gained && whole) return false;
  const ahead = whole && (lead === null || lead.mean > ROUNDING_TOLERANCE);
  // Without luck the sum over all tasks is the truth, and a part of it may point either way.
  if (!noisy) return ahead && !(replacesLeader && lost && statistics.taskCount < settings.tasks.length);
  if (ahead && (!lost || isSmallSuite(settings))) return true;
  if (computeRewardLeadZScore(statistics) > (long ? 1 : CLEAR)) return true;
  const isCostlier = hasCostObjective(settings) && cost !== null && classifyCostDifference(cost) === "costlier";
  return shift.expectedGain > (long ? 1 : ODDS) * (isCostlier ? ODDS : 1) * shift.expectedLoss;
}

/** Until luck has been seen, early losses may be the sure price of gains on tasks still to come. */
function mayOffsetLossesOnLaterTasks(
  { hasObservedNoise: noisy, hasTaskGain: gained, improvableTaskCount: chances }: ScreenStatistics,
  settings: LoopSettings,
): boolean {
  if (assumesDeterministicRewards(settings, noisy)) return true;
  return settings.iterations !== null && !noisy && (gained || chances < FAIR_CHANCES);
}

/** On a few tasks a lucky first look could bar every candidate, so a gate measures the seed again. */
function tiesWithUncertainBaseline(statistics: ScreenStatistics, settings: LoopSettings): boolean {
  const {
    hasSingleRepeat: thin,
    hasTaskGain: gained,
    hasTaskLoss: lost,
    hasObservedNoise: noisy,
    improvableTaskCount: chances,
  } = statistics;
  if (hasCostObjective(settings) || !fitsInOneScreen(settings)) return false;
  return thin && !gained && !lost && (noisy || chances === 0);
}

/** Not behind on reward, or by no more than luck explains. */
function isRewardNonInferior(
  { rewardDifference: lead, hasObservedNoise: noisy }: ScreenStatistics,
  whole: boolean,
): boolean {
  return (noisy || whole) && (lead === null || lead.mean + (noisy ? lead.standardError : 0) > -ROUNDING_TOLERANCE);
}

/** The lead in standard errors, for graded rewards: they can be far less noisy than a coin. */
function computeRewardLeadZScore({ hasNonBinaryRewards: graded, rewardDifference: lead }: ScreenStatistics): number {
  if (!graded || !lead || lead.degreesOfFreedom < 3) return 0;
  return lead.mean / (lead.standardError + ROUNDING_TOLERANCE);
}

function hasCostObjective({ objective }: LoopSettings): boolean {
  return objective === "reward-then-cost";
}

/** At least a standard error cheaper, and not plainly worse. */
function isCandidateLikelyCheaper({ logTokenRatio: cost, shift }: ScreenStatistics, settings: LoopSettings): boolean {
  if (!hasCostObjective(settings) || cost === null) return false;
  return (
    cost.mean < -ROUNDING_TOLERANCE &&
    cost.mean + cost.standardError < ROUNDING_TOLERANCE &&
    shift.expectedLoss < HARMED
  );
}

function createScreenDecision(candidateId: string, statistics: ScreenStatistics, { kind, why }: Outcome): Decision {
  const found = statistics.rewardDifference?.mean ?? null;
  const lead = found !== null && Math.abs(found) < ROUNDING_TOLERANCE ? 0 : found;
  const screened = `a screen of ${statistics.episodeCount} ${statistics.episodeCount === 1 ? "episode" : "episodes"}`;
  const summary = lead === null ? `After ${screened}` : `${describeRewardLead(lead)} in ${screened}`;
  return { candidateId, kind, lead, reason: `${summary}: ${why}.` };
}
