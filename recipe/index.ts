export {
  type Campaign,
  resumeCampaign,
  runCampaign,
  type Submission,
  submitHarness,
} from "./campaign/campaign.ts";
export { type DryRun, dryRun } from "./campaign/commands/dry-run.ts";
export {
  type Comparison,
  compare,
  type EvaluateOptions,
  evaluate,
} from "./campaign/commands/evaluate.ts";
export type { Evaluation } from "./campaign/commands/evaluation.ts";
export type { Event } from "./campaign/events.ts";
export type { CampaignOptions } from "./campaign/plan.ts";
export type { RunOptions } from "./campaign/run-config.ts";
export type {
  ChatError,
  ChatReply,
  ChatRequest,
  ExecOptions,
  ExecResult,
  HarnessContext,
  Message,
  Tool,
  ToolCall,
} from "./episode/context.ts";
export type { Files, Harness } from "./harness/harness.ts";
export type { Draft, Evidence, ProposeRequest, Proposer } from "./proposer/proposer.ts";
export { exportHarness } from "./report/export/export-harness.ts";
export type { HarnessExportResult } from "./report/json-formats.ts";
export type { CustomEpisodes, CustomResult, CustomTask } from "./runner/custom.ts";
export type { Verdict } from "./search/verdict.ts";
export type { Summary } from "./store/summary.ts";
export { InputError, PauseError, VoidError } from "./util/errors.ts";
