import type { DryRun } from "../../campaign/commands/dry-run.ts";
import { SCRIPTED_NOTE } from "../../store/summary.ts";
import { formatCountWithNoun, formatInteger, formatToolVersions } from "../../util/format.ts";
import { joinLines } from "./lines.ts";

/** Replaces a count that only a token or dollar cap bounds. */
const UNBOUNDED_COUNT = "as many as the cap allows";

/** `apiKeyVariable` is that of the target model's provider. */
export function formatDryRun(dryRun: DryRun, apiKeyVariable: string): string {
  const { size, resumes, problems, model, arm, gateSize, longestGate } = dryRun;
  const gateExtension = longestGate > gateSize ? `, or up to ${formatInteger(longestGate)} if the result is close` : "";
  const keyNote = dryRun.needsKey ? `; a run needs ${apiKeyVariable} or --base-url` : "";
  const fields = {
    Campaign: dryRun.campaignId ?? "unknown until the arm is installed",
    Resumes: resumes
      ? `${resumes.candidates} candidates and ${formatInteger(resumes.episodes.total)} episodes (${resumes.state}), serving ${resumes.servedId}`
      : dryRun.campaignId === null
        ? "unknown"
        : "nothing: it is new",
    Tasks: `${dryRun.suite}${arm ? `, arm ${arm}` : ""}: ${dryRun.tasks} searched, ${formatCountWithNoun(dryRun.repeats, "repeat")}, so a gate is ${formatInteger(gateSize)} episodes${gateExtension}`,
    Search: `${dryRun.strategy} for ${dryRun.objective}${dryRun.campaignId === null ? "" : `, from seed ${dryRun.seedId}`}`,
    Model: model ? model + keyNote : "none set: a run needs --model or --demo",
    Versions: formatToolVersions(dryRun.versions),
    Candidates: size.candidates === null ? UNBOUNDED_COUNT : formatInteger(size.candidates),
    "Proposer calls": size.proposerCalls === null ? UNBOUNDED_COUNT : `at most ${formatInteger(size.proposerCalls)}`,
    Episodes: formatEpisodeBudget(dryRun),
    Verdict: formatVerdictPlan(dryRun),
    Preflight: problems.length === 0 ? "tasks, seed, arm and sandbox are ready" : `${problems.length} missing`,
  };
  return joinLines(
    dryRun.scripted && SCRIPTED_NOTE,
    ...Object.entries(fields).map(([label, text]) => label.padEnd(16) + text),
    size.candidates === 0 && !resumes && "This budget allows no candidate: it must cover one gate and the verdict.",
  );
}

function formatEpisodeBudget({ size, verdict }: DryRun): string {
  if (size.episodes === null) return UNBOUNDED_COUNT;
  const verdictEpisodes = verdict?.episodes ?? 0;
  const breakdown = Object.entries({
    "gate episodes": size.gateEpisodes,
    "screen episodes": size.screenEpisodes,
    rollouts: size.rollouts,
    "for the verdict": verdictEpisodes,
  }).flatMap(([label, count]) => (count ? `${formatInteger(count)} ${label}` : []));
  return `at most ${formatInteger(size.episodes + verdictEpisodes)}: ${breakdown.join(", ") || "none"}`;
}

function formatVerdictPlan({ verdict }: DryRun): string {
  if (!verdict) return "off";
  const { on, tasks, familiar, repeats, episodes, detects } = verdict;
  const taskText = on === "held-out" ? `${tasks} held-out tasks` : `the ${tasks} search tasks, as none is held out`;
  const familiarText =
    familiar > 0 ? ` and 1 on ${formatCountWithNoun(familiar, "fresh instance")} of the searched scenarios` : "";
  const detectableGain =
    detects < 1 ? `gains from ${Math.round(detects * 100)} points` : "almost no gain: raise --verdict-repeats";
  return `${formatInteger(episodes)} episodes, ${formatCountWithNoun(repeats, "repeat")} on ${taskText}${familiarText}; it can detect ${detectableGain}`;
}
