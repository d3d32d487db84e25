import type { Arm } from "../arm/arm.ts";
import type { EpisodeController } from "../episode/controller.ts";
import type { Limits, Termination } from "../episode/episode.ts";
import type { Kwargs } from "../harbor/settings.ts";
import { extractGuideFiles, type Harness } from "../harness/harness.ts";
import type { TaskEnvironment } from "../task/environment.ts";
import { getErrorMessage, InputError } from "../util/errors.ts";
import type { ExportedHarness } from "./harbor-command.ts";

/** Runs one kind of harness in any TaskEnvironment. Stateless: `setUp` and `run` may be in different processes. */
export interface Agent {
  /** The agent's name in trajectories. */
  readonly id: string;
  /** The agent's name in messages. */
  readonly name: string;
  /** A harness that has this file belongs to this agent. */
  readonly entryFile: string;
  /** Used when `--runner` is not given. It is hashed into campaign ids, so it must not change. */
  readonly defaultRunner?: "harbor";
  /** The file in references/ that describes the harness API to the proposer. Omitted for the TypeScript API. */
  readonly referenceFile?: string;
  /** Throws InputError for `settings` that cannot work on any machine. */
  assertSettings(settings: AgentSettings, harness: Harness): void;
  /** Lists what this machine lacks, each with its fix. */
  findProblems?(settings: AgentSettings): Promise<string[]>;
  /** Versions of the programs, outside the harness, that scores depend on. */
  getVersions?(): Promise<Record<string, string>>;
  /** Returns why `harness` cannot run, or null. Runs none of its code outside a sandbox. */
  validateHarness(harness: Harness, options: ValidationOptions): Promise<string | null>;
  /** Host directories to mount read-only. A remote environment gets none, and `setUp` uploads what it needs. */
  getMounts?(): { source: string; target: string }[];
  /** Runs no harness code, so a failure is never scored. */
  setUp?(environment: TaskEnvironment, options: AgentOptions): Promise<void>;
  /**
   * Must call `controller.startAgentClock()` before any harness code runs, make every model call through
   * `controller`, and settle once `controller.signal` aborts. A rejection is not scored.
   */
  run(environment: TaskEnvironment, controller: EpisodeController, options: AgentRunOptions): Promise<Termination>;
  /** Formats the `harbor run` command line for an exported harness. */
  formatHarborCommand(exported: ExportedHarness): string;
}

export interface AgentSettings {
  agentKwargs: Kwargs;
  /** The `provider/model` that the agent calls directly, without the gateway. */
  directModel: string | null;
}

export interface AgentOptions extends AgentSettings {
  harness: Harness;
  arm: Pick<Arm, "name" | "policy"> | null;
  scratchDir: string;
  /** Attributes for the agent's own spans. */
  tags: Record<string, string>;
  signal: AbortSignal;
}

export type ValidationOptions = Pick<AgentOptions, "agentKwargs" | "scratchDir" | "signal">;

export interface AgentRunOptions extends AgentOptions {
  instruction: string;
  model: string;
  limits: Limits;
}

/** `Agent.assertSettings` for an agent that always uses the gateway, and accepts only `knownKwargs`. */
export function assertGatewayAgentSettings(settings: AgentSettings, knownKwargs: string[] = []): void {
  if (settings.directModel)
    throw new InputError("--direct-access is for installed agents, such as --seed pydantic-deep");
  const unknownKwarg = Object.keys(settings.agentKwargs).find((name) => !knownKwargs.includes(name));
  if (unknownKwarg) {
    throw new InputError(
      `--agent-kwarg ${unknownKwarg} is unknown: this harness takes ${knownKwargs.join(", ") || "none"}`,
    );
  }
}

/** Appends the arm's policy and the guide's path, for an agent whose only input is an instruction. */
export function buildAgentInstruction({ instruction, arm, harness }: AgentRunOptions): string {
  const guideHint = extractGuideFiles(harness).has("SKILL.md") && "A guide to the tools is in /guide/SKILL.md.";
  return [instruction, arm?.policy, guideHint].filter(Boolean).join("\n\n");
}

/** Converts a check that rejects to a list of at most one problem. */
export function convertRejectionToProblems(check: Promise<unknown>): Promise<string[]> {
  return check.then(
    () => [],
    (error) => [getErrorMessage(error)],
  );
}
