import { join } from "node:path";
import type { Submission } from "../../campaign/campaign.ts";
import { buildDryRunReport, type DryRun } from "../../campaign/commands/dry-run.ts";
import { type CampaignPlan, planCampaign, planCampaignResume } from "../../campaign/plan.ts";
import { getModelProviderForApi } from "../../model/registry.ts";
import { formatDryRun } from "../../report/terminal/dry-run.ts";
import { formatCampaignSummary } from "../../report/terminal/summary.ts";
import { readCampaignSummary, type Summary } from "../../store/summary.ts";
import { assertNoProblems, InputError } from "../../util/errors.ts";
import { formatShellPath } from "../../util/shell.ts";
import { type CommandFlags, getSingleArmFlagValue, listDistinctArmFlagValues } from "../command-flags.ts";
import { COMMAND_NAME, printArmResults, printResultAsJsonOrText, printToStderr, runWithProgress } from "../output.ts";
import { listUnusedFlagWarnings } from "../unused-flags.ts";

type CampaignFlags = CommandFlags<{ dryRun?: boolean }>;

export async function startCampaigns(flags: CampaignFlags): Promise<void> {
  const { arm: arms, json, dryRun, ...options } = flags;
  const plans: CampaignPlan[] = [];
  for (const arm of listDistinctArmFlagValues(arms)) plans.push(await planCampaign({ ...options, arm }));
  await executeOrDryRunCampaigns(plans, flags);
}

export async function resumeStoredCampaign(flags: CampaignFlags, id: string): Promise<void> {
  const { arm, json, dryRun, ...options } = flags;
  await executeOrDryRunCampaigns(
    [await planCampaignResume(id, { ...options, arm: getSingleArmFlagValue(arm) })],
    flags,
  );
}

export async function submitHarnessAsCandidate(
  { arm, json, parent, hypothesis, ...options }: CommandFlags<Omit<Submission, "harness">>,
  id: string,
  harness: string,
): Promise<void> {
  const plan = await planCampaignResume(id, { ...options, arm: getSingleArmFlagValue(arm) });
  plan.warnings.forEach(printToStderr);
  await executeCampaignPlans([plan], json, { harness, parent, hypothesis });
}

export async function exportProposerWorkspace(
  { work, out, json }: CommandFlags<{ out: string }>,
  id: string,
): Promise<void> {
  const { exportNextProposerWorkspace } = await import("../../campaign/proposals.ts");
  const plan = await planCampaignResume(id, { work });
  await exportNextProposerWorkspace(plan, out);
  const nextCommand = `${COMMAND_NAME} submit ${formatShellPath(plan.dir)} ${formatShellPath(join(out, "candidate"))}`;
  printResultAsJsonOrText(
    json,
    { out },
    () => `Read ${out}/PROMPT.md and edit ${out}/candidate, then:\n  ${nextCommand}`,
  );
}

async function executeOrDryRunCampaigns(plans: CampaignPlan[], flags: CampaignFlags): Promise<void> {
  new Set(plans.flatMap((plan) => [...plan.warnings, ...listUnusedFlagWarnings(plan, flags)])).forEach(printToStderr);
  if (!flags.dryRun) return executeCampaignPlans(plans, flags.json);
  const dryRuns = await Promise.all(plans.map(buildDryRunReport));
  printArmResults(flags.json, dryRuns, (dryRun, index) =>
    formatDryRun(dryRun, getModelProviderForApi((plans[index] as CampaignPlan).settings.api).apiKeyVariable),
  );
  assertDryRunsPassed(dryRuns);
}

/** Executes `plans` sequentially. If one throws, still prints the summary of every campaign that was started. */
async function executeCampaignPlans(
  plans: CampaignPlan[],
  json: boolean | undefined,
  submission?: Submission,
): Promise<void> {
  const { executeCampaignPlan } = await import("../../campaign/campaign.ts");
  // The first plan is checked when it starts. Check the others before it spends anything.
  assertDryRunsPassed(await Promise.all(plans.slice(1).map(buildDryRunReport)));
  if (
    plans[0]?.settings.proposerCommand &&
    !(await (await import("../../proposer/path-hiding.ts")).canHidePathsWithBubblewrap())
  ) {
    printToStderr("Without bubblewrap, the proposer command can read tests, solutions and held-out tasks.");
  }
  const summaries: Summary[] = [];
  try {
    for (const plan of plans) {
      try {
        summaries.push(
          (await runWithProgress((onEvent) => executeCampaignPlan({ ...plan, onEvent }, submission))).summary,
        );
      } catch (error) {
        const summary = error instanceof InputError ? null : readCampaignSummary(plan.dir);
        if (summary) summaries.push(summary);
        throw error;
      }
    }
  } finally {
    const formatCampaignSummaryAtIndex = (summary: Summary, index: number) =>
      formatCampaignSummary(summary, (plans[index] as CampaignPlan).dir, COMMAND_NAME);
    if (summaries.length > 0) printArmResults(json, summaries, formatCampaignSummaryAtIndex, plans.length);
  }
}

function assertDryRunsPassed(dryRuns: DryRun[]): void {
  assertNoProblems(dryRuns.flatMap(({ problems }) => problems));
}
