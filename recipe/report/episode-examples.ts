import type { TrajectoryStep } from "../episode/trajectory.ts";
import { isPassingScore } from "../search/pairs.ts";
import type { CampaignReader } from "../store/reader.ts";
import type { EpisodeRow } from "../store/rows.ts";
import { truncateMiddle } from "../util/truncate.ts";
import { filterByHarness, groupByTask, groupFailuresByClass, serializeEpisodeResult } from "./episode-statistics.ts";
import type { CampaignReport, EpisodeExample } from "./json-formats.ts";

const MAX_GRAPH_COUNT = 5;
/** A longer transcript is truncated to this many entries from each end. */
const ENTRIES_PER_END = 40;
const MAX_TEXT_LENGTH = 3000;

/** Selects a failing and a passing episode, preferably on one task, of the seed and the served harness respectively. */
export function selectFailingAndPassingExamples(
  reader: CampaignReader,
  episodes: readonly EpisodeRow[],
): CampaignReport["contrast"] {
  const { seedId } = reader.getCampaignHeader();
  const servedId = reader.getServedHarnessId();
  const selectFailingAndPassingPair = (group: readonly EpisodeRow[]) => {
    const failing = findLatestEpisode(
      group.filter((episode) => !isPassingScore(episode)),
      seedId,
    );
    const passing = findLatestEpisode(group.filter(isPassingScore), servedId);
    const priority = Number(failing?.harnessId === seedId) + Number(passing?.harnessId === servedId);
    return { failing, passing, priority };
  };
  const [sameTaskPair] = [...groupByTask(episodes).values()]
    .map(selectFailingAndPassingPair)
    .filter(({ failing, passing }) => failing && passing)
    .sort((a, b) => b.priority - a.priority);
  const { failing, passing } = sameTaskPair ?? selectFailingAndPassingPair(episodes);
  return { failing: readEpisodeExample(reader, failing), passing: readEpisodeExample(reader, passing) };
}

/** Selects the expected and actual commit graphs of one episode in each of the most frequent failure classes. */
export function selectFailureCommitGraphs(
  reader: CampaignReader,
  episodes: readonly EpisodeRow[],
): CampaignReport["graphs"] {
  return groupFailuresByClass(episodes)
    .slice(0, MAX_GRAPH_COUNT)
    .flatMap(([name, failed]) => {
      const episode = findLatestEpisode(failed, reader.getServedHarnessId());
      if (!episode) return [];
      const { report, graphs } = reader.getEpisodeFiles(episode);
      if (!graphs) return [];
      return {
        name,
        task: episode.task,
        harnessId: episode.harnessId,
        report: truncateText(report),
        expected: truncateText(graphs.expected),
        actual: truncateText(graphs.actual),
      };
    })
    .sort((a, b) => Number(a.expected === a.actual) - Number(b.expected === b.actual));
}

function findLatestEpisode(episodes: EpisodeRow[], preferredHarnessId: string): EpisodeRow | undefined {
  return filterByHarness(episodes, preferredHarnessId).at(-1) ?? episodes.at(-1);
}

function readEpisodeExample(reader: CampaignReader, episode?: EpisodeRow): EpisodeExample | null {
  if (!episode) return null;
  const { phase, harnessId, task, repeat, step } = episode;
  const { report, trajectory } = reader.getEpisodeFiles(episode);
  const entries = (trajectory?.steps ?? []).flatMap(listTranscriptEntries).filter(([, text]) => text.trim());
  const omittedCount = entries.length - 2 * ENTRIES_PER_END;
  if (omittedCount > 1) entries.splice(ENTRIES_PER_END, omittedCount, ["left out", `${omittedCount} entries`]);
  return {
    phase,
    harnessId,
    task,
    repeat,
    step,
    ...serializeEpisodeResult(episode),
    report: truncateText(report),
    entries: entries.map(([label, text]) => ({ label, text: truncateText(text) })),
  };
}

type TranscriptEntry = [label: string, text: string];

function listTranscriptEntries(step: TrajectoryStep): TranscriptEntry[] {
  const calls = (step.tool_calls ?? []).map((call): TranscriptEntry => {
    const values = Object.values(call.arguments ?? {});
    const isSingleString = values.length === 1 && typeof values[0] === "string";
    return [`call ${call.function_name}`, stringifyMessageContent(isSingleString ? values[0] : call.arguments)];
  });
  const exitCode = step.extra?.exit_code;
  const results = (step.observation?.results ?? []).map(
    ({ content }): TranscriptEntry => [
      exitCode ? `result, exit ${exitCode}` : "result",
      stringifyMessageContent(content),
    ],
  );
  return [
    ["reasoning", stringifyMessageContent(step.reasoning_content)],
    [step.source, stringifyMessageContent(step.message)],
    ...calls,
    ...results,
    ["error", stringifyMessageContent(step.extra?.error)],
  ];
}

/** An installed agent writes its own trajectory, in which a message may be an array of parts instead of a string. */
function stringifyMessageContent(value: unknown): string {
  return typeof value === "string" ? value : value ? JSON.stringify(value, null, 2) : "";
}

function truncateText(text: string): string {
  return truncateMiddle(text, MAX_TEXT_LENGTH);
}
