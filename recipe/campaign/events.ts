import type { Spend } from "../model/ledger.ts";
import type { Caps } from "../search/settings.ts";
import type { Decision, Proposal } from "../search/step.ts";
import type { EpisodeKey } from "../store/episode-files.ts";
import type { CampaignStatus, EpisodeRow, VerdictRow } from "../store/rows.ts";

/** The campaign's totals, including earlier runs. */
export interface CampaignUsage {
  episodes: number;
  voids: number;
  spend: Spend;
}

/** The released format of `onEvent` and `log.jsonl`. The progress display uses it too. */
export type Event =
  | {
      type: "started";
      id: string;
      dir: string;
      arm: string | null;
      scripted: boolean;
      resumed: boolean;
      servedId: string;
      /** Candidates evaluated so far, and how many were requested; null runs until a cap. */
      candidates: number;
      iterations: number | null;
      caps: Caps;
      /** The most episodes still to come; null when only tokens or dollars bound them. */
      episodesAhead: number | null;
      used: CampaignUsage;
    }
  | { type: "proposing"; attempt: number; parentId: string }
  | { type: "proposed"; proposal: Proposal; used: CampaignUsage }
  /** `recalled` episodes were paid for by an earlier run. */
  | { type: "episode"; episode: EpisodeRow; recalled: boolean; used: CampaignUsage }
  | { type: "void"; key: EpisodeKey; reason: string; used: CampaignUsage }
  | {
      type: "step";
      index: number;
      proposal: Proposal | null;
      decision: Decision | null;
      servedId: string;
      setAside: string[];
    }
  | { type: "judging"; servedId: string; seedId: string; episodes: number }
  | { type: "verdict"; verdict: VerdictRow }
  | { type: "stopped"; status: CampaignStatus; used: CampaignUsage };

export type CampaignEventListener = (event: Event) => void;
