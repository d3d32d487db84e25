import type { CampaignUsage, Event } from "../../campaign/events.ts";
import { sumUsageAcrossAccounts } from "../../model/ledger.ts";
import { sumInputAndOutputTokens } from "../../model/usage.ts";
import type { EpisodeRow } from "../../store/rows.ts";
import { formatCountWithNoun, formatDuration, formatInteger, formatMeanReward, formatUsd } from "../../util/format.ts";
import { computeMean } from "../../util/statistics.ts";

type StartedEvent = Extract<Event, { type: "started" }>;

/** The episodes that have finished in one phase of one step. */
interface PhaseProgress extends Pick<EpisodeRow, "step" | "phase"> {
  /** By harness id, then by the pair's repeat and task. */
  rewards: Map<string, Map<string, number>>;
}

/** Accumulates the events of one run into the values that the progress display shows. */
export class ProgressState {
  readonly #startedEvent: StartedEvent;
  readonly #startTimeMs: number;
  #usage: CampaignUsage;
  #candidateCount: number;
  #servedId: string;
  #maxRemainingEpisodes: number | null;
  /** Excludes episodes that were read from the store, which take no time. */
  #executedEpisodeCount = 0;
  /** `eval`, `compare` and `bench` never leave "measurement". */
  #activity: "measurement" | "search" | "verdict" = "measurement";
  #currentPhase: PhaseProgress | null = null;
  readonly #pendingAttempts = new Set<number>();

  constructor(event: StartedEvent, startTimeMs: number) {
    this.#startedEvent = event;
    this.#startTimeMs = startTimeMs;
    this.#usage = event.used;
    this.#candidateCount = event.candidates;
    this.#servedId = event.servedId;
    this.#maxRemainingEpisodes = event.episodesAhead;
  }

  updateProgressFromEvent(event: Event): void {
    if ("used" in event) this.#usage = event.used;
    if (event.type === "proposing") {
      this.#markSearchStarted();
      this.#pendingAttempts.add(event.attempt);
    } else if (event.type === "proposed") {
      this.#pendingAttempts.delete(event.proposal.attempt ?? 0);
    } else if (event.type === "episode") {
      if (!event.recalled) this.#executedEpisodeCount++;
      if (this.#maxRemainingEpisodes) this.#maxRemainingEpisodes--;
      this.#recordReward(event.episode);
    } else if (event.type === "step") {
      if (event.proposal?.kind === "candidate") this.#candidateCount++;
      this.#markSearchStarted();
      this.#servedId = event.servedId;
      this.#currentPhase = null;
    } else if (event.type === "judging") {
      this.#activity = "verdict";
      this.#maxRemainingEpisodes = event.episodes;
      this.#currentPhase = null;
    }
  }

  formatCurrentCampaignActivity(): string {
    if (this.#activity === "verdict") return "Verdict: the served harness against the seed";
    if (this.#activity === "measurement") return "Running episodes";
    const current = this.#currentPhase;
    const activities = [
      current && `Step ${current.step + 1}: ${current.phase}`,
      this.#pendingAttempts.size > 0 &&
        `${current ? "w" : "W"}riting proposal ${[...this.#pendingAttempts].join(", ")}`,
    ].filter(Boolean);
    const limit = formatLimitSuffix(this.#startedEvent.iterations, String);
    return `${activities.join(", ") || "Searching"} (candidates done: ${this.#candidateCount}${limit})`;
  }

  /** Outside a screen, averages only complete pairs, because failures often finish first. */
  formatHarnessScores(): string[] {
    if (!this.#currentPhase) return [];
    const { phase, rewards } = this.#currentPhase;
    const [first, second] = rewards.values();
    const pairKeys = first && second && phase !== "screen" ? [...first.keys().filter((key) => second.has(key))] : [];
    return [...rewards].map(([harnessId, byPair], index) => {
      const values = pairKeys.length > 0 ? pairKeys.map((key) => byPair.get(key) ?? 0) : [...byPair.values()];
      const count = formatCountWithNoun(values.length, pairKeys.length > 0 ? "pair" : "episode");
      return `${this.#formatHarnessRole(harnessId, index)}${harnessId}  ${formatMeanReward(computeMean(values))} over ${count}`;
    });
  }

  formatBudgetUsageAndTimeLeft(nowMs: number): string {
    const { caps } = this.#startedEvent;
    const { episodes, voids, spend } = this.#usage;
    const total = sumUsageAcrossAccounts(spend);
    const remainingSec = this.#estimateRemainingSeconds(nowMs);
    const parts = [
      `episodes ${formatInteger(episodes)}${formatLimitSuffix(caps.episodes)}`,
      total.calls > 0 && `tokens ${formatInteger(sumInputAndOutputTokens(total))}${formatLimitSuffix(caps.tokens)}`,
      total.calls > 0 && formatUsd(total.usd) + formatLimitSuffix(caps.usd, formatUsd),
      `voids ${formatInteger(voids)}`,
      remainingSec !== null && `up to ${formatDuration(Math.ceil(remainingSec))} left`,
    ];
    return parts.filter(Boolean).join(", ");
  }

  /** Extrapolates this run's rate to whichever limit it would reach first. */
  #estimateRemainingSeconds(nowMs: number): number | null {
    if (this.#executedEpisodeCount === 0) return null;
    const { caps, used } = this.#startedEvent;
    const initial = sumUsageAcrossAccounts(used.spend);
    const current = sumUsageAcrossAccounts(this.#usage.spend);
    const computeRemainingToSpentRatio = (cap: number | null, from: number, to: number) =>
      cap === null || to <= from ? Infinity : (cap - to) / (to - from);
    const ratio = Math.min(
      (this.#maxRemainingEpisodes ?? Infinity) / this.#executedEpisodeCount,
      computeRemainingToSpentRatio(caps.episodes, used.episodes, this.#usage.episodes),
      computeRemainingToSpentRatio(caps.tokens, sumInputAndOutputTokens(initial), sumInputAndOutputTokens(current)),
      computeRemainingToSpentRatio(caps.usd, initial.usd ?? 0, current.usd ?? 0),
    );
    return Number.isFinite(ratio) && ratio > 0 ? (ratio * (nowMs - this.#startTimeMs)) / 1000 : null;
  }

  /** `index` is the order in which the harness first finished an episode in the current phase. */
  #formatHarnessRole(harnessId: string, index: number): string {
    if (this.#activity === "measurement") return "";
    if (this.#activity === "verdict") return harnessId === this.#servedId ? "served     " : "seed       ";
    if (harnessId === this.#servedId) return "incumbent  ";
    // A screen starts with its candidate, and may then measure the leader again.
    return this.#currentPhase?.phase === "screen" && index > 0 ? "leader     " : "candidate  ";
  }

  #recordReward({ step, phase, harnessId, task, repeat, reward }: EpisodeRow): void {
    // A resumed step emits no "proposing" event.
    if (phase === "gate" || phase === "screen") this.#markSearchStarted();
    if (step !== this.#currentPhase?.step || phase !== this.#currentPhase.phase) {
      this.#currentPhase = { step, phase, rewards: new Map() };
    }
    this.#currentPhase.rewards.getOrInsert(harnessId, new Map()).set(`${repeat} ${task}`, reward);
  }

  #markSearchStarted(): void {
    if (this.#activity === "measurement") this.#activity = "search";
  }
}

function formatLimitSuffix(limit: number | null, formatValue = formatInteger): string {
  return limit === null ? "" : ` of ${formatValue(limit)}`;
}
