import { EventEmitter, once } from "node:events";
import { BudgetExceededError, InputError } from "../util/errors.ts";
import type { PriceFunction } from "./price.ts";
import { addUsage, NO_USAGE, sumInputAndOutputTokens, type Usage } from "./usage.ts";

/** `unconfirmed` holds the reservations of calls that got no response. It counts as spent. */
export const ACCOUNTS = ["target", "proposer", "unconfirmed"] as const;
export type LedgerAccount = (typeof ACCOUNTS)[number];
export type Spend = Record<LedgerAccount, Usage>;

export const NO_SPEND: Spend = { target: NO_USAGE, proposer: NO_USAGE, unconfirmed: NO_USAGE };

export function sumUsageAcrossAccounts(spend: Spend): Usage {
  return Object.values(spend).reduce(addUsage);
}

/** Makes the ledger durable. An entry that is never settled counts as `unconfirmed`. */
export interface LedgerJournal {
  persistBudgetReservation(usage: Usage): number;
  persistReservationSettlement(entry: number, spend: Spend): void;
}

export interface Reservation {
  /** The most that the call can use. Near a cap, `outputTokens` is lower than requested. */
  readonly usage: Usage;
  settleWithActualUsage(account: LedgerAccount, usage: Usage): void;
}

interface ReservationRequest {
  inputTokens: number;
  outputTokens: number;
  /** The tokens that the server may generate beyond the reply limit. Included in `outputTokens`. */
  overrunTokens?: number;
  price: PriceFunction | null;
}

interface LedgerOptions {
  caps?: { tokens: number | null; usd: number | null };
  spend?: Spend;
  journal?: LedgerJournal;
}

/** The lowest reply limit that the Responses API accepts. */
export const MIN_REPLY_TOKENS = 16;

/** Tracks all spend of a run. Each call first reserves its worst case, so that no cap is exceeded. */
export class Ledger {
  spend: Spend;
  /** The fraction of each cap that is reserved for later work. */
  reservedFraction = 0;
  readonly #caps;
  readonly #journal;
  readonly #pendingReservations = new Set<Usage>();
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor({ caps = { tokens: null, usd: null }, spend = NO_SPEND, journal }: LedgerOptions = {}) {
    if (caps.usd !== null && sumUsageAcrossAccounts(spend).usd === null) {
      throw new InputError(
        "--max-usd cannot be enforced, because earlier calls were made at an unknown price; use --max-tokens",
      );
    }
    this.#caps = caps;
    this.#journal = journal;
    this.spend = spend;
  }

  get isCapped(): boolean {
    return this.#caps.tokens !== null || this.#caps.usd !== null;
  }

  /** Waits while pending reservations leave too little of a cap. Throws BudgetExceededError if none is pending. */
  async reserveBudgetForModelCall(request: ReservationRequest, signal: AbortSignal): Promise<Reservation> {
    while (this.#pendingReservations.size > 0 && this.#findExceededBudgetCap(request)) {
      await once(this.#events, "settled", { signal }).catch(() => signal.throwIfAborted());
    }
    const minOutputTokens = MIN_REPLY_TOKENS + (request.overrunTokens ?? 0);
    let fitted = request;
    for (let cap = this.#findExceededBudgetCap(fitted); cap; cap = this.#findExceededBudgetCap(fitted)) {
      fitted = { ...fitted, outputTokens: Math.floor(fitted.outputTokens * 0.75) };
      if (fitted.outputTokens < minOutputTokens) throw new BudgetExceededError(`${cap} is reached`);
    }
    const usage = computeWorstCaseCallUsage(fitted);
    const entry = this.#journal?.persistBudgetReservation(usage);
    this.#pendingReservations.add(usage);
    return {
      usage,
      settleWithActualUsage: (account, actualUsage) => {
        this.#pendingReservations.delete(usage);
        this.spend = { ...this.spend, [account]: addUsage(this.spend[account], actualUsage) };
        this.#events.emit("settled");
        if (entry !== undefined) this.#journal?.persistReservationSettlement(entry, this.spend);
      },
    };
  }

  #findExceededBudgetCap(request: ReservationRequest): string | null {
    if (!this.isCapped) return null;
    const { tokens, usd } = this.#caps;
    const worstCase = [...this.#pendingReservations, computeWorstCaseCallUsage(request)].reduce(
      addUsage,
      sumUsageAcrossAccounts(this.spend),
    );
    const availableFraction = 1 - this.reservedFraction;
    if (tokens !== null && sumInputAndOutputTokens(worstCase) > tokens * availableFraction)
      return `--max-tokens ${tokens}`;
    if (usd !== null && (worstCase.usd ?? Infinity) > usd * availableFraction) return `--max-usd ${usd}`;
    return null;
  }
}

function computeWorstCaseCallUsage({ inputTokens, outputTokens, price }: ReservationRequest): Usage {
  const usage = { ...NO_USAGE, calls: 1, inputTokens, outputTokens };
  return { ...usage, usd: price?.(usage) ?? null };
}
