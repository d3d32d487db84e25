import { computeMean, computeSum } from "../util/statistics.ts";
import type { Caps } from "./settings.ts";
import type { Sample, Score } from "./step.ts";

type Cost = Pick<Score, "tokens" | "usd">;
const COST_UNITS = ["usd", "tokens"] as const;

/** In standard deviations of one episode's cost. A gate that a cap interrupts is wasted. */
const EPISODE_COST_MARGIN = 0.25;

/** Running sums of the costs of one kind of work. */
class CostStatistics {
  count = 0;
  readonly total = { tokens: 0, usd: 0 };
  readonly #sumOfSquares = { tokens: 0, usd: 0 };

  /** A resume calls this for every episode, and a loop over `COST_UNITS` is much slower. */
  addCostObservation({ tokens, usd }: Cost): this {
    this.count++;
    this.total.tokens += tokens;
    this.#sumOfSquares.tokens += tokens ** 2;
    this.total.usd += usd ?? 0;
    this.#sumOfSquares.usd += (usd ?? 0) ** 2;
    return this;
  }

  /** Returns the mean plus `margin` standard deviations, or 0 without observations. */
  estimateMeanCostWithMargin(unit: keyof Cost, margin = 0): number {
    if (this.count === 0) return 0;
    const mean = this.total[unit] / this.count;
    return mean + margin * Math.sqrt(Math.max(0, this.#sumOfSquares[unit] / this.count - mean ** 2));
  }
}

/** Spend that is not committed yet. */
export interface PendingSpend {
  /** Proposals still to be written. */
  proposalCount?: number;
  /** The proposal and samples of the current step. */
  proposal?: Cost;
  samples?: readonly Sample[];
  /** Plans at the mean cost, for the work that the margin was reserved for. */
  withoutMargin?: boolean;
}

/** Estimates what the caps still allow from the spend so far. The ledger enforces them. */
export class Budget {
  readonly #caps: Caps;
  readonly #episodeCosts = new CostStatistics();
  readonly #proposalCosts = new CostStatistics();
  readonly #costsByHarness = new Map<string, CostStatistics>();

  constructor(caps: Caps) {
    this.#caps = caps;
  }

  recordProposalCost(cost: Cost): void {
    this.#proposalCosts.addCostObservation(cost);
  }

  addEpisodeCostToEstimate(sample: Sample): void {
    this.#episodeCosts.addCostObservation(sample);
    this.#costsByHarness.getOrInsertComputed(sample.harnessId, () => new CostStatistics()).addCostObservation(sample);
  }

  /** Returns how many more episodes of `harnessIds` the caps allow. May be infinite. */
  countAffordableEpisodes(harnessIds: readonly string[], pending: PendingSpend): number {
    const { proposalCount = 0, proposal, samples = [], withoutMargin } = pending;
    const episodeCosts = this.#episodeCosts;
    const pendingCosts = samples.reduce((costs, sample) => costs.addCostObservation(sample), new CostStatistics());
    const harnessCosts = harnessIds.map((id) => this.#costsByHarness.get(id) ?? episodeCosts);
    let count = (this.#caps.episodes ?? Infinity) - episodeCosts.count - pendingCosts.count;
    for (const unit of COST_UNITS) {
      const cap = this.#caps[unit];
      if (cap === null) continue;
      const spent = computeSum([episodeCosts, this.#proposalCosts, pendingCosts].map(({ total }) => total[unit]));
      const reserved =
        (proposal?.[unit] ?? 0) + proposalCount * this.#proposalCosts.estimateMeanCostWithMargin(unit, 1);
      const episodeCost = withoutMargin
        ? computeMean(harnessCosts.map((costs) => costs.estimateMeanCostWithMargin(unit)))
        : Math.max(
            ...[episodeCosts, pendingCosts, ...harnessCosts].map((costs) =>
              costs.estimateMeanCostWithMargin(unit, EPISODE_COST_MARGIN),
            ),
          );
      const remaining = cap - spent - reserved;
      count = Math.min(count, remaining > 0 ? Math.floor(remaining / episodeCost) : 0);
    }
    return count;
  }

  /** Returns a proposal's mean cost in episodes, by dollars if possible. Null until both costs are known. */
  estimateProposalCostInEpisodes(): number | null {
    const unit = COST_UNITS.find((unit) => this.#episodeCosts.total[unit] > 0 && this.#proposalCosts.total[unit] > 0);
    return unit
      ? this.#proposalCosts.estimateMeanCostWithMargin(unit) / this.#episodeCosts.estimateMeanCostWithMargin(unit)
      : null;
  }
}
