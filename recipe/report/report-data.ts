import type { Files } from "../harness/harness.ts";
import { createUnifiedDiff } from "../proposer/diff.ts";
import { getSamplesOfIncludedTasks } from "../search/pairs.ts";
import { buildPopulationFromHistory, type PopulationMember } from "../search/population.ts";
import type { Step } from "../search/step.ts";
import type { CampaignReader } from "../store/reader.ts";
import type { VerdictRow } from "../store/rows.ts";
import { buildCampaignSummary, SCRIPTED_NOTE } from "../store/summary.ts";
import { withCampaignReader } from "../store/work-directory.ts";
import { InputError } from "../util/errors.ts";
import { truncateMiddle } from "../util/truncate.ts";
import { selectFailingAndPassingExamples, selectFailureCommitGraphs } from "./episode-examples.ts";
import {
  computeHarnessMeanRewardAndTokens,
  countToolCalls,
  filterByHarness,
  groupByTask,
  groupFailuresByClass,
} from "./episode-statistics.ts";
import type {
  CampaignReport,
  EarlierVerdict,
  EpisodeMeans,
  HarnessReport,
  ReportData,
  TimelineEntry,
} from "./json-formats.ts";

const MAX_DIFF_LENGTH = 40_000;

/** Reads the data of a report. Each campaign is read in one transaction, so it may be running. */
export function buildReportDataForCampaigns(directories: readonly string[]): ReportData {
  const campaigns = [...new Set(directories)].map((directory) => readCampaignOrThrow(directory, buildCampaignReport));
  const scripted = campaigns.some(({ scripted }) => scripted);
  return { scripted, note: scripted ? SCRIPTED_NOTE : undefined, campaigns };
}

export function readCampaignOrThrow<T extends object>(directory: string, read: (reader: CampaignReader) => T): T {
  const result = withCampaignReader(directory, read);
  if (!result) throw new InputError(`${directory} contains no campaign`);
  return result;
}

function buildCampaignReport(reader: CampaignReader): CampaignReport {
  const { createdAt, seedId, tasks } = reader.getCampaignHeader();
  const history = reader.listCommittedSteps();
  const members = buildPopulationFromHistory(history, seedId);
  const summary = buildCampaignSummary(reader, history, members);
  const { servedId, verdict } = summary;
  const verdicts = reader.listVerdicts();
  const episodes = reader.listEpisodes();
  // Held-out trajectories are never reported, because a user could tune a harness to them.
  const searchEpisodes = episodes.filter(({ phase }) => phase !== "verdict");
  const verdictEpisodesByTask = groupByTask(
    episodes.filter(({ phase, step }) => phase === "verdict" && step === verdicts.at(-1)?.round),
  );
  const summarizeToolUsage = (harnessId: string) => {
    const selected = filterByHarness(searchEpisodes, harnessId);
    return { episodes: selected.length, toolCalls: countToolCalls(selected) };
  };
  return {
    ...summary,
    createdAt,
    tasks: tasks.map(({ name }) => name),
    verdictByTask: (verdict?.tasks ?? []).map((task) => {
      const group = verdictEpisodesByTask.get(task) ?? [];
      return {
        task,
        seed: computeHarnessMeanRewardAndTokens(group, seedId),
        served: computeHarnessMeanRewardAndTokens(group, servedId),
      };
    }),
    earlierVerdicts: (verdict ? verdicts.slice(0, -1) : verdicts).map(serializeVerdictRow),
    timeline: buildSearchDecisionTimeline(history, seedId),
    population: serializePopulation(reader, members),
    seed: summarizeToolUsage(seedId),
    served: summarizeToolUsage(servedId),
    failures: groupFailuresByClass(searchEpisodes).map(([name, failed]) => ({
      name,
      episodes: failed.length,
      seed: filterByHarness(failed, seedId).length,
      served: filterByHarness(failed, servedId).length,
      tasks: [...new Set(failed.map(({ task }) => task))],
    })),
    contrast: selectFailingAndPassingExamples(reader, searchEpisodes),
    graphs: selectFailureCommitGraphs(reader, searchEpisodes),
  };
}

function serializeVerdictRow({ round, servedId, repeats, on, uses, verdict, familiar }: VerdictRow): EarlierVerdict {
  return { round, servedId, repeats, on, uses, verdict, familiar };
}

/** Returns one entry for each step that has a decision. */
function buildSearchDecisionTimeline(history: readonly Step[], seedId: string): TimelineEntry[] {
  let episodeCount = 0;
  return history.flatMap((step, index) => {
    episodeCount += step.samples.length;
    if (!step.decision) return [];
    const { candidateId, kind } = step.decision;
    const incumbentId = history[index - 1]?.servedId ?? seedId;
    const isGateComplete = kind === "promote" || kind === "keep";
    const samples = isGateComplete ? getSamplesOfIncludedTasks(step).filter(({ phase }) => phase === "gate") : [];
    const candidate = computeHarnessMeanRewardAndTokens(samples, candidateId);
    const incumbent = computeHarnessMeanRewardAndTokens(samples, incumbentId);
    const gate = candidate && incumbent && { candidate, incumbent };
    return { step: step.index, spent: episodeCount, kind, candidateId, incumbentId, gate };
  });
}

function serializePopulation(reader: CampaignReader, members: readonly PopulationMember[]): HarnessReport[] {
  const parentFiles = new Map<string, Files>();
  const readHarnessFiles = (id: string) => reader.getHarness(id).files;
  return members.map((member) => {
    const { id, parentId, attempt, hypothesis, fate, reason, lead, promoted, served, steps, scores, gate } = member;
    const taskMeans = Object.entries(member.tasks).map(([task, means]) => [task, serializeEpisodeMeans(means)]);
    const diff =
      parentId && createUnifiedDiff(parentFiles.getOrInsertComputed(parentId, readHarnessFiles), readHarnessFiles(id));
    return {
      id,
      parentId,
      attempt,
      hypothesis,
      fate,
      reason,
      lead,
      promoted,
      served,
      steps,
      scores: scores && serializeEpisodeMeans(scores),
      gate: gate && serializeEpisodeMeans(gate),
      // No prototype, because a task may be named "constructor".
      tasks: Object.setPrototypeOf(Object.fromEntries(taskMeans), null),
      diff: diff && truncateMiddle(diff, MAX_DIFF_LENGTH),
    };
  });
}

function serializeEpisodeMeans({ episodes, reward, tokens }: EpisodeMeans): EpisodeMeans {
  return { episodes, reward, tokens };
}
