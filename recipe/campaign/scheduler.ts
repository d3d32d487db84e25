import pLimit, { type LimitFunction } from "p-limit";
import type { Episode } from "../episode/episode.ts";
import { type Control, createFailedTrialFromVoidError, MAX_TRIES, type Trial } from "../model/failure-evidence.ts";
import { decideFailureAction } from "../model/failure-policy.ts";
import { runInfrastructureHealthChecks } from "../model/service-controls.ts";
import { NO_USAGE, sumInputAndOutputTokens } from "../model/usage.ts";
import type { EpisodeRequest } from "../search/ports.ts";
import type { Score } from "../search/step.ts";
import type { EpisodeKey } from "../store/episode-files.ts";
import type { EpisodeRow } from "../store/rows.ts";
import type { CampaignStore } from "../store/store.ts";
import { BudgetExceededError, InputError, PauseError, VoidError } from "../util/errors.ts";

interface SchedulerOptions {
  store: CampaignStore;
  workers: number;
  maxEpisodes: number | null;
  executeEpisode(key: EpisodeKey): Promise<Episode>;
  hasTask(task: string): boolean;
  /** Runs the `health-check` or `empty-episode` control for `key`. Throws if the control fails. */
  runServiceControl(control: Control, key: EpisodeKey): Promise<unknown>;
  onEpisodeScored(row: EpisodeRow, recalled: boolean): void;
  onVoidEpisode(key: EpisodeKey, reason: string): void;
}

type EpisodeResult = EpisodeRow | VoidError;

/** Scores each episode once and records it as it ends. After a void it carries out `decideFailureAction`'s actions. */
export class EpisodeScheduler {
  /** Over the whole campaign. */
  readonly counts: { episodes: number; voids: number };
  /** By task name: why the task was excluded in this run. */
  readonly excludedTasks = new Map<string, string>();
  readonly #options: SchedulerOptions;
  readonly #withWorker: LimitFunction;
  readonly #pendingEpisodes = new Map<string, Promise<EpisodeResult>>();
  /** The episodes that stayed void in this run. */
  readonly #voidEpisodes = new Map<string, { error: VoidError; trials: Trial[] }>();
  /** The episodes that stayed void in an earlier run. */
  readonly #previouslyFailed: EpisodeKey[];
  /** By task name: whether its `other-episode` control passed. */
  readonly #otherEpisodeResults = new Map<string, Promise<boolean>>();
  #runningCount = 0;
  #stopError: unknown;

  constructor(options: SchedulerOptions) {
    const { total, void: voids } = options.store.getCampaignCounts().episodes;
    this.counts = { episodes: total, voids };
    this.#previouslyFailed = options.store.listVoidEpisodes(MAX_TRIES);
    this.#options = options;
    this.#withWorker = pLimit(options.workers);
  }

