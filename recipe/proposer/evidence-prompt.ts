import { decodeUtf8Text, type Files, GUIDE_PREFIX } from "../harness/harness.ts";
import { isPassingScore } from "../search/pairs.ts";
import { formatCodeFence, joinParagraphs } from "../util/markdown.ts";
import { truncateMiddle } from "../util/truncate.ts";
import { createUnifiedDiff } from "./diff.ts";
import { buildHistoryIndex, type HistoryIndex, type StepSample, selectCandidatesForPrompt } from "./history-index.ts";
import { renderPopulationTable, renderRejectedProposals } from "./history-tables.ts";
import { getHarnessApiReference, type ProposerPromptInput } from "./prompt.ts";
import type { Evidence } from "./proposer.ts";
import { renderEpisodeOutcome, renderTrajectorySteps } from "./transcript.ts";

const MAX_EPISODES = 6;
const MIN_EPISODE_LENGTH = 3000;
const POPULATION_ROW_LENGTH = 330;

/** Renders the evidence as one message of at most `budget` characters, for a proposer without tools. */
export async function buildEvidencePrompt({ parentId, evidence }: ProposerPromptInput, budget: number) {
  const historyIndex = buildHistoryIndex(evidence);
  const sections: string[] = [];
  let remainingLength = budget;
  /** Limits a section to `fraction` of `remainingLength`. Later sections get what it does not use. */
  const addPromptSectionWithinBudget = async (
    title: string,
    fraction: number,
    renderBody: (maxLength: number) => string | Promise<string>,
  ) => {
    const maxLength = Math.floor(remainingLength * fraction) - title.length - 8;
    const body = truncateMiddle(await renderBody(maxLength), maxLength);
    if (!body.trim()) return;
    sections.push(`## ${title}\n\n${body}`);
    remainingLength -= body.length + title.length + 8;
  };
  const { files } = await evidence.harness(parentId);

  await addPromptSectionWithinBudget(`The suggested parent, ${parentId}`, 0.5, (maxLength) =>
    renderHarnessFiles(files, maxLength),
  );
  await addPromptSectionWithinBudget("The API", 0.35, (maxLength) =>
    formatCodeFence(truncateToLeadingLines(getHarnessApiReference(evidence).text, maxLength - 20)),
  );
  await addPromptSectionWithinBudget("Population", 0.3, (maxLength) =>
    renderPopulationTable(
      selectCandidatesForPrompt(historyIndex, parentId, maxLength / POPULATION_ROW_LENGTH - 1),
      historyIndex,
    ),
  );
  await addPromptSectionWithinBudget("Refused attempts, latest first", 0.15, () =>
    renderRejectedProposals(evidence.history).slice(-3).reverse().join("\n"),
  );
  await addPromptSectionWithinBudget("Recent episodes", 0.8, (maxLength) =>
    renderEpisodeExcerptsForPrompt(historyIndex, evidence, parentId, maxLength),
  );
  await addPromptSectionWithinBudget("Other harnesses, as changes to the suggested parent", 1, async (maxLength) => {
    const diffs: string[] = [];
    for (const { id } of selectCandidatesForPrompt(historyIndex, parentId, 8).reverse()) {
      const patch = createUnifiedDiff(files, (await evidence.harness(id)).files);
      const diff = `### ${id}\n\n${formatCodeFence(patch)}\n`;
      if (patch && [...diffs, diff].join("\n").length <= maxLength) diffs.push(diff);
    }
    return diffs.join("\n");
  });
  return joinParagraphs(...sections);
}

/** Keeps the leading lines, since an API reference starts with its most important parts. */
function truncateToLeadingLines(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, text.lastIndexOf("\n", maxLength) + 1)}[...]`;
}

/** Renders whole files while they fit, the guide's last; then part of one file, and the remaining paths. */
function renderHarnessFiles(files: Files, maxLength: number): string {
  const getPromptFileSortOrder = (path: string) =>
    path.startsWith(GUIDE_PREFIX) ? 3 - +path.endsWith("/SKILL.md") : +!path.startsWith("harness.");
  let remainingLength = maxLength * 0.9;
  const blocks: string[] = [];
  const omittedPaths: string[] = [];
  for (const [path, bytes] of [...files].sort(([a], [b]) => getPromptFileSortOrder(a) - getPromptFileSortOrder(b))) {
    const text = decodeUtf8Text(bytes);
    const maxTextLength = remainingLength - path.length - 40;
    if (bytes.includes(0) || (text.length > maxTextLength && maxTextLength < 500)) {
      omittedPaths.push(path);
      continue;
    }
    const tag = text.length > maxTextLength ? "part-of-file" : "file";
    const block = `<${tag} path="${path}">\n${truncateMiddle(text, maxTextLength)}</${tag}>`;
    blocks.push(block);
    remainingLength -= block.length + 2;
  }
  const omissionNote =
    omittedPaths.length > 0 && truncateMiddle(`Not shown: ${omittedPaths.join(", ")}`, maxLength * 0.1 - 4);
  return joinParagraphs(...blocks, omissionNote);
}

/** Renders one episode per task: the latest rollout, recent failures (the parent's first), its costliest episodes. */
function renderEpisodeExcerptsForPrompt(
  historyIndex: HistoryIndex,
  evidence: Evidence,
  parentId: string,
  maxLength: number,
) {
  const recentSamples = historyIndex.samples.toReversed();
  const parentSamples = recentSamples.filter((sample) => sample.harnessId === parentId);
  const byTask = new Map<string, StepSample>();
  for (const sample of [
    ...recentSamples.filter(({ phase }) => phase === "rollout").slice(0, 1),
    ...[...parentSamples, ...recentSamples].filter((sample) => !isPassingScore(sample)),
    ...parentSamples.toSorted((a, b) => b.tokens - a.tokens).slice(0, 2),
  ]) {
    byTask.getOrInsert(sample.task, sample);
  }
  const episodeCount = Math.max(1, Math.min(MAX_EPISODES, maxLength / MIN_EPISODE_LENGTH));
  const selectedSamples = [...byTask.values()].slice(0, episodeCount);
  const episodeLength = maxLength / selectedSamples.length - 10;
  const texts = selectedSamples.map((sample) => {
    const episode = evidence.episode(sample.step, sample);
    const task = evidence.tasks.find(({ name }) => name === sample.task);
    const header = joinParagraphs(
      truncateMiddle(renderEpisodeOutcome(sample, episode), episodeLength * 0.4),
      truncateMiddle(`## Instruction\n\n${task?.instruction}`, episodeLength * 0.2),
    );
    // The steps before the agent's first only repeat the harness's prompt and the instruction.
    const steps = episode.trajectory?.steps ?? [];
    const agentSteps = steps.slice(steps.findIndex(({ source }) => source === "agent"));
    return joinParagraphs(
      header,
      truncateMiddle(renderTrajectorySteps(agentSteps, episodeLength / 6), episodeLength - header.length),
    );
  });
  return texts.join("\n");
}
