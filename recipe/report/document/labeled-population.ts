import { formatCandidateStatus } from "../../search/candidate-status.ts";
import type { CampaignReport, HarnessReport } from "../json-formats.ts";

export interface LabeledHarness extends HarnessReport {
  /** 0 for the seed, then in proposal order. */
  index: number;
  label: string;
  /** The id and the status. */
  description: string;
  /** The fragment identifier of a candidate's section. The seed has none. */
  anchorId?: string;
}

export function addDisplayLabelsToHarnesses({ population, campaignId, servedId }: CampaignReport): LabeledHarness[] {
  return population.map((member, index) => ({
    ...member,
    index,
    label: index > 0 ? `#${index}` : "seed",
    description: `${member.id}, ${formatCandidateStatus(member, servedId)}`,
    anchorId: index > 0 ? `c${campaignId}-${member.id}` : undefined,
  }));
}
