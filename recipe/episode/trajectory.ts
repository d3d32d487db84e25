/** The subset of Harbor's ATIF v1.7 that Lorimer writes. Keys outside the format go in `extra`. */
export interface Trajectory {
  schema_version: string;
  session_id?: string;
  agent: { name: string; version: string; model_name?: string; tool_definitions?: JsonObject[]; extra?: JsonObject };
  steps: TrajectoryStep[];
  final_metrics?: {
    total_prompt_tokens?: number;
    total_completion_tokens?: number;
    total_cached_tokens?: number;
    total_cost_usd?: number;
    total_steps?: number;
  };
  extra?: JsonObject;
}

export interface TrajectoryStep {
  step_id: number;
  source: "system" | "user" | "agent";
  message: string;
  timestamp?: string;
  model_name?: string;
  reasoning_effort?: string;
  reasoning_content?: string;
  llm_call_count?: number;
  tool_calls?: { tool_call_id: string; function_name: string; arguments: JsonObject; extra?: JsonObject }[];
  observation?: { results: { source_call_id?: string; content?: string; extra?: JsonObject }[] };
  metrics?: {
    prompt_tokens?: number;
    completion_tokens?: number;
    cached_tokens?: number;
    cost_usd?: number;
    extra?: JsonObject;
  };
  extra?: JsonObject;
}

export function listStepToolOutputs(step: TrajectoryStep): string[] {
  return (step.observation?.results ?? []).map(({ content }) => content ?? "");
}

type JsonObject = Record<string, unknown>;
