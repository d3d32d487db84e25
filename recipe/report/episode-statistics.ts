import type { EvaluatedEpisode } from "../campaign/commands/evaluation.ts";
import { isPassingScore } from "../search/pairs.ts";
import type { EpisodeRow } from "../store/rows.ts";
import { computeMean } from "../util/statistics.ts";
import type { EpisodeMeans, EpisodeResult } from "./json-formats.ts";

export type ScoredEpisode = EvaluatedEpisode & { reward: number };

export function isEpisodeScored(episode: EvaluatedEpisode): episode is ScoredEpisode {
  return episode.reward !== null;
}

/** Copies only the released keys of `episode`. */
export function serializeEpisodeResult(episode: EpisodeResult): EpisodeResult {
  const { outcome, reward, failureClass, error, calls, tokens, usd, seconds, commands, toolCalls } = episode;
  return { outcome, reward, failureClass, error, calls, tokens, usd, seconds, commands, toolCalls };
}

/** Totals the agent's commands by tool, most used first. In the `open` arm this shows which tool the agent chose. */
export function countToolCalls(episodes: readonly EpisodeResult[]): Record<string, number> {
  const totals = new Map<string, number>();
  for (const [tool, count] of episodes.flatMap(({ toolCalls }) => Object.entries(toolCalls ?? {}))) {
    totals.set(tool, (totals.get(tool) ?? 0) + count);
  }
  return Object.fromEntries([...totals].sort(([, a], [, b]) => b - a));
}

export function filterByHarness<T extends { harnessId: string }>(episodes: readonly T[], harnessId: string): T[] {
  return episodes.filter((episode) => episode.harnessId === harnessId);
}

export function groupByTask<T extends { task: string }>(episodes: readonly T[]): Map<string, T[]> {
  return Map.groupBy(episodes, ({ task }) => task);
}

/** Averages the `episodes` of `harnessId`. Returns null if it has none. */
export function computeHarnessMeanRewardAndTokens(
  episodes: readonly Pick<EpisodeRow, "harnessId" | "reward" | "tokens">[],
  harnessId: string,
): EpisodeMeans | null {
  const selected = filterByHarness(episodes, harnessId);
  if (selected.length === 0) return null;
  return {
    episodes: selected.length,
    reward: computeMean(selected.map(({ reward }) => reward)),
    tokens: computeMean(selected.map(({ tokens }) => tokens)),
  };
}

/** Returns the failed `episodes` by failure label, largest group first. */
export function groupFailuresByClass(episodes: readonly EpisodeRow[]): [string, EpisodeRow[]][] {
  const failed = episodes.filter((episode) => !isPassingScore(episode));
  return [...Map.groupBy(failed, formatFailureLabel)].sort(([, a], [, b]) => b.length - a.length);
}

function formatFailureLabel({ failureClass, outcome }: EpisodeRow): string {
  if (outcome === "finished") return failureClass ?? "failed";
  return failureClass ? `${failureClass} (${outcome})` : outcome;
}
