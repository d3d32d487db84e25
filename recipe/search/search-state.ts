import { Budget, type PendingSpend } from "./budget.ts";
import type { Caps, LoopSettings } from "./settings.ts";
import type { Step } from "./step.ts";

/** The state that all strategies derive from the committed steps. A strategy adds its own in a subclass. */
export class SearchState {
  readonly settings: LoopSettings;
  readonly history: Step[] = [];
  /** The seed and every candidate. */
  readonly harnessIds: Set<string>;
  readonly budget: Budget;
  /** For each attempt, `history.length` and `parentId` at the start of its step. */
  readonly attempts: { stepCount: number; parentId: string }[] = [];
  /** The attempts that produced a candidate. */
  candidateCount = 0;
  /** The attempts that produced no candidate, or that counted against no cap. */
  wastedAttemptCount = 0;
  servedId: string;

  constructor(settings: LoopSettings) {
    this.settings = settings;
    this.harnessIds = new Set([settings.seedId]);
    this.budget = new Budget(settings.caps);
    this.servedId = settings.seedId;
  }

  /** The suggested parent of the next proposal. */
  get parentId(): string {
    return this.servedId;
  }

  /** Excludes the episodes reserved for the verdict. May be negative or infinite. */
  countRemainingEpisodes(pending: PendingSpend = {}): number {
    return this.budget.countAffordableEpisodes([this.servedId, this.parentId], pending) - this.settings.verdictEpisodes;
  }

  applyCommittedStep(step: Step): void {
    const { proposal } = step;
    if (proposal?.kind === "candidate") this.harnessIds.add(proposal.id);
    if (proposal && proposal.attempt !== null) {
      this.attempts.push({ stepCount: this.history.length, parentId: this.parentId });
      this.budget.recordProposalCost(proposal);
      if (proposal.kind === "candidate") this.candidateCount++;
      if (!isStepChargedToBudget(step, this.settings.caps)) this.wastedAttemptCount++;
    }
    for (const sample of step.samples) this.budget.addEpisodeCostToEstimate(sample);
    this.servedId = step.servedId;
    this.history.push(step);
  }
}

function isStepChargedToBudget({ proposal, samples }: Step, caps: Caps): boolean {
  if (!proposal || samples.length === 0) return false;
  const costs = [proposal, ...samples];
  return (
    caps.episodes !== null ||
    (caps.tokens !== null && costs.some(({ tokens }) => tokens)) ||
    (caps.usd !== null && costs.some(({ usd }) => usd))
  );
}
