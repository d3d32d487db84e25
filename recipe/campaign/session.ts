import { setMaxListeners } from "node:events";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { listVerifierAndCommandOutputs } from "../episode/episode.ts";
import { buildEpisodeSpanAttributes, createTracerIfEnabled } from "../episode/tracing.ts";
import { type Harness, NOP } from "../harness/harness.ts";
import { Ledger } from "../model/ledger.ts";
import { hideDirectoriesFromSandboxes } from "../sandbox/bubblewrap/mounts.ts";
import { removeOrphanedTempDirectories, removeStaleScratchResources } from "../sandbox/temp-directory.ts";
import { DiskMonitor } from "../store/disk-monitor.ts";
import { type EpisodeKey, getEpisodeDirectory } from "../store/episode-files.ts";
import { getDatabasePath } from "../store/reader.ts";
import type { CampaignHeader, CampaignStatus } from "../store/rows.ts";
import { CampaignStore, createDirectoryMovedError } from "../store/store.ts";
import type { TaskInfo } from "../task/task.ts";
import { convertTransientErrorToPause, getErrorMessage, InputError, PauseError } from "../util/errors.ts";
import { createSecretRedactor } from "../util/redaction.ts";
import { removeScratchDirectory } from "../util/scratch-directory.ts";
import type { Endpoints } from "./endpoints.ts";
import type { CampaignUsage, Event } from "./events.ts";
import { assertPricesKnown, GatewayPool, selectRequiredEndpoints } from "./gateways.ts";
import { openEventLog } from "./log.ts";
import { assertRunCanStart } from "./preflight.ts";
import type { RunConfig } from "./run-config.ts";
import { EpisodeScheduler } from "./scheduler.ts";
import { getBudgetCaps } from "./settings.ts";

type StartedEvent = Extract<Event, { type: "started" }>;
type SessionBody = (session: Session) => Promise<CampaignStatus>;

export interface SessionOptions {
  config: RunConfig;
  dir: string;
  header: CampaignHeader;
  /** The tasks that the preflight checks. More may be added to `Session.tasks`. */
  tasks: readonly TaskInfo[];
  usesProposerModel: boolean;
  /** Called last, on success or failure, while the store is still open. */
  onSessionStop?(store: CampaignStore): void;
}

/** One driver's run of a campaign or a measurement. Owns its store, log, gateways and scheduler. */
export class Session {
  readonly store: CampaignStore;
  readonly scratchDir: string;
  readonly tasks = new Map<string, TaskInfo>();
  readonly scheduler: EpisodeScheduler;
  readonly ledger: Ledger;
  readonly isResumed: boolean;
  readonly gateways: GatewayPool;
  readonly #config: RunConfig;
  readonly #log;
  readonly #diskMonitor: DiskMonitor;
  readonly #onSessionStop;
  readonly #harnesses = new Map<string, Harness>();
  #tracer: Awaited<ReturnType<typeof createTracerIfEnabled>> = null;
  #pendingHealthCheck: Promise<void> | undefined;

  private constructor(
    store: CampaignStore,
    { config, dir, header, tasks, onSessionStop }: SessionOptions,
    endpoints: Endpoints,
  ) {
    this.store = store;
    const { settings, harnesses, secrets } = config;
    this.#config = config;
    this.#onSessionStop = onSessionStop;
    this.scratchDir = join(dir, "scratch");
    this.isResumed = store.hasCampaign();
    const caps = getBudgetCaps(settings);
    // The ledger may reject `caps`, so it is created before `recordRunStart` stores them.
    const spend = this.isResumed ? store.getCampaignSpend({ inFlight: true }) : undefined;
    this.ledger = new Ledger({ caps, spend, journal: store });
    this.gateways = new GatewayPool({ config, endpoints, ledger: this.ledger, successfulRequests: store });
    store.recordRunStart(basename(dir), header, harnesses);
    this.#log = openEventLog(dir, { scripted: header.scripted, redact: createSecretRedactor(secrets) });
    this.#diskMonitor = new DiskMonitor(dir);
    for (const task of tasks) this.tasks.set(task.name, task);
    this.scheduler = new EpisodeScheduler({
      store,
      workers: settings.workers,
      maxEpisodes: caps.episodes,
      executeEpisode: (key) => this.#executeEpisode(key),
      hasTask: (task) => this.tasks.has(task),
      runServiceControl: (control, key) =>
        control === "empty-episode" ? this.#executeEpisode(key, NOP) : this.#checkEndpointHealth(),
      onEpisodeScored: (episode, recalled) => this.emitEvent({ type: "episode", episode, recalled, used: this.used }),
      onVoidEpisode: (key, reason) => this.emitEvent({ type: "void", key, reason, used: this.used }),
    });
  }

  /** Runs the preflight checks before anything is created or spent, then runs `body` and records its final status. */
  static async run(options: SessionOptions, body: SessionBody): Promise<void> {
    const { config, dir, tasks, usesProposerModel } = options;
    let store: CampaignStore | undefined;
    try {
      await assertRunCanStart(config, tasks, { isStored: existsSync(getDatabasePath(dir)) });
      const endpoints = selectRequiredEndpoints(config, usesProposerModel);
      await assertPricesKnown(config, endpoints);
      store = CampaignStore.open(dir, createSecretRedactor(config.secrets));
      await new Session(store, options, endpoints).#runWithSetupAndShutdown(body);
    } catch (error) {
      throw config.signal.aborted ? config.signal.reason : convertTransientErrorToPause(error);
    } finally {
      store?.close();
    }
  }

