import { formatCandidateStatus } from "../search/candidate-status.ts";
import { isPassingScore } from "../search/pairs.ts";
import { computeHash } from "../util/hash.ts";
import { formatMarkdownTable, joinParagraphs } from "../util/markdown.ts";
import { createUnifiedDiff } from "./diff.ts";
import type { LazyFile, LazyFileMap } from "./directory-sync.ts";
import { buildHistoryIndex, type CandidateHistory, type HistoryIndex, type StepSample } from "./history-index.ts";
import {
  renderParentComparison,
  renderPopulationTable,
  renderRejectedProposals,
  renderScoresTsv,
} from "./history-tables.ts";
import { getHarnessApiReference } from "./prompt.ts";
import type { Evidence } from "./proposer.ts";
import { renderEpisodeOutcome, renderTranscript } from "./transcript.ts";

/** Returns the files of a workspace's `history/`. An episode is not read until its file is written. */
export async function buildProposerHistoryFiles(evidence: Evidence): Promise<LazyFileMap> {
  const historyIndex = buildHistoryIndex(evidence);
  const taskNames = evidence.tasks.map((task) => task.name);
  const stems = new Map(taskNames.map((name) => [name, toFileStem(name)]));
  const getEpisodePath = (sample: StepSample) =>
    `episodes/${sample.harnessId}/${stems.get(sample.task)}.${sample.step}-${sample.phase}-${sample.repeat}.${isPassingScore(sample) ? "pass" : "fail"}.md`;
  const lazyFiles = new Map<string, LazyFile>();
  const addHistoryTextFile = (path: string, text: string) =>
    lazyFiles.set(path, { version: computeHash([text]), getContent: () => text });

  for (const sample of historyIndex.samples) {
    lazyFiles.set(getEpisodePath(sample), createLazyTranscriptFile(sample, evidence));
  }
  for (const candidate of historyIndex.candidates.values()) {
    const harnessDir = `harnesses/${candidate.id}`;
    const harness = await evidence.harness(candidate.id);
    for (const [path, bytes] of harness.files) {
      lazyFiles.set(`${harnessDir}/source/${path}`, { version: candidate.id, getContent: () => bytes });
    }
    if (candidate.parentId !== null) {
      const parent = await evidence.harness(candidate.parentId);
      const getContent = () => createUnifiedDiff(parent.files, harness.files);
      lazyFiles.set(`${harnessDir}/diff.patch`, { version: parent.id, getContent });
    }
    addHistoryTextFile(`${harnessDir}/README.md`, renderCandidateReadme(candidate, historyIndex, getEpisodePath));
  }
  for (const { name, instruction } of evidence.tasks) {
    addHistoryTextFile(`tasks/${stems.get(name)}.md`, joinParagraphs(`# ${name}`, instruction));
  }
  const api = getHarnessApiReference(evidence);
  const population = renderPopulationTable([...historyIndex.candidates.values()], historyIndex);
  const rejections = renderRejectedProposals(evidence.history).join("\n") || "None.";
  addHistoryTextFile(api.file, api.text);
  addHistoryTextFile("population.md", joinParagraphs("# Population", population));
  addHistoryTextFile("scores.tsv", renderScoresTsv(taskNames, historyIndex));
  addHistoryTextFile("rejected.md", joinParagraphs("# Refused attempts", rejections));
  return lazyFiles;
}

/** A task `name` that has to be sanitized gets a hash suffix, so that file names stay unique. */
function toFileStem(name: string): string {
  const stem = name.replace(/[^a-z0-9_-]+/g, "-").slice(0, 100);
  return stem === name ? name : `${stem}-${computeHash([name]).slice(0, 6)}`;
}

function createLazyTranscriptFile(sample: StepSample, evidence: Evidence): LazyFile {
  return {
    version: `${evidence.model} ${evidence.arm?.name} ${sample.reward} ${sample.tokens}`,
    getContent() {
      const episode = evidence.episode(sample.step, sample);
      return joinParagraphs(renderEpisodeOutcome(sample, episode), renderTranscript(episode));
    },
  };
}

function renderCandidateReadme(
  candidate: CandidateHistory,
  historyIndex: HistoryIndex,
  getEpisodePath: (sample: StepSample) => string,
): string {
  const rows = candidate.samples
    .toSorted((a, b) => a.reward - b.reward || b.tokens - a.tokens)
    .map((sample) => [sample.reward, sample.tokens, `history/${getEpisodePath(sample)}`]);
  return joinParagraphs(
    `# ${candidate.id}`,
    `Parent: ${candidate.parentId ?? "none"}. Fate: ${formatCandidateStatus(candidate, historyIndex.servedId)}. ${candidate.reason}`,
    candidate.hypothesis && `## Hypothesis\n\n${candidate.hypothesis}`,
    candidate.parentId !== null && `## Against its parent\n\n${renderParentComparison(candidate, historyIndex)}`,
    "## Episodes, worst first",
    rows.length > 0 ? formatMarkdownTable(["Reward", "Tokens", "File"], rows) : "None yet.",
  );
}
