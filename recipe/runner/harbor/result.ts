import { z } from "zod";

/** What Harbor records of a trial, or of one step of it. */
const recordSchema = z.object({
  step_name: z.string().optional(),
  exception_info: z.object({ exception_type: z.string(), exception_message: z.string() }).nullish(),
  verifier_result: z.object({ rewards: z.record(z.string(), z.number()).nullable() }).nullish(),
  agent_execution: z.object({ started_at: z.string(), finished_at: z.string() }).nullish(),
});
export type TrialRecord = z.infer<typeof recordSchema>;

export const trialSummarySchema = z.object({
  trial: recordSchema,
  /** The steps that were reached; none for a task without steps. */
  steps: z.array(recordSchema),
  stepCount: z.int(),
  /** Only the last step's reward counts, instead of the mean. */
  finalOnly: z.boolean(),
});
export type TrialSummary = z.infer<typeof trialSummarySchema>;

/** `dir` holds the trial's files. */
export type TrialResult = TrialSummary & { dir: string };
