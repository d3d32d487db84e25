import { existsSync } from "node:fs";
import { join } from "node:path";
import { readDirectoryFiles } from "../harness/directory.ts";
import {
  assertUtf8Harness,
  createHarness,
  extractGuideFiles,
  type Files,
  replaceHarnessGuide,
} from "../harness/harness.ts";
import { sumInputAndOutputTokens } from "../model/usage.ts";
import { evaluateSubmittedHarness, runSearchLoop } from "../search/loop.ts";
import type { SearchPorts } from "../search/ports.ts";
import { estimateRunSize } from "../search/run-size.ts";
import { restoreSearchState } from "../search/strategies/registry.ts";
import type { StopReason } from "../search/strategy.ts";
import type { CampaignStatus } from "../store/rows.ts";
import { SnapshotWriter } from "../store/snapshots.ts";
import type { Summary } from "../store/summary.ts";
import { withCampaignReader } from "../store/work-directory.ts";
import { BudgetExceededError, InputError } from "../util/errors.ts";
import { formatInteger, formatUsd } from "../util/format.ts";
import { buildSearchLoopSettings, planVerdictEpisodes } from "./budget-allocation.ts";
import { type CampaignOptions, type CampaignPlan, planCampaign, planCampaignResume } from "./plan.ts";
import { ProposalRecorder } from "./proposals.ts";
import { Session } from "./session.ts";
import { runVerdictEpisodes } from "./verdict.ts";

export interface Campaign {
  dir: string;
  summary: Summary;
}

export interface Submission {
  /** The harness directory. */
  harness: string;
  /** Defaults to the served harness. */
  parent?: string;
  hypothesis?: string;
}

/** A submission's files, with the parent's guide if it has none. */
interface LoadedSubmission {
  files: Files;
  parentId: string;
  hypothesis: string;
}

const STOP_MESSAGES: Record<StopReason, string> = {
  iterations: "all its iterations are done",
  attempts: "too many proposals were invalid, cut off or duplicates; raise --iterations for more attempts",
  cap: "its caps allow no more candidates",
};

/**
 * Runs a campaign, or continues the stored one for these options. Rejects with InputError before
 * anything is spent, and with PauseError or the signal's reason if it can be resumed.
 */
export async function runCampaign(options: CampaignOptions = {}): Promise<Campaign> {
  return emitWarningsAndRunCampaign(await planCampaign(options));
}

/** Continues a campaign under its stored settings. Budgets, workers and servers may be changed. */
export async function resumeCampaign(idOrDir: string, options: CampaignOptions = {}): Promise<Campaign> {
  return emitWarningsAndRunCampaign(await planCampaignResume(idOrDir, options));
}

/** Submits the user's own harness to the same admission, gate and verdict as a proposal. */
export async function submitHarness(idOrDir: string, options: CampaignOptions & Submission): Promise<Campaign> {
  const { harness, parent, hypothesis, ...rest } = options;
  return emitWarningsAndRunCampaign(await planCampaignResume(idOrDir, rest), { harness, parent, hypothesis });
}

function emitWarningsAndRunCampaign(plan: CampaignPlan, submission?: Submission): Promise<Campaign> {
  for (const warning of plan.warnings) process.emitWarning(warning);
  return executeCampaignPlan(plan, submission);
}

export async function executeCampaignPlan(plan: CampaignPlan, request?: Submission): Promise<Campaign> {
  const { dir, header, suite, settings } = plan;
  const submission = request && loadSubmittedHarness(plan, request);
  let snapshots: SnapshotWriter | undefined;
  let summary: Summary | undefined;
  await Session.run(
    {
      config: plan,
      dir,
      header,
      tasks: [...suite.search, ...suite.getHeldOutTasks(0)],
      usesProposerModel: !submission && !plan.propose && !settings.proposerCommand && settings.iterations !== 0,
      onSessionStop: (store) => (summary = (snapshots ?? new SnapshotWriter(store)).writeSummaryAndPopulation()),
    },
    async (session) => {
      await session.store.repairArtifactRepository();
      snapshots = new SnapshotWriter(session.store);
      return runSearchAndVerdict(plan, session, { snapshots, submission });
    },
  );
  return { dir, summary: summary as Summary };
}

