import { BudgetExceededError } from "../util/errors.ts";
import { createEpisodeRequests, runEpisodeBatch } from "./batch.ts";
import type { EpisodeBatchGenerator, StepResults } from "./pairs.ts";
import type { SearchPorts } from "./ports.ts";
import type { SearchState } from "./search-state.ts";
import { getGateEpisodeCount, type LoopSettings } from "./settings.ts";
import type { Decision, Proposal, Step } from "./step.ts";
import { getSearchStrategy, restoreSearchState } from "./strategies/registry.ts";
import type { StopReason } from "./strategy.ts";

export interface LoopOptions {
  ports: SearchPorts;
  settings: LoopSettings;
  /** The steps committed so far. */
  history: readonly Step[];
}

/**
 * Searches until the iterations, the attempts or a cap are exhausted. A `BudgetExceededError` from a port
 * is a normal stop, and any other error is rethrown. In both cases every port call has settled first.
 */
export async function runSearchLoop(options: LoopOptions): Promise<{ history: Step[]; stopped: StopReason }> {
  const { ports, settings } = options;
  const strategy = getSearchStrategy(settings.strategy);
  const state = restoreSearchState(settings, options.history);
  const { history } = state;
  const proposalsByAttempt = new Map<number, Promise<Proposal>>();
  const getOrRequestProposal = (attempt: number) =>
    proposalsByAttempt.getOrInsertComputed(attempt, () => requestProposal(ports, state, attempt));
  try {
    for (;;) {
      const action = strategy.selectNextAction(state);
      if (action.kind === "stop") return { history, stopped: action.reason };
      if (action.kind === "measure") {
        await runAndCommitSearchStep(ports, state, null, action.batches);
        continue;
      }
      const attempt = state.attempts.length + 1;
      // A failure is thrown when its attempt is awaited, so it must not count as unhandled before that.
      for (let offset = 0; offset <= action.lookaheadCount; offset++)
        getOrRequestProposal(attempt + offset).catch(() => {});
      await runProposalStep(ports, state, await getOrRequestProposal(attempt));
    }
  } catch (error) {
    if (error instanceof BudgetExceededError) return { history, stopped: "cap" };
    throw error;
  } finally {
    await Promise.allSettled(proposalsByAttempt.values());
  }
}

/**
 * Gates a harness that the user wrote, without using an attempt, and applies the step to `state`, which
 * comes from `restoreSearchState`. Throws `BudgetExceededError` if the caps do not allow the gate.
 */
export async function evaluateSubmittedHarness(
  ports: SearchPorts,
  state: SearchState,
  proposal: Proposal,
): Promise<Step> {
  const gateSize = getGateEpisodeCount(state.settings);
  const needsGate = proposal.kind === "candidate" && !state.harnessIds.has(proposal.id);
  if (needsGate && state.countRemainingEpisodes() < gateSize) {
    throw new BudgetExceededError(`the caps do not allow a gate of ${gateSize} episodes; raise them`);
  }
  return runProposalStep(ports, state, { ...proposal, attempt: null });
}

/** However late it starts, `attempt` sees the history from before the step of attempt `attempt - lookahead`. */
function requestProposal(ports: SearchPorts, state: SearchState, attempt: number): Promise<Proposal> {
  const { settings, history, attempts } = state;
  const current = { stepCount: history.length, parentId: state.parentId };
  const { stepCount, parentId } = attempts[Math.max(0, attempt - 1 - settings.lookahead)] ?? current;
  return ports.propose({ attempt, parentId, history: history.slice(0, stepCount) });
}

/** A rejected or duplicate `proposal` gets a step without episodes. */
function runProposalStep(ports: SearchPorts, state: SearchState, proposal: Proposal): Promise<Step> {
  if (proposal.kind === "rejected") return runAndCommitSearchStep(ports, state, proposal);
  const { id, ...attempt } = proposal;
  if (state.harnessIds.has(id)) {
    const reason = `The same files as harness ${id}.`;
    return runAndCommitSearchStep(ports, state, { ...attempt, kind: "rejected", problem: "duplicate", reason });
  }
  return runAndCommitSearchStep(
    ports,
    state,
    proposal,
    getSearchStrategy(state.settings.strategy).evaluateProposal(state, proposal),
  );
}

/** Runs `batches` until it returns, then commits the step and applies it to `state`. */
async function runAndCommitSearchStep(
  ports: SearchPorts,
  state: SearchState,
  proposal: Proposal | null,
  batches?: EpisodeBatchGenerator<Decision | null>,
): Promise<Step> {
  const index = state.history.length;
  const results: StepResults = { samples: [], setAside: [] };
  let next = batches?.next(results);
  while (next && !next.done) {
    const specs = next.value.filter(({ task }) => !results.setAside.includes(task));
    const a = specs[0]?.phase === "screen" ? state.parentId : state.servedId;
    const b = specs.find(({ harnessId }) => harnessId !== a)?.harnessId ?? null;
    await runEpisodeBatch(
      (request) => ports.runEpisode(request),
      createEpisodeRequests(specs, { step: index, a, b }),
      results,
    );
    next = batches?.next(results);
  }
  const decision = next?.value ?? null;
  const servedId = decision?.kind === "promote" ? decision.candidateId : state.servedId;
  const step = { index, proposal, ...results, decision, servedId };
  await ports.commitStep(step);
  state.applyCommittedStep(step);
  return step;
}
