import type { Arm } from "../arm/arm.ts";
import type { Episode, Limits } from "../episode/episode.ts";
import type { Kwargs } from "../harbor/settings.ts";
import type { Harness } from "../harness/harness.ts";
import type { Gateway } from "../model/chat.ts";
import type { SandboxKind } from "../sandbox/sandbox.ts";
import type { Suite, TaskInfo } from "../task/task.ts";

/** Runs episodes, any number at once: in local sandboxes, under Harbor, or in a caller's function. */
export interface Runner {
  /** Whether its harnesses call the target model through the gateway. */
  readonly usesGateway: boolean;
  /** The runner's part of a campaign id. Keys and values are hashed. */
  readonly identity: Record<string, string>;
  readonly limits?: Limits;
  /** Markdown that describes the harness API to the proposer. Undefined for the TypeScript API. */
  readonly harnessApi?: string;
  /** Versions of the programs that scores depend on. */
  getVersions(): Promise<Record<string, string>>;
  /** Lists what this machine lacks to run `tasks`, each with its fix. */
  findProblems(tasks: readonly TaskInfo[], signal?: AbortSignal): Promise<string[]>;
  /** Returns why `harness` cannot run, or null. */
  validateHarness(harness: Harness, options: { scratchDir: string; signal: AbortSignal }): Promise<string | null>;
  /**
   * Opens an environment, runs the harness's agent in it and grades the result. Throws VoidError,
   * PauseError, BudgetExceededError or the signal's reason, and leaves nothing running.
   */
  runEpisode(harness: Harness, task: TaskInfo, options: EpisodeOptions): Promise<Episode>;
}

export interface EpisodeOptions {
  /** Null when only `oracle` and `nop` run. */
  gateway: Gateway | null;
  scratchDir: string;
  repeat: number;
  signal: AbortSignal;
  /** Attributes for an installed agent's own spans. */
  tags: Record<string, string>;
}

export interface RunnerOptions {
  settings: RunnerSettings;
  suite: Pick<Suite, "graderVersion" | "findProblems">;
  arm: Arm | null;
  /** The seed of a campaign, or the harnesses to measure. */
  harnesses: readonly Harness[];
}

/** The user settings that select and configure a runner, under the names of their flags. */
export interface RunnerSettings {
  runner?: "lorimer" | "harbor";
  sandbox?: SandboxKind;
  environment?: string;
  environmentKwarg: Kwargs;
  agentKwarg: Kwargs;
  passEnv: string[];
  directAccess: boolean;
  model?: string;
  effort?: string;
  maxTokens?: number;
  maxUsd?: number;
  episodeTimeout?: number;
  episodeTurns: number;
  episodeTokens: number;
  outputBytes: number;
}

/** The keys and their order are hashed into campaign ids. */
export function getEpisodeLimits(settings: RunnerSettings): Limits {
  return {
    timeoutSec: settings.episodeTimeout ?? null,
    turns: settings.episodeTurns,
    tokens: settings.episodeTokens,
    outputBytes: settings.outputBytes,
  };
}