async function runSearchAndVerdict(
  plan: CampaignPlan,
  session: Session,
  { snapshots, submission }: { snapshots: SnapshotWriter; submission?: LoadedSubmission | null },
): Promise<CampaignStatus> {
  const { store } = session;
  const { history } = snapshots;
  const settings = buildSearchLoopSettings(plan, store);
  const { iterations, maxEpisodes, maxTokens, maxUsd, verdictRepeats } = plan.settings;
  const budget = JSON.stringify({ iterations, maxEpisodes, maxTokens, maxUsd, verdictRepeats });
  const previousStatus = store.getCampaignStatus();
  const { episodes } = estimateRunSize(settings, history);
  session.emitStartedEvent({
    servedId: store.getServedHarnessId(),
    candidates: store.getCampaignCounts().candidates,
    iterations: settings.iterations,
    episodesAhead: episodes === null ? null : episodes + settings.verdictEpisodes,
  });
  if (previousStatus.state === "finished" && previousStatus.budget === budget && !submission) return previousStatus;

  const reserveVerdictBudget = () => {
    const { episodeCount, reservedFraction } = planVerdictEpisodes(plan, store);
    settings.verdictEpisodes = episodeCount;
    session.ledger.reservedFraction = reservedFraction;
  };
  reserveVerdictBudget();
  const proposals = new ProposalRecorder(plan, session);
  const ports: SearchPorts = {
    runEpisode: (request) => session.scheduler.runEpisode(request),
    propose: (request) => proposals.propose(request),
    async commitStep(step) {
      assertScorableTaskRemains(plan, session);
      await store.commitStep(step);
      snapshots.addCommittedStep(step);
      // The first step determines how many episodes a token or dollar cap allows.
      if (step.index === 0) reserveVerdictBudget();
      const { index, proposal, decision, servedId, setAside } = step;
      session.emitEvent({ type: "step", index, proposal, setAside, decision, servedId });
    },
  };
  store.setCampaignStatus({ state: "running", reason: "" });
  let reason = "the submitted harness was evaluated";
  try {
    const submitted = submission ? await proposals.recordSubmission(submission, history) : store.getPendingSubmission();
    if (submitted) await evaluateSubmittedHarness(ports, restoreSearchState(settings, history), submitted);
    if (!submission) {
      const { stopped } = await runSearchLoop({ ports, settings, history: [...history] });
      reason = STOP_MESSAGES[stopped] + (stopped === "cap" ? describeUnconfirmedSpend(plan, session) : "");
    }
    await runVerdictEpisodes(plan, session);
  } catch (error) {
    if (!(error instanceof BudgetExceededError)) throw error;
    reason = error.message + describeUnconfirmedSpend(plan, session);
  }
  // A submission does not run the search, so the search has not used this budget.
  return { state: "finished", reason, budget: submission ? previousStatus.budget : budget };
}

/** If every task is excluded, a step has no information, and further proposals would be wasted. */
function assertScorableTaskRemains({ suite }: CampaignPlan, { scheduler }: Session): void {
  const reasons = suite.search.map(({ name }) => scheduler.excludedTasks.get(name));
  if (reasons.includes(undefined)) return;
  throw new Error(`no task could be scored, so the search stops: ${reasons[0]}`);
}

/** Explains how much of a cap went to calls that a crash or an outage left unanswered. */
function describeUnconfirmedSpend({ settings }: CampaignPlan, { ledger }: Session): string {
  const { unconfirmed } = ledger.spend;
  if (!ledger.isCapped || unconfirmed.calls === 0) return "";
  const amount = settings.maxUsd
    ? formatUsd(unconfirmed.usd)
    : `${formatInteger(sumInputAndOutputTokens(unconfirmed))} tokens`;
  return `; calls that were never answered count as ${amount}, their worst case, so raise the cap by that much to continue`;
}

/** Throws InputError if the submission would replace a step whose episodes are partly paid for. */
function loadSubmittedHarness({ dir, runner }: CampaignPlan, submission: Submission): LoadedSubmission | null {
  const { harness: harnessDir, parent, hypothesis = "" } = submission;
  const candidateDir = join(harnessDir, "candidate");
  if (existsSync(join(harnessDir, "history", "population.md")) && existsSync(candidateDir)) {
    throw new InputError(`${harnessDir} is a whole workspace; the harness to submit is ${candidateDir}`);
  }
  const harness = createHarness(readDirectoryFiles(harnessDir));
  if (runner.usesGateway) assertUtf8Harness(harness);
  return withCampaignReader(dir, (reader) => {
    const parentId = parent ?? reader.getServedHarnessId();
    const parentHarness = reader.getHarness(parentId);
    if (parentHarness.files.size === 0) throw new InputError(`--parent ${parentId} is not in ${dir}`);
    const { id, files } =
      extractGuideFiles(harness).size > 0 ? harness : replaceHarnessGuide(harness, extractGuideFiles(parentHarness));
    const pending = reader.getPendingSubmission();
    const isResubmission = pending?.kind === "candidate" && pending.id === id;
    if (!isResubmission && (pending || reader.getCampaignStatus().state !== "finished")) {
      throw new InputError(`${dir} is not finished; run \`resume\` on it first`);
    }
    return { files, parentId, hypothesis };
  });
}
