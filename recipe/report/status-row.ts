import { sumUsageAcrossAccounts } from "../model/ledger.ts";
import { sumInputAndOutputTokens } from "../model/usage.ts";
import type { CampaignReader } from "../store/reader.ts";
import { getLiveCampaignStatus } from "../store/summary.ts";
import type { CampaignStatusRow } from "./json-formats.ts";

/** Does not read the step history, so that `status` stays fast on a large campaign. */
export function buildCampaignStatusRow(reader: CampaignReader): CampaignStatusRow {
  const { createdAt, arm, suite, model, scripted, seedId } = reader.getCampaignHeader();
  const { state, reason } = getLiveCampaignStatus(reader);
  const { episodes, candidates } = reader.getCampaignCounts();
  const servedId = reader.getServedHarnessId();
  const usage = sumUsageAcrossAccounts(reader.getCampaignSpend({ inFlight: state !== "running" }));
  const lastVerdict = reader.listVerdicts().at(-1);
  const verdict = lastVerdict?.servedId === servedId ? lastVerdict.verdict : null;
  return {
    campaignId: reader.getCampaignId(),
    dir: reader.dir,
    createdAt,
    state,
    reason,
    arm,
    suite,
    model,
    scripted,
    seedId,
    servedId,
    candidates,
    episodes: episodes.total,
    tokens: sumInputAndOutputTokens(usage),
    usd: usage.usd,
    verdict: verdict && { result: verdict.result, difference: verdict.difference, interval: verdict.interval },
  };
}