  /**
   * Returns null if the episode cannot be scored. After a pause, a cap or an error no new episode starts, but running
   * episodes finish and are recorded.
   */
  async runEpisode({ partnerId, ...key }: EpisodeRequest): Promise<Score | null> {
    const stored = this.#options.store.getEpisode(key);
    if (stored) this.#options.onEpisodeScored(stored, true);
    const result = stored ?? (await this.#scheduleEpisodeUnlessVoid(key));
    const row = result instanceof VoidError ? await this.#attributeVoidEpisode(key, partnerId, result) : result;
    return row && { reward: row.reward, tokens: row.tokens, usd: row.usd, crashed: row.outcome === "crash" };
  }

  /** A cap that was too low for one episode's next call may still admit other episodes. */
  clearBudgetExceededError(): void {
    if (this.#stopError instanceof BudgetExceededError) this.#stopError = undefined;
  }

  /** Stops new episodes, and waits for the pending ones. */
  async stopAndWaitForEpisodes(): Promise<void> {
    this.#stopError ??= new Error("the run has ended");
    await Promise.allSettled(this.#pendingEpisodes.values());
  }

  /** Carries out the actions for the subject `pair`. */
  async #attributeVoidEpisode(key: EpisodeKey, partnerId: string | null, error: VoidError): Promise<EpisodeRow | null> {
    const trials = [createFailedTrialFromVoidError(error)];
    const history = {
      hasPartner: partnerId !== null,
      hasPaused: this.#previouslyFailed.some(({ task }) => task === key.task),
      hasHarnessPaused: this.#previouslyFailed.some(
        ({ step, harnessId }) => step === key.step && harnessId === key.harnessId,
      ),
    };
    for (;;) {
      const { kind } = decideFailureAction({ subject: "pair", trials, ...history });
      switch (kind) {
        case "retry": {
          const result = await this.#scheduleEpisode(key);
          if (!(result instanceof VoidError)) return result;
          error = result;
          trials.push(createFailedTrialFromVoidError(error));
          break;
        }
        case "score":
          return this.#recordVoidAsHarnessCrash(key, error);
        case "exclude":
          this.excludedTasks.set(key.task, error.message);
          return null;
        case "void":
          return null;
        case "pause":
          this.#stopError ??= createRepeatedVoidError(key.task, error, history.hasPaused);
          throw this.#stopError;
        default: {
          const hasPassed = await this.#runControlEpisode(kind, key, { ...key, harnessId: partnerId as string });
          trials.push({ experiment: kind, result: hasPassed ? "passed" : "failed" });
        }
      }
    }
  }

  /** Returns whether `control` passed. */
  async #runControlEpisode(control: Control, key: EpisodeKey, partner: EpisodeKey): Promise<boolean> {
    const { store } = this.#options;
    if (control === "other-episode") {
      return this.#otherEpisodeResults.getOrInsertComputed(key.task, () => this.#rerunRandomEpisodeAsControl());
    }
    if (control === "partner") {
      return (
        !((await this.#scheduleEpisodeUnlessVoid(partner)) instanceof VoidError) && this.#rerunEpisodeAsControl(partner)
      );
    }
    // The partner's own controls may have scored `key` in the meantime, which leaves nothing to test.
    if (store.getEpisode(key)) return false;
    if (store.getEpisode(partner)) return this.#rerunEpisodeAsControl(partner);
    return !((await this.#scheduleEpisode(partner)) instanceof VoidError);
  }

  async #rerunRandomEpisodeAsControl(): Promise<boolean> {
    const { store, hasTask } = this.#options;
    await Promise.allSettled(this.#pendingEpisodes.values());
    const others = store.listEpisodes().filter(({ task }) => !this.#otherEpisodeResults.has(task) && hasTask(task));
    const withCalls = others.filter(({ calls }) => calls > 0);
    const choices = withCalls.length > 0 ? withCalls : others;
    // Chosen at random, since a fixed episode that has started to fail would pause every run.
    const episode = choices[Math.floor(Math.random() * choices.length)];
    return episode !== undefined && this.#rerunEpisodeAsControl(episode);
  }

  /**
   * Runs a scored episode again without recording it, and returns false if it is void. A stored score does not show
   * that the infrastructure works now, and a health check may pass during an outage.
   */
  #rerunEpisodeAsControl(key: EpisodeKey): Promise<boolean> {
    return this.#withWorker(() => this.#executeEpisodeWithinCap(key, () => true)).catch((error) => {
      if (error instanceof VoidError) return false;
      this.#stopError ??= error;
      throw error;
    });
  }

  /** As `#scheduleEpisode`, but an episode that stayed void in this run is not tried again. */
  #scheduleEpisodeUnlessVoid(key: EpisodeKey): EpisodeResult | Promise<EpisodeResult> {
    return this.#voidEpisodes.get(serializeEpisodeKey(key))?.error ?? this.#scheduleEpisode(key);
  }

  /** Runs an episode unless it is pending or scored. One that stayed void continues its trials, so it gets one try. */
  #scheduleEpisode(key: EpisodeKey): EpisodeResult | Promise<EpisodeResult> {
    const id = serializeEpisodeKey(key);
    const existing = this.#pendingEpisodes.get(id) ?? this.#options.store.getEpisode(key);
    if (existing) return existing;
    const trials = this.#voidEpisodes.get(id)?.trials ?? [];
    this.#voidEpisodes.delete(id);
    const pending = this.#withWorker(async () => {
      try {
        const result = await this.#runEpisodeWithRetries(key, trials);
        this.#pendingEpisodes.delete(id);
        if (result instanceof VoidError) this.#voidEpisodes.set(id, { error: result, trials });
        return result;
      } catch (error) {
        this.#stopError ??= error;
        throw error;
      }
    });
    this.#pendingEpisodes.set(id, pending);
    return pending;
  }

  /** Carries out the actions for the subject `episode`, and appends to `trials`. */
  async #runEpisodeWithRetries(key: EpisodeKey, trials: Trial[]): Promise<EpisodeResult> {
    const { store, runServiceControl, onVoidEpisode } = this.#options;
    for (;;) {
      const exclusionReason = this.excludedTasks.get(key.task);
      if (exclusionReason !== undefined) return new VoidError("task", exclusionReason);
      try {
        return await this.#executeEpisodeWithinCap(key, (episode) => this.#recordEpisode(key, episode));
      } catch (error) {
        if (!(error instanceof VoidError)) throw error;
        this.counts.voids++;
        onVoidEpisode(key, error.message);
        const voidId = store.recordVoidEpisode(key, error.message);
        trials.push(createFailedTrialFromVoidError(error));
        const { kind, controlError } = await runInfrastructureHealthChecks({ subject: "episode", trials }, (control) =>
          runServiceControl(control, key),
        );
        if (kind === "pause") {
          const isPausable = controlError instanceof VoidError || controlError instanceof InputError;
          throw isPausable ? new PauseError(controlError.message) : controlError;
        }
        store.markVoidIsolated(voidId);
        if (kind === "exclude") this.excludedTasks.set(key.task, error.message);
        if (kind !== "retry") return error;
      }
    }
  }

  /** `onFinish` runs while the episode still counts as running, so that `maxEpisodes` cannot be exceeded. */
  async #executeEpisodeWithinCap<T>(key: EpisodeKey, onFinish: (episode: Episode) => T): Promise<T> {
    if (this.#stopError) throw this.#stopError;
    this.#assertBelowEpisodeCap();
    this.#runningCount++;
    try {
      return onFinish(await this.#options.executeEpisode(key));
    } finally {
      this.#runningCount--;
    }
  }

  #assertBelowEpisodeCap(): void {
    const { maxEpisodes } = this.#options;
    if (maxEpisodes !== null && this.counts.episodes + this.#runningCount >= maxEpisodes) {
      throw new BudgetExceededError(`--max-episodes ${maxEpisodes} is reached`);
    }
  }

  #recordVoidAsHarnessCrash(key: EpisodeKey, { source, message }: VoidError): EpisodeRow {
    this.#assertBelowEpisodeCap();
    return this.#recordEpisode(key, {
      outcome: "crash",
      reward: 0,
      failureClass: `${source.toUpperCase()}_ERROR`,
      error: message,
      report: `This kept failing for this harness, while the other in its pair was scored: ${message}`,
      usage: NO_USAGE,
      seconds: 0,
      commands: 0,
      trajectory: null,
    });
  }

  #recordEpisode(key: EpisodeKey, episode: Episode): EpisodeRow {
    const { outcome, reward, failureClass, error, usage, seconds, commands, toolCalls = null } = episode;
    const cost = {
      calls: usage.calls,
      tokens: sumInputAndOutputTokens(usage),
      usd: usage.usd,
      seconds,
      commands,
      toolCalls,
    };
    const row = { ...key, outcome, reward, failureClass, error, ...cost };
    this.#options.store.recordEpisode(row, episode);
    this.counts.episodes++;
    this.#options.onEpisodeScored(row, false);
    return row;
  }
}

function createRepeatedVoidError(task: string, { message }: VoidError, hasPaused: boolean): PauseError {
  return new PauseError(
    hasPaused
      ? `${task} is still void after a resume, and no control episode succeeded: ${message}`
      : `${task} was void ${MAX_TRIES} times in a row: ${message}. If that recurs after a resume while other episodes work, the task is set aside, or scores 0 for a harness that alone fails on it`,
  );
}

function serializeEpisodeKey({ step, phase, harnessId, task, repeat }: EpisodeKey): string {
  return JSON.stringify([step, phase, harnessId, task, repeat]);
}
