import { z } from "zod";
import type { Harness } from "../harness/harness.ts";
import { NO_USAGE } from "../model/usage.ts";
import { type SplitOptions, splitSearchAndHeldOutTasks } from "../task/split.ts";
import type { Suite, TaskInfo } from "../task/task.ts";
import { MAX_REWARD } from "../task-package/reward.ts";
import { InputError, VoidError } from "../util/errors.ts";
import { computeHash } from "../util/hash.ts";
import { EMPTY_AGENT_RUN } from "./run-agent.ts";
import type { Runner, RunnerSettings } from "./runner.ts";

export interface CustomTask {
  name: string;
  /** Shown to the proposer, and part of the campaign's id. */
  instruction?: string;
  /** Tasks of one family are variations of each other, and are not counted as independent. */
  family?: string;
}

const resultSchema = z.object({
  reward: z.number().min(-MAX_REWARD).max(MAX_REWARD),
  tokens: z.number().nonnegative().default(0),
  /** What went wrong, for the proposer to read. */
  report: z.string().default(""),
  failureClass: z.string().nullable().default(null),
});
export type CustomResult = z.input<typeof resultSchema>;

/** A caller's own function for scoring a harness's files. */
export interface CustomEpisodes {
  /** Part of the campaign's id: change it whenever `run` starts to score differently. */
  name: string;
  tasks: readonly CustomTask[];
  /** Throw VoidError for an attempt that must not be scored. Any other error stops the run. */
  run(episode: {
    harness: Harness;
    task: TaskInfo;
    repeat: number;
    signal: AbortSignal;
  }): Promise<CustomResult> | CustomResult;
  /** What the files are and how they are used, in Markdown, for a model that proposes. */
  description?: string;
}

export function createCustomSuite(custom: CustomEpisodes, split: SplitOptions): Suite<TaskInfo> {
  const all = custom.tasks.map(({ name, family = name, instruction = "" }) => ({
    name,
    family,
    instruction,
    hash: computeHash([name, family, instruction]),
    literals: [],
  }));
  if (all.length === 0 || new Set(all.map(({ name }) => name)).size < all.length) {
    throw new InputError("episodes.tasks needs at least one task, and a different name for each");
  }
  const { search, heldOut } = splitSearchAndHeldOutTasks(all, split);
  return {
    name: custom.name,
    objective: "reward",
    defaultArm: null,
    graderVersion: "",
    all,
    search,
    getHeldOutTasks: () => heldOut,
    getFamiliarTasks: () => [],
    generated: false,
    privateDirs: [],
  };
}

export function createCustomRunner(custom: CustomEpisodes, settings: RunnerSettings): Runner {
  if (settings.maxTokens !== undefined || settings.maxUsd !== undefined) {
    throw new InputError("your own episodes are not metered, so cap them with maxEpisodes");
  }
  return {
    usesGateway: false,
    identity: { runner: `custom ${custom.name}` },
    harnessApi: custom.description ?? "The files are scored by the user's own function.",
    getVersions: async () => ({}),
    findProblems: async () => [],
    validateHarness: async () => null,
    async runEpisode(harness, task, { repeat, signal }) {
      const startedAt = performance.now();
      const output = await Promise.try(() => custom.run({ harness, task, repeat, signal })).catch((error) => {
        // A sandbox error would be probed with the `nop` harness, which the caller's function does not know.
        throw error instanceof VoidError && error.source === "sandbox" ? new VoidError("server", error.message) : error;
      });
      const result = resultSchema.safeParse(output);
      if (!result.success) {
        throw new InputError(`episodes.run on ${task.name}: ${z.prettifyError(result.error)}`);
      }
      const { tokens, ...grade } = result.data;
      const usage = { ...NO_USAGE, inputTokens: tokens, usd: null };
      const seconds = (performance.now() - startedAt) / 1000;
      return { ...grade, ...EMPTY_AGENT_RUN, usage, seconds };
    },
  };
}