  get used(): CampaignUsage {
    return { ...this.scheduler.counts, spend: this.ledger.spend };
  }

  emitEvent(event: Event): void {
    this.#log.write(event);
    this.#config.onEvent(event);
  }

  emitStartedEvent(progress: Pick<StartedEvent, "servedId" | "candidates" | "iterations" | "episodesAhead">): void {
    const { store, isResumed: resumed, used } = this;
    const { arm, scripted } = store.getCampaignHeader();
    const caps = getBudgetCaps(this.#config.settings);
    this.emitEvent({
      type: "started",
      id: store.getCampaignId(),
      dir: store.dir,
      arm,
      scripted,
      resumed,
      caps,
      used,
      ...progress,
    });
  }

  /** Throws PauseError if the directory has moved or its disk is full, so that no harness or task is blamed. */
  assertStorageAvailable(): void {
    this.store.assertDirectoryNotMoved();
    this.#diskMonitor.assertFreeSpace();
  }

  getHarness(id: string): Harness {
    return this.#harnesses.getOrInsertComputed(id, () => this.store.getHarness(id));
  }

  async #runWithSetupAndShutdown(body: SessionBody): Promise<void> {
    const { signal, settings } = this.#config;
    let status: CampaignStatus;
    try {
      setMaxListeners(0, signal);
      hideDirectoriesFromSandboxes([settings.work]);
      await removeStaleScratchResources(this.scratchDir);
      await removeOrphanedTempDirectories();
      mkdirSync(this.scratchDir, { recursive: true });
      this.#tracer = await createTracerIfEnabled();
      status = await body(this);
    } catch (thrown) {
      // If the directory has moved, that is the root cause of `thrown`.
      const error = this.store.isAtOriginalPath ? thrown : createDirectoryMovedError(this.store.dir);
      await this.#shutDownSession(getCampaignStatusForError(convertTransientErrorToPause(error), signal));
      // Invalid input, such as a wrong model name, must not leave an empty campaign behind.
      if (error instanceof InputError && !this.isResumed && this.store.hasNoBilledWork()) {
        rmSync(this.store.dir, { recursive: true });
      }
      throw error;
    }
    await this.#shutDownSession(status);
  }

  async #shutDownSession(status: CampaignStatus): Promise<void> {
    await this.scheduler.stopAndWaitForEpisodes();
    this.#diskMonitor.close();
    await this.gateways.close();
    const warning = await this.#tracer?.close();
    if (warning) process.emitWarning(warning);
    // After a move, `scratchDir` may belong to another driver.
    if (this.store.isAtOriginalPath) await removeScratchDirectory(this.scratchDir);
    this.emitEvent({ type: "stopped", status, used: this.used });
    this.#log.close();
    try {
      this.store.setCampaignStatus(status);
    } finally {
      this.#onSessionStop?.(this.store);
    }
  }

  async #executeEpisode(key: EpisodeKey, harness = this.getHarness(key.harnessId)) {
    const { signal, runner } = this.#config;
    signal.throwIfAborted();
    this.assertStorageAvailable();
    const { target: gateway } = await this.gateways.getGateways();
    const logsPath = getEpisodeDirectory(this.store.dir, key);
    const trial = relative(join(this.store.dir, "episodes"), logsPath);
    const tags = buildEpisodeSpanAttributes({
      campaign: basename(this.store.dir),
      candidate: harness.id,
      task: key.task,
      trial,
      logsPath,
    });
    const task = this.tasks.get(key.task) as TaskInfo;
    const startedAt = performance.now();
    const running = runner.runEpisode(harness, task, {
      gateway,
      scratchDir: this.scratchDir,
      repeat: key.repeat,
      signal,
      tags,
    });
    const [settled] = await Promise.allSettled([running]);
    // Ctrl-C also reaches the sandboxes, and an episode that it kills must be neither scored nor void.
    signal.throwIfAborted();
    if (settled.status === "rejected" || settled.value.reward < 1) {
      this.assertStorageAvailable();
      const outputs =
        settled.status === "rejected"
          ? [getErrorMessage(settled.reason)]
          : listVerifierAndCommandOutputs(settled.value);
      this.#diskMonitor.assertDiskNotFullSince(startedAt, outputs);
    }
    const episode = await running;
    // Control episodes (`NOP`, or a replay of a scored episode) are not traced.
    if (this.#tracer && harness.id === key.harnessId && !this.store.getEpisode(key)) {
      this.#tracer.enqueueEpisodeSpans(episode, tags);
    }
    return episode;
  }

  /** Concurrent callers share one health check. */
  async #checkEndpointHealth(): Promise<void> {
    const { target } = await this.gateways.getGateways();
    this.#pendingHealthCheck ??= target?.checkModelEndpointHealth(this.#config.signal).finally(() => {
      this.#pendingHealthCheck = undefined;
    });
    await this.#pendingHealthCheck;
  }
}

function getCampaignStatusForError(error: unknown, signal: AbortSignal): CampaignStatus {
  if (signal.aborted) return { state: "interrupted", reason: "it was told to stop" };
  return { state: error instanceof PauseError ? "paused" : "failed", reason: getErrorMessage(error) };
}
