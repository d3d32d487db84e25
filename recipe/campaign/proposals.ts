import type { Files, Harness } from "../harness/harness.ts";
import type { Gateway } from "../model/chat.ts";
import { createFailedTrialFromVoidError } from "../model/failure-evidence.ts";
import { runInfrastructureHealthChecks } from "../model/service-controls.ts";
import { NO_USAGE, sumInputAndOutputTokens } from "../model/usage.ts";
import { admitOrRejectDraft } from "../proposer/admission.ts";
import { createAgentProposer } from "../proposer/agent-proposer.ts";
import { createCommandProposer } from "../proposer/command-proposer.ts";
import {
  createFailedDraft,
  type Draft,
  type Evidence,
  type ProposeRequest,
  type Proposer,
} from "../proposer/proposer.ts";
import { createSingleCallProposer } from "../proposer/single-call-proposer.ts";
import { writeProposerWorkspace } from "../proposer/workspace.ts";
import type { SearchPorts } from "../search/ports.ts";
import type { Proposal, Step } from "../search/step.ts";
import type { CampaignReader } from "../store/reader.ts";
import type { EpisodeRow } from "../store/rows.ts";
import { listDirectoriesHiddenFromProposer, openCampaignReader } from "../store/work-directory.ts";
import { VoidError } from "../util/errors.ts";
import type { CampaignPlan } from "./plan.ts";
import type { Session } from "./session.ts";
import { getProposerMode } from "./settings.ts";

/** Stored among an attempt's cached replies once it has paused the campaign although the health check passed. */
const PAUSE_MARKER_KEY = "paused";

/** Requests drafts from the proposer, runs the admission checks, and records each proposal as it ends. */
export class ProposalRecorder {
  readonly #plan: CampaignPlan;
  readonly #session: Session;
  #proposer: Proposer | undefined;

  constructor(plan: CampaignPlan, session: Session) {
    this.#plan = plan;
    this.#session = session;
  }

  async propose({ attempt, parentId, history }: Parameters<SearchPorts["propose"]>[0]): Promise<Proposal> {
    const { signal } = this.#plan;
    const { store, gateways } = this.#session;
    const stored = store.getProposal(attempt);
    if (stored) return stored;
    signal.throwIfAborted();
    const { proposer: gateway } = await gateways.getGateways();
    this.#session.emitEvent({ type: "proposing", attempt, parentId });
    const evidence = buildProposerEvidence(this.#plan, store, history);
    const draft = await this.#requestProposerDraft({ attempt, parentId, evidence, signal }, gateway);
    // A proposer command that was killed by Ctrl-C does not consume its attempt.
    if (draft.kind === "failed") signal.throwIfAborted();
    return this.#admitAndRecordProposal(attempt, draft, evidence);
  }

  async recordSubmission(submission: { files: Files; parentId: string; hypothesis: string }, history: readonly Step[]) {
    const { store } = this.#session;
    const draft: Draft = { kind: "draft", ...submission, usage: null };
    return (
      store.getPendingSubmission() ??
      this.#admitAndRecordProposal(null, draft, buildProposerEvidence(this.#plan, store, history))
    );
  }

  /** Carries out the actions of `decideFailureAction` for the subject `proposal`. */
  async #requestProposerDraft(request: ProposeRequest, gateway: Gateway | null): Promise<Draft> {
    const { attempt, parentId, signal } = request;
    const { store } = this.#session;
    this.#proposer ??= this.#createProposer(gateway);
    try {
      return await this.#proposer(request);
    } catch (error) {
      if (!(error instanceof VoidError) || !gateway) throw error;
      const trials = [createFailedTrialFromVoidError(error)];
      const hasPaused = store.getReply(attempt, PAUSE_MARKER_KEY) !== undefined;
      const { kind, controlError } = await runInfrastructureHealthChecks(
        { subject: "proposal", trials, hasPaused },
        () => gateway.checkModelEndpointHealth(signal),
      );
      if (kind === "score") {
        return createFailedDraft({ parentId, hypothesis: "", usage: null }, "invalid", error.message);
      }
      if (trials.at(-1)?.result === "passed") store.recordReply(attempt, PAUSE_MARKER_KEY, error.message);
      throw controlError ?? error;
    }
  }

  async #admitAndRecordProposal(attempt: number | null, draft: Draft, evidence: Evidence): Promise<Proposal> {
    const { parentId, hypothesis, ...result } = await admitOrRejectDraft({
      draft,
      evidence,
      ...this.#getDraftAdmissionOptions(),
    });
    if (!("harness" in result)) this.#session.assertStorageAvailable();
    const usage = draft.usage ?? { ...NO_USAGE, usd: null };
    const base = { attempt, parentId, hypothesis, tokens: sumInputAndOutputTokens(usage), usd: usage.usd };
    const { store } = this.#session;
    const proposal =
      "harness" in result
        ? store.recordProposal({ ...base, kind: "candidate", id: result.harness.id }, result.harness)
        : store.recordProposal({ ...base, kind: "rejected", ...result }, null);
    this.#session.emitEvent({ type: "proposed", proposal, used: this.#session.used });
    return proposal;
  }

  #getDraftAdmissionOptions() {
    const { runner, secrets, signal } = this.#plan;
    const { scratchDir } = this.#session;
    const validateHarness = (harness: Harness) => runner.validateHarness(harness, { scratchDir, signal });
    return { secrets: Object.values(secrets), validateHarness };
  }

  #createProposer(gateway: Gateway | null): Proposer {
    const { settings, suite, propose } = this.#plan;
    const { scratchDir } = this.#session;
    if (propose) return propose;
    if (!gateway) {
      return createCommandProposer({
        command: settings.proposerCommand as string,
        callerDir: settings.proposerDir,
        timeoutSec: settings.proposerTimeout,
        hiddenDirs: [...suite.privateDirs, ...listDirectoriesHiddenFromProposer(settings.work)],
        scratchDir,
      });
    }
    if (getProposerMode(settings) === "single-call") return createSingleCallProposer({ gateway });
    return createAgentProposer({
      gateway,
      maxTurns: settings.proposerTurns,
      replyCache: this.#session.store,
      scratchDir,
      ...this.#getDraftAdmissionOptions(),
    });
  }
}

/** Writes the next proposer's workspace to `dir`, for a user who edits the harness manually. */
export async function exportNextProposerWorkspace(plan: CampaignPlan, dir: string): Promise<void> {
  const reader = openCampaignReader(plan.dir) as CampaignReader;
  try {
    await writeProposerWorkspace({ dir, evidence: buildProposerEvidence(plan, reader, reader.listCommittedSteps()) });
  } finally {
    reader.close();
  }
}

function buildProposerEvidence(
  { header, suite, arm, runner, settings }: CampaignPlan,
  reader: CampaignReader,
  history: readonly Step[],
): Evidence {
  return {
    seedId: header.seedId,
    objective: header.objective,
    arm: arm && { name: arm.name, policy: arm.policy },
    model: header.model,
    only: settings.only,
    api: runner.harnessApi,
    limits: runner.limits,
    tasks: suite.search.map(({ name, family, hash, instruction, literals }) => {
      return { name, family, hash, instruction, literals };
    }),
    history,
    harness: async (id) => reader.getHarness(id),
    episode(step, spec) {
      const { calls, tokens, usd, toolCalls, ...row } = reader.getEpisode({ ...spec, step }) as EpisodeRow;
      return {
        ...row,
        ...reader.getEpisodeFiles({ ...spec, step }),
        toolCalls: toolCalls ?? undefined,
        usage: { ...NO_USAGE, calls, inputTokens: tokens, usd },
      };
    },
  };
}
