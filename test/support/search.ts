import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import { runSearchLoop } from "../../recipe/search/loop.ts";
import type { EpisodeRequest, SearchPorts } from "../../recipe/search/ports.ts";
import type { LoopSettings } from "../../recipe/search/settings.ts";
import type { Proposal, Score, Step } from "../../recipe/search/step.ts";
import { hashStrings } from "../../recipe/util/hash.ts";

/** Returns a number in [0, 1) that depends only on `parts`. */
export function hashToUnitInterval(...parts: (string | number)[]): number {
  return Number.parseInt(hashStrings(...parts.map(String)).slice(0, 8), 16) / 2 ** 32;
}

export function createLoopSettingsFixture(taskCount: number, overrides: Partial<LoopSettings> = {}): LoopSettings {
  return {
    seedId: "seed",
    tasks: Array.from({ length: taskCount }, (_, task) => ({ name: `${task}`, family: `${task}` })),
    strategy: "race",
    objective: "reward",
    repeats: 2,
    iterations: 4,
    caps: createCapsFixture({}),
    verdictEpisodes: 0,
    lookahead: 0,
    ...overrides,
  };
}

export function createCapsFixture(caps: Partial<LoopSettings["caps"]>): LoopSettings["caps"] {
  return { episodes: null, tokens: null, usd: null, ...caps };
}

/** Returns the settings of a search that only an episode cap limits. */
export function createEpisodeBudget(episodes: number): Partial<LoopSettings> {
  return { iterations: null, caps: createCapsFixture({ episodes }) };
}

/** A harness's result on `task`, given a uniform `random` in [0, 1). A number is a reward, and null excludes the task. */
export type HarnessBehavior = (task: number, random: number) => number | Partial<Score> | null;

export function passWithProbability(probability: number): HarnessBehavior {
  return (_, random) => Number(random < probability);
}

export interface SearchScript {
  getBehavior(id: string): HarnessBehavior;
  /** Returns the id of the harness that an attempt yields; "invalid" and "cut-off" yield none. */
  getProposedId(attempt: number, parentId: string): string;
  proposalTokens?: number;
}

/** Proposes the harnesses after `seed` in the order written. */
export function createSequentialScript(harnesses: Record<string, HarnessBehavior>, order?: string[]): SearchScript {
  const ids = order ?? Object.keys(harnesses).slice(1);
  return { getBehavior: (id) => harnesses[id], getProposedId: (attempt) => ids[attempt - 1] ?? "invalid" };
}

export class SimulatedCrashError extends Error {}

/** In-memory search ports. A repeated request returns the recorded result. */
export class InMemoryCampaign {
  readonly #script: SearchScript;
  readonly steps: Step[] = [];
  readonly episodes = new Map<string, Score | null>();
  readonly requests: EpisodeRequest[] = [];
  readonly proposals = new Map<number, { historyLength: number; proposal: Proposal }>();
  activeCallCount = 0;
  peakCallCount = 0;

  constructor(script: SearchScript) {
    this.#script = script;
  }

  /** A nonzero `shuffleSeed` shuffles the completion order. Every call after the first `crashAfter` throws. */
  createPorts({ workers = 1000, shuffleSeed = 0, crashAfter = Number.POSITIVE_INFINITY } = {}): SearchPorts {
    const limit = pLimit(workers);
    let callCount = 0;
    const simulateCall = async <T>(key: string, callback: () => T): Promise<T> => {
      this.peakCallCount = Math.max(this.peakCallCount, ++this.activeCallCount);
      for (let delayTicks = shuffleSeed && hashToUnitInterval(shuffleSeed, key) * 3; delayTicks > 1; delayTicks--)
        await setImmediate();
      await Promise.resolve();
      this.activeCallCount--;
      if (++callCount > crashAfter) throw new SimulatedCrashError();
      return callback();
    };
    return {
      runEpisode: (request) => {
        const key = JSON.stringify(request);
        return limit(() => simulateCall(key, () => this.#runEpisode(key, request)));
      },
      propose: (request) => simulateCall(`${request.attempt}`, () => this.#createProposal(request)),
      commitStep: (step) => simulateCall("commit", () => void this.steps.push(structuredClone(step))),
    };
  }

  runSearch(settings: LoopSettings, options?: Parameters<InMemoryCampaign["createPorts"]>[0]) {
    return runSearchLoop({ ports: this.createPorts(options), settings, history: [...this.steps] });
  }

  get servedId(): string {
    return this.steps.at(-1)?.servedId ?? "seed";
  }

  get promotedIds(): string[] {
    return this.steps.flatMap(({ decision }) => (decision?.kind === "promote" ? [decision.candidateId] : []));
  }

  countSamples(phase?: string): number {
    const samples = this.steps.flatMap((step) => step.samples);
    return samples.filter((sample) => !phase || sample.phase === phase).length;
  }

  #runEpisode(key: string, request: EpisodeRequest): Score | null {
    if (!this.episodes.has(key)) {
      const result = this.#script.getBehavior(request.harnessId)(Number(request.task), hashToUnitInterval(key));
      const fields = typeof result === "number" ? { reward: result } : result;
      this.episodes.set(key, fields && { reward: 1, tokens: 100, usd: 0.25, ...fields });
      this.requests.push(request);
    }
    return this.episodes.get(key) ?? null;
  }

  #createProposal({ attempt, parentId, history }: Parameters<SearchPorts["propose"]>[0]): Proposal {
    const id = this.#script.getProposedId(attempt, parentId);
    const tokens = this.#script.proposalTokens ?? 400;
    const common = { attempt, parentId, hypothesis: `saw ${history.length}`, tokens, usd: 1 };
    const proposal: Proposal =
      id === "invalid" || id === "cut-off"
        ? { ...common, kind: "rejected", problem: id, reason: id }
        : { ...common, kind: "candidate", id };
    return this.proposals.getOrInsert(attempt, { historyLength: history.length, proposal }).proposal;
  }
}
