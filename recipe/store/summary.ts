import type { Spend } from "../model/ledger.ts";
import { buildPopulationFromHistory, type PopulationMember } from "../search/population.ts";
import type { Decision, Objective, Step } from "../search/step.ts";
import type { Verdict } from "../search/verdict.ts";
import { isDriverLockHeld } from "./lock.ts";
import type { CampaignCounts, CampaignReader } from "./reader.ts";
import type { CampaignHeader, CampaignStatus, VerdictRow } from "./rows.ts";
import { withCampaignReader } from "./work-directory.ts";

export const SCRIPTED_NOTE = "The models were scripted: this shows the wiring, not a real gain.";

/** The released format of `summary.json`, and of a campaign's `--json` output. */
export interface Summary {
  campaignId: string;
  scripted: boolean;
  /** Present when `scripted` is true. */
  note?: string;
  state: CampaignStatus["state"];
  reason: string;
  arm: string | null;
  suite: string;
  model: string | null;
  proposerModel: string | null;
  objective: Objective;
  strategy: CampaignHeader["strategy"];
  versions: Record<string, string>;
  seedId: string;
  servedId: string;
  /** Proposal attempts. An attempt may make several model calls, which `spend` counts. */
  proposerCalls: number;
  episodes: CampaignCounts["episodes"];
  spend: Spend;
  candidates: {
    id: string;
    parentId: string | null;
    promoted: boolean;
    fate: "seed" | Decision["kind"];
    reason: string;
    hypothesis: string;
    lead: number | null;
    submitted: boolean;
  }[];
  rejected: { attempt: number | null; problem: "invalid" | "cut-off" | "duplicate"; reason: string }[];
  /** The names of the excluded tasks. */
  setAside: string[];
  /** Why a finished campaign that serves a candidate has no verdict. */
  noVerdict: "off" | "cap" | "set-aside" | null;
  verdict: (Verdict & Pick<VerdictRow, "on" | "uses" | "repeats" | "familiar">) | null;
}

export function buildCampaignSummary(
  reader: CampaignReader,
  history: readonly Step[] = reader.listCommittedSteps(),
  members: readonly PopulationMember[] = buildPopulationFromHistory(history, reader.getCampaignHeader().seedId),
): Summary {
  const { seedId, arm, suite, model, proposerModel, objective, strategy, versions, scripted, settings } =
    reader.getCampaignHeader();
  const { episodes, proposerCalls } = reader.getCampaignCounts();
  const { state, reason } = getLiveCampaignStatus(reader);
  const servedId = reader.getServedHarnessId();
  const lastRow = reader.listVerdicts().at(-1);
  const row = lastRow?.servedId === servedId ? lastRow : undefined;
  const noVerdictReason = row ? "set-aside" : settings.verdictRepeats === 0 ? "off" : "cap";
  return {
    campaignId: reader.getCampaignId(),
    scripted,
    ...(scripted && { note: SCRIPTED_NOTE }),
    state,
    reason,
    arm,
    suite,
    model,
    proposerModel,
    objective,
    strategy,
    versions,
    seedId,
    servedId,
    proposerCalls,
    episodes,
    spend: reader.getCampaignSpend({ inFlight: state !== "running" }),
    candidates: members.slice(1).map(({ id, parentId, promoted, fate, reason, hypothesis, lead, attempt }) => {
      return { id, parentId, promoted, fate, reason, hypothesis, lead, submitted: attempt === null };
    }),
    rejected: history.flatMap(({ proposal }) =>
      proposal?.kind === "rejected"
        ? [{ attempt: proposal.attempt, problem: proposal.problem, reason: proposal.reason }]
        : [],
    ),
    setAside: [...new Set(history.flatMap((step) => step.setAside))],
    noVerdict: state === "finished" && servedId !== seedId && !row?.verdict ? noVerdictReason : null,
    verdict: row?.verdict
      ? { ...row.verdict, on: row.on, uses: row.uses, repeats: row.repeats, familiar: row.familiar }
      : null,
  };
}

/** Returns null if `dir` contains no campaign. */
export function readCampaignSummary(dir: string): Summary | null {
  return withCampaignReader(dir, buildCampaignSummary);
}

/** Returns the stored status, or `interrupted` if that is `running` and no driver holds the lock. */
export function getLiveCampaignStatus(reader: CampaignReader): CampaignStatus {
  const status = reader.getCampaignStatus();
  if (status.state !== "running" || isDriverLockHeld(reader.dir)) return status;
  return { state: "interrupted", reason: "its driver was killed" };
}
