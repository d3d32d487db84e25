import { z } from "zod";

export const OBJECTIVES = ["reward", "reward-then-cost"] as const;
export type Objective = (typeof OBJECTIVES)[number];

const costSchema = z.object({ tokens: z.number(), usd: z.number().nullable() });

/** The fields of a scored episode that the search uses. */
const scoreSchema = costSchema.extend({
  reward: z.number(),
  /** The harness threw. */
  crashed: z.boolean().optional(),
});
export type Score = z.infer<typeof scoreSchema>;

/** Together with a step index, identifies one episode of a campaign. */
export const episodeSpecSchema = z.object({
  phase: z.enum(["rollout", "screen", "gate", "verdict"]),
  harnessId: z.string(),
  task: z.string(),
  repeat: z.int(),
});
export type EpisodeSpec = z.infer<typeof episodeSpecSchema>;

const sampleSchema = episodeSpecSchema.extend(scoreSchema.shape);
export type Sample = z.infer<typeof sampleSchema>;

const attemptSchema = costSchema.extend({
  /** Counts from 1. Null for a harness that the user submitted. */
  attempt: z.int().nullable(),
  parentId: z.string(),
  hypothesis: z.string(),
});

export const proposalSchema = z.discriminatedUnion("kind", [
  attemptSchema.extend({ kind: z.literal("candidate"), id: z.string() }),
  attemptSchema.extend({
    kind: z.literal("rejected"),
    problem: z.enum(["invalid", "cut-off", "duplicate"]),
    reason: z.string(),
  }),
]);
export type Proposal = z.infer<typeof proposalSchema>;
export type Candidate = Extract<Proposal, { kind: "candidate" }>;

const decisionSchema = z.object({
  candidateId: z.string(),
  /**
   * `promote` and `keep` end a complete gate; `keep` keeps the incumbent. `drop` stops early.
   * `promising` passed its screen, and may be built on or gated later.
   */
  kind: z.enum(["promote", "keep", "drop", "promising"]),
  /** The candidate's mean reward minus its rival's; null when no pair was scored. */
  lead: z.number().nullable(),
  /** One human-readable sentence. */
  reason: z.string(),
});
export type Decision = z.infer<typeof decisionSchema>;

/** The unit of commit. The list of steps is the search's whole state. */
export const stepSchema = z.object({
  /** Counts from 0. */
  index: z.int(),
  /** Null for rollouts, and for the gate of an earlier candidate. */
  proposal: proposalSchema.nullable(),
  /** In request order, not completion order. */
  samples: z.array(sampleSchema),
  /** The excluded tasks: one side could not be scored, so they count for neither. */
  setAside: z.array(z.string()),
  decision: decisionSchema.nullable(),
  /** The incumbent after this step. */
  servedId: z.string(),
});
export type Step = z.infer<typeof stepSchema>;
