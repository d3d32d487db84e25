import { z } from "zod";
import { OUTCOMES } from "../episode/episode.ts";
import { ACCOUNTS } from "../model/ledger.ts";
import { usageSchema } from "../model/usage.ts";
import { episodeSpecSchema, OBJECTIVES } from "../search/step.ts";
import { STRATEGIES } from "../search/strategies/registry.ts";
import { verdictSchema } from "../search/verdict.ts";

/** The values that apply to settings that the user omits. A campaign keeps those that it started with. */
const settingDefaultsSchema = z.object({
  seed: z.string(),
  suite: z.string(),
  api: z.string(),
  strategy: z.string(),
  /** Applies when no cap is set. */
  iterations: z.int(),
  repeats: z.int(),
  lookahead: z.int(),
  /** Applies to tasks that have no split of their own. */
  holdout: z.number(),
  randomSeed: z.int(),
  episodeTurns: z.int(),
  episodeTokens: z.int(),
  outputBytes: z.int(),
  /** When absent, the suite and the strategy determine these two. */
  objective: z.enum(OBJECTIVES).optional(),
  arm: z.string().nullable().optional(),
});
export type SettingDefaults = z.infer<typeof settingDefaultsSchema>;

/** State hashes by task name. Null means that it is unknown whether the task has changed. */
const taskHashesSchema = z.record(z.string(), z.string().nullable());

/** Which of a campaign's inputs Lorimer supplied, so that a later release can recognize the same command. */
const originSchema = z.object({
  defaults: settingDefaultsSchema,
  /** The name of the built-in seed; null for a directory. */
  seed: z.string().nullable(),
  hasBuiltInGuide: z.boolean(),
  hasBuiltInSuite: z.boolean(),
  /** The arm's policy, as the model is told it. */
  policy: z.string().nullable(),
  tasks: z.object({ search: taskHashesSchema, heldOut: taskHashesSchema }),
});
export type CampaignOrigin = z.infer<typeof originSchema>;

/** Written when a campaign starts. Only `settings` changes afterwards. */
export const headerSchema = z.object({
  createdAt: z.iso.datetime(),
  /** The named parts that the id hashes. */
  identity: z.record(z.string(), z.string()),
  /** Of the grader and the tools. A campaign cannot continue with other versions. */
  versions: z.record(z.string(), z.string()),
  /** As last run, for `resume`. */
  settings: z.record(z.string(), z.unknown()),
  seedId: z.string(),
  arm: z.string().nullable(),
  suite: z.string(),
  model: z.string().nullable(),
  /** The proposer's model; null for a command or a caller's own function, which are not metered. */
  proposerModel: z.string().nullable(),
  objective: z.enum(OBJECTIVES),
  strategy: z.enum(STRATEGIES),
  /** The search tasks. */
  tasks: z.array(z.object({ name: z.string(), family: z.string() })),
  /** The models were the demo's scripts. Every output must say so. */
  scripted: z.boolean(),
  /** Absent in a measurement, and in a campaign that only 0.1.0 has run. */
  origin: originSchema.optional(),
});
export type CampaignHeader = z.infer<typeof headerSchema>;

export const statusSchema = z.object({
  state: z.enum(["running", "finished", "paused", "interrupted", "failed"]),
  /** Why it stopped. */
  reason: z.string(),
  /** For a finished run, the budget settings that it ran with. */
  budget: z.string().optional(),
});
export type CampaignStatus = z.infer<typeof statusSchema>;

export const spendSchema = z.record(z.enum(ACCOUNTS), usageSchema);

/** A scored episode. */
export const episodeRowSchema = episodeSpecSchema.extend({
  step: z.int(),
  outcome: z.enum(OUTCOMES),
  reward: z.number(),
  failureClass: z.string().nullable(),
  error: z.string().nullable(),
  calls: z.int(),
  tokens: z.number(),
  usd: z.number().nullable(),
  seconds: z.number(),
  commands: z.int(),
  /** For version-control tasks, the agent's commands by tool. */
  toolCalls: z.record(z.string(), z.number()).nullable(),
});
export type EpisodeRow = z.infer<typeof episodeRowSchema>;

export const verdictRowSchema = z.object({
  /** Counts from 0. */
  round: z.int(),
  servedId: z.string(),
  repeats: z.int(),
  /** `search` when there were too few tasks to hold any out. */
  on: z.enum(["held-out", "search"]),
  /** How many verdicts have used these same tasks, this one included. */
  uses: z.int(),
  /** Served (B) against seed (A). Null when every task was excluded. */
  verdict: verdictSchema.nullable(),
  /** The same on fresh instances of the searched scenarios. It is only reported. */
  familiar: verdictSchema.nullable(),
});
export type VerdictRow = z.infer<typeof verdictRowSchema>;
