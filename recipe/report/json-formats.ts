// The released JSON formats that report/ produces. Users' programs read these keys: add keys, but never rename or
// remove one. A function that returns one of these types names every key, and spreads only other released types.
import type { Evaluation } from "../campaign/commands/evaluation.ts";
import type { Settings } from "../campaign/settings.ts";
import type { Outcome } from "../episode/episode.ts";
import type { Verdict } from "../search/verdict.ts";
import type { Summary } from "../store/summary.ts";
import type { ConfidenceInterval } from "../util/statistics.ts";

/** The output of `report --json`. */
export interface ReportData {
  scripted: boolean;
  /** Present if `scripted`. */
  note?: string;
  campaigns: CampaignReport[];
}

export interface CampaignReport extends Summary {
  createdAt: string;
  /** The names of the search tasks. */
  tasks: string[];
  verdictByTask: { task: string; seed: EpisodeMeans | null; served: EpisodeMeans | null }[];
  earlierVerdicts: EarlierVerdict[];
  timeline: TimelineEntry[];
  /** The seed, then every candidate in proposal order. */
  population: HarnessReport[];
  seed: HarnessToolUsage;
  served: HarnessToolUsage;
  /** Counts of failed search episodes, most frequent class first. */
  failures: { name: string; episodes: number; seed: number; served: number; tasks: string[] }[];
  contrast: { failing: EpisodeExample | null; passing: EpisodeExample | null };
  graphs: { name: string; task: string; harnessId: string; report: string; expected: string; actual: string }[];
}

export interface EpisodeMeans {
  episodes: number;
  reward: number;
  tokens: number;
}

export interface EarlierVerdict {
  round: number;
  servedId: string;
  repeats: number;
  on: "held-out" | "search";
  uses: number;
  verdict: Verdict | null;
  familiar: Verdict | null;
}

export interface TimelineEntry {
  step: number;
  /** The number of episodes up to and including this step. */
  spent: number;
  kind: "promote" | "keep" | "drop" | "promising";
  candidateId: string;
  incumbentId: string;
  /** Null unless the gate was complete, because no other measurement covers all search tasks. */
  gate: { candidate: EpisodeMeans; incumbent: EpisodeMeans } | null;
}

export interface HarnessReport extends Omit<Summary["candidates"][number], "submitted"> {
  attempt: number | null;
  served: boolean;
  steps: number[];
  scores: EpisodeMeans | null;
  gate: EpisodeMeans | null;
  tasks: Record<string, EpisodeMeans>;
  /** Against the parent. Null for the seed. */
  diff: string | null;
}

interface HarnessToolUsage {
  episodes: number;
  toolCalls: Record<string, number>;
}

export interface EpisodeResult {
  outcome: Outcome | "void";
  /** Null if the episode was void. */
  reward: number | null;
  failureClass: string | null;
  error: string | null;
  calls: number;
  tokens: number;
  usd: number | null;
  seconds: number;
  commands: number;
  toolCalls: Record<string, number> | null;
}

export interface EpisodeExample extends EpisodeResult {
  phase: string;
  harnessId: string;
  task: string;
  repeat: number;
  step: number;
  report: string;
  entries: { label: string; text: string }[];
}

/** An element of the output of `status --json`. */
export interface CampaignStatusRow
  extends Pick<
    Summary,
    "campaignId" | "state" | "reason" | "arm" | "suite" | "model" | "scripted" | "seedId" | "servedId"
  > {
  dir: string;
  createdAt: string;
  candidates: number;
  episodes: number;
  tokens: number;
  usd: number | null;
  verdict: Pick<Verdict, "result" | "difference" | "interval"> | null;
}

/** The output of `bench --json`. Void runs are listed in `runs` and excluded from all statistics. */
export interface BenchResult {
  scripted: boolean;
  /** Present if `scripted`. */
  note?: string;
  /** The k of pass^k: the minimum number of scored repeats over all tasks and arms. */
  k: number;
  arms: BenchArm[];
  differences: BenchDifference[];
  runs: (EpisodeResult & { arm: string | null; scenario: string; task: string; repeat: number; dir: string })[];
}

export interface BenchArm extends Pick<Evaluation, "arm" | "harnessId" | "model" | "versions" | "dir" | "unfinished"> {
  voids: number;
  toolCalls: Record<string, number>;
  overall: BenchStatistics | null;
  scenarios: { scenario: string; figures: BenchStatistics | null }[];
}

export type BenchMetric = "passRate" | "seconds" | "commands" | "tokens";

/** Each metric is a mean over the scored runs, including failed ones. */
export interface BenchStatistics extends Record<BenchMetric, number> {
  runs: number;
  passes: number;
  /** Wilson's 95% interval for `passRate`. */
  interval: ConfidenceInterval;
  passK: number;
}

/** Arm `b` minus arm `a`. A metric is null with fewer than two scenarios. */
export interface BenchDifference extends Record<BenchMetric, Pick<Verdict, "difference" | "interval"> | null> {
  a: string | null;
  b: string | null;
  scenarios: number;
}

/** The output of `export --json`, and the result of `exportHarness`. */
export interface HarnessExportResult {
  out: string;
  harnessId: string;
  campaignId: string;
  isSeed: boolean;
  files: string[];
  scripted: boolean;
  note?: string;
  /** The first sentence of the verdict. */
  verdict: string;
  /** Whether `lorimer run` accepts the harness. */
  runnable: boolean;
  harborCommand?: string;
}

/** The content of an export's `.lorimer-provenance.json`, and of a published `summary.json`. */
export interface Provenance extends Summary {
  createdAt: string;
  /** Keyed by the library's option names. Private values are replaced by placeholders. */
  settings: Partial<Record<keyof Settings, unknown>>;
  command: string;
}
