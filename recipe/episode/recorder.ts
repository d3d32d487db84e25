import type { ChatRejection, ChatReply, ChatRequest, Message, ToolCall } from "../model/chat.ts";
import type { Usage } from "../model/usage.ts";
import type { SandboxExecOptions, SandboxExecResult } from "../sandbox/sandbox.ts";
import { computeHash } from "../util/hash.ts";
import { truncateMiddle } from "../util/truncate.ts";
import type { Trajectory, TrajectoryStep } from "./trajectory.ts";

/** The `function_name` of a command among a step's tool calls. */
const EXEC_TOOL_NAME = "exec";

/** After this many characters are stored, each further text is truncated to `MAX_OVERFLOW_CHARS`. */
const MAX_TOTAL_CHARS = 16 * 1024 * 1024;
const MAX_OVERFLOW_CHARS = 200;
const MAX_MESSAGE_CHARS = 1024 * 1024;
/** Small, because the part of an output that the model is shown is stored again as a message. */
const MAX_OUTPUT_CHARS = 4_000;
const MAX_STEPS = 20_000;

type StepFields = Omit<TrajectoryStep, "step_id">;

/**
 * Builds an episode's trajectory. A message is stored once, when it is first sent. A reply's `extra.prompt_steps`
 * lists the steps that its request contained.
 */
export class TrajectoryRecorder {
  readonly #agent: Trajectory["agent"];
  readonly #effort: string | null;
  readonly #steps: TrajectoryStep[] = [];
  /** One id for each occurrence of the message within a request, in order. */
  readonly #stepIdsByMessageKey = new Map<string, number[]>();
  readonly #stepsByToolCallId = new Map<string, TrajectoryStep>();
  readonly #toolDefinitions = new Map<string, Record<string, unknown>>();
  #storedCharCount = 0;
  #log = "";

  constructor(agent: Trajectory["agent"], effort: string | null) {
    this.#agent = agent;
    this.#effort = effort;
  }

