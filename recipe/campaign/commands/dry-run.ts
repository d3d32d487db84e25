import { basename } from "node:path";
import { getMaxGateEpisodeCount } from "../../search/gate.ts";
import { estimateRunSize, type RunSize } from "../../search/run-size.ts";
import { getGateEpisodeCount } from "../../search/settings.ts";
import { computeMinDetectableGain } from "../../search/verdict.ts";
import type { CampaignCounts, CampaignReader } from "../../store/reader.ts";
import type { CampaignHeader, CampaignStatus, VerdictRow } from "../../store/rows.ts";
import { getLiveCampaignStatus } from "../../store/summary.ts";
import { withCampaignReader } from "../../store/work-directory.ts";
import { collectInputErrors } from "../../util/errors.ts";
import { buildSearchLoopSettings, planVerdictEpisodes } from "../budget-allocation.ts";
import { isApiKeyMissing } from "../endpoints.ts";
import { assertPricesKnown } from "../gateways.ts";
import { type CampaignOptions, type CampaignPlan, planCampaign } from "../plan.ts";
import { findPreflightProblems } from "../preflight.ts";

/** The released format of `--dry-run --json`. */
export interface DryRun
  extends Pick<
    CampaignHeader,
    "scripted" | "arm" | "suite" | "model" | "proposerModel" | "strategy" | "objective" | "seedId" | "versions"
  > {
  /** Null if the arm cannot be loaded, because the id hashes it. */
  campaignId: string | null;
  needsKey: boolean;
  /** The stored campaign that the command continues. */
  resumes: (CampaignCounts & { state: CampaignStatus["state"]; servedId: string }) | null;
  tasks: number;
  repeats: number;
  gateSize: number;
  longestGate: number;
  /** The most that the search can still use. */
  size: RunSize;
  verdict: {
    on: VerdictRow["on"];
    tasks: number;
    familiar: number;
    repeats: number;
    episodes: number;
    /** The smallest gain in mean reward that it can detect. */
    detects: number;
  } | null;
  problems: string[];
}

/** Reports the size of a run and all that prevents it. Calls no model, needs no key and creates no campaign. */
export async function dryRun(options: CampaignOptions = {}): Promise<DryRun> {
  return buildDryRunReport(await planCampaign(options));
}

export async function buildDryRunReport(plan: CampaignPlan): Promise<DryRun> {
  const { dir, header, suite, settings } = plan;
  const planSearchAndVerdict = (reader: CampaignReader | null) => ({
    loopSettings: buildSearchLoopSettings(plan, reader),
    history: reader?.listCommittedSteps(),
    verdictPlan: planVerdictEpisodes(plan, reader),
    resumes: reader && {
      state: getLiveCampaignStatus(reader).state,
      servedId: reader.getServedHarnessId(),
      ...reader.getCampaignCounts(),
    },
  });
  const { loopSettings, history, verdictPlan, resumes } =
    withCampaignReader(dir, planSearchAndVerdict) ?? planSearchAndVerdict(null);
  const { tasks, familiarTasks, repeats, on, episodeCount } = verdictPlan;
  const problems = await findPreflightProblems(plan, [...suite.search, ...suite.getHeldOutTasks(0)], {
    isStored: resumes !== null,
  });
  await collectInputErrors(problems, () => assertPricesKnown(plan, plan));
  const detects = computeMinDetectableGain(tasks, repeats);
  return {
    campaignId: plan.armProblems.length > 0 ? null : basename(dir),
    scripted: header.scripted,
    arm: header.arm ?? settings.arm ?? null,
    suite: header.suite,
    model: header.model,
    proposerModel: header.proposerModel,
    strategy: header.strategy,
    objective: header.objective,
    seedId: header.seedId,
    versions: header.versions,
    needsKey: !header.scripted && plan.target !== null && isApiKeyMissing(plan.target),
    resumes,
    tasks: header.tasks.length,
    repeats: settings.repeats,
    gateSize: getGateEpisodeCount(loopSettings),
    longestGate: getMaxGateEpisodeCount(loopSettings),
    size: estimateRunSize(loopSettings, history),
    verdict:
      repeats === 0
        ? null
        : { on, tasks: tasks.length, familiar: familiarTasks.length, repeats, episodes: episodeCount, detects },
    problems,
  };
}