  /** Records the start of a model call, and returns the function that records its result (null if aborted). */
  startRecordingModelCall(request: ChatRequest): (result: ChatReply | ChatRejection | null) => void {
    const extra = { prompt_steps: this.#recordNewPromptMessages(request.messages) };
    for (const tool of request.tools ?? []) {
      if (this.#toolDefinitions.has(tool.name)) continue;
      this.#storedCharCount += JSON.stringify(tool).length;
      if (!this.#isFull) this.#toolDefinitions.set(tool.name, { type: "function", function: tool });
    }
    const finishStep = this.#startTimedTrajectoryStep();
    return (result) => {
      if (result?.kind === "reply") {
        this.#indexStepByMessageHash(
          hashChatMessage(result.message),
          finishStep(this.#buildModelReplyTrajectoryStep(result, extra)),
        );
        return;
      }
      const error = result ? `${result.problem}: ${this.#truncateAndCountText(result.reason)}` : "not answered";
      finishStep({ source: "agent", message: "", llm_call_count: 1, extra: { ...extra, error } });
    };
  }

  /** Records the start of a command, and returns the function that records its result (null if aborted). */
  startRecordingCommand(
    command: string,
    { stdin, cwd }: Partial<SandboxExecOptions>,
  ): (result: SandboxExecResult | null) => void {
    const finishStep = this.#startTimedTrajectoryStep();
    return (result) => {
      const id = `${EXEC_TOOL_NAME}-${this.#steps.length + 1}`;
      const input = {
        command: this.#truncateAndCountText(command),
        ...(cwd && { cwd: this.#truncateAndCountText(cwd) }),
        ...(stdin && { stdin: this.#truncateAndCountText(stdin, MAX_OUTPUT_CHARS) }),
      };
      const content = [result?.stdout, result?.stderr]
        .map((text) => this.#truncateAndCountText(text, MAX_OUTPUT_CHARS))
        .join("");
      finishStep({
        source: "agent",
        message: "",
        llm_call_count: 0,
        tool_calls: [{ tool_call_id: id, function_name: EXEC_TOOL_NAME, arguments: input }],
        observation: { results: [{ source_call_id: id, content }] },
        extra: result
          ? { exit_code: result.exitCode, timed_out: result.timedOut }
          : { error: "stopped when the episode ended" },
      });
    };
  }

  appendTrajectoryLog(text: string): void {
    this.#log += text;
  }

  /** ATIF requires at least one step, so an empty trajectory gets `instruction` as its only step. */
  buildTrajectory(instruction: string, usage: Usage): Trajectory {
    if (this.#steps.length === 0) this.#appendTrajectoryStep({ source: "user", message: instruction });
    const tools = [...this.#toolDefinitions.values()];
    return {
      schema_version: "ATIF-v1.7",
      agent: { ...this.#agent, ...(tools.length > 0 && { tool_definitions: tools }) },
      steps: this.#steps,
      final_metrics: {
        total_prompt_tokens: usage.inputTokens,
        total_completion_tokens: usage.outputTokens,
        total_cached_tokens: usage.cachedTokens,
        ...(usage.usd !== null && { total_cost_usd: usage.usd }),
        total_steps: this.#steps.length,
      },
      ...(this.#log && { extra: { log: this.#log } }),
    };
  }

  get #isFull(): boolean {
    return this.#storedCharCount >= MAX_TOTAL_CHARS;
  }

  /** Returns a function that appends a step with the current time as its timestamp, and its duration. */
  #startTimedTrajectoryStep(): (fields: StepFields) => TrajectoryStep {
    const timestamp = new Date().toISOString();
    const startTime = performance.now();
    return (fields) => {
      const duration_ms = Math.round(performance.now() - startTime);
      return this.#appendTrajectoryStep({ ...fields, timestamp, extra: { ...fields.extra, duration_ms } });
    };
  }

  /** Stores the new ones of `messages`, and returns the step ids of all of them as ranges, such as "1-3,5". */
  #recordNewPromptMessages(messages: readonly Message[]): string {
    const occurrenceCounts = new Map<string, number>();
    const ranges: [number, number][] = [];
    for (const message of messages) {
      const key = hashChatMessage(message);
      const occurrenceIndex = occurrenceCounts.get(key) ?? 0;
      occurrenceCounts.set(key, occurrenceIndex + 1);
      let id = this.#stepIdsByMessageKey.get(key)?.[occurrenceIndex];
      if (id === undefined && this.#steps.length >= MAX_STEPS) continue;
      id ??= this.#indexStepByMessageHash(key, this.#storeMessageInTrajectory(message));
      const lastRange = ranges.at(-1);
      if (lastRange && (id === lastRange[1] || id === lastRange[1] + 1)) lastRange[1] = id;
      else ranges.push([id, id]);
    }
    return this.#truncateAndCountText(
      ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(),
    );
  }

  /** Registers `step` as containing the message with `key`, and returns the step's id. */
  #indexStepByMessageHash(key: string, step: TrajectoryStep): number {
    this.#stepIdsByMessageKey.getOrInsert(key, []).push(step.step_id);
    for (const call of step.tool_calls ?? []) this.#stepsByToolCallId.set(call.tool_call_id, step);
    return step.step_id;
  }

  /** Returns the step that contains `message`: a new one, or for a tool result the step that called the tool. */
  #storeMessageInTrajectory(message: Message): TrajectoryStep {
    const content = this.#truncateAndCountText(message.content);
    if (message.role === "assistant") {
      const toolCalls = this.#buildToolCallFields(message.toolCalls);
      return this.#appendTrajectoryStep({ source: "agent", message: content, llm_call_count: 0, ...toolCalls });
    }
    if (message.role !== "tool") return this.#appendTrajectoryStep({ source: message.role, message: content });
    const callingStep = this.#stepsByToolCallId.get(message.toolCallId);
    const hasResult = callingStep?.observation?.results.some((result) => result.source_call_id === message.toolCallId);
    if (!callingStep || hasResult) return this.#appendTrajectoryStep({ source: "user", message: content });
    callingStep.observation ??= { results: [] };
    callingStep.observation.results.push({ source_call_id: message.toolCallId, content });
    return callingStep;
  }

  #buildModelReplyTrajectoryStep(
    { text, reasoning, toolCalls, usage, finishReason }: ChatReply,
    extra: object,
  ): StepFields {
    return {
      source: "agent",
      message: this.#truncateAndCountText(text),
      model_name: this.#agent.model_name,
      llm_call_count: 1,
      ...(this.#effort && { reasoning_effort: this.#effort }),
      ...(reasoning && { reasoning_content: this.#truncateAndCountText(reasoning) }),
      ...this.#buildToolCallFields(toolCalls),
      metrics: {
        prompt_tokens: usage.inputTokens,
        completion_tokens: usage.outputTokens,
        cached_tokens: usage.cachedTokens,
        ...(usage.usd !== null && { cost_usd: usage.usd }),
      },
      extra: { ...extra, finish_reason: finishReason },
    };
  }

  #buildToolCallFields(calls: readonly ToolCall[] = []): Pick<StepFields, "tool_calls"> {
    const tool_calls = calls.map((call) => ({
      tool_call_id: this.#truncateAndCountText(call.id),
      function_name: this.#truncateAndCountText(call.name),
      arguments: parseToolArguments(this.#truncateAndCountText(call.arguments)),
    }));
    return calls.length > 0 ? { tool_calls } : {};
  }

  #appendTrajectoryStep(fields: StepFields): TrajectoryStep {
    const step = { step_id: this.#steps.length + 1, timestamp: new Date().toISOString(), ...fields };
    this.#steps.push(step);
    return step;
  }

  /** Truncates `text` for storage, and counts the result towards `MAX_TOTAL_CHARS`. */
  #truncateAndCountText(text = "", maxLength = MAX_MESSAGE_CHARS): string {
    const truncated = truncateMiddle(text, this.#isFull ? MAX_OVERFLOW_CHARS : maxLength);
    this.#storedCharCount += truncated.length;
    return truncated;
  }
}

function hashChatMessage(message: Message): string {
  const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
  const ids = message.role === "tool" ? [message.toolCallId] : calls.map((call) => call.id);
  return computeHash([message.role, message.content, ...ids]);
}

/** ATIF requires an object, so any other `json` is returned as `{ raw: json }`. */
function parseToolArguments(json: string): Record<string, unknown> {
  try {
    const value = JSON.parse(json);
    // Serializing also throws if `value` is nested too deeply to be stored.
    return JSON.stringify(value).startsWith("{") ? value : { raw: json };
  } catch {
    return { raw: json };
  }
}
