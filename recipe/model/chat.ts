import { z } from "zod";
import type { Usage } from "./usage.ts";

const toolCallSchema = z.object({
  id: z.string(),
  name: z.string(),
  /** JSON text as the model wrote it, which may be malformed. */
  arguments: z.string(),
});

const assistantSchema = z.object({
  role: z.literal("assistant"),
  content: z.string(),
  toolCalls: z.array(toolCallSchema).optional(),
  /** The endpoint's own reasoning fields, which are sent back unchanged. */
  carry: z.record(z.string(), z.unknown()).optional(),
});

const messageSchema = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "user"]), content: z.string() }),
  assistantSchema,
  z.object({ role: z.literal("tool"), toolCallId: z.string(), content: z.string() }),
]);

/** The parameters that a caller may set. The gateway pins the model and the effort. */
export const chatRequestSchema = z.object({
  messages: z.array(messageSchema).min(1),
  tools: z
    .array(
      z.object({ name: z.string(), description: z.string().optional(), parameters: z.record(z.string(), z.unknown()) }),
    )
    .optional(),
  temperature: z.number().min(0).max(2).optional(),
  maxTokens: z.int().positive().optional(),
});

export type ToolCall = z.infer<typeof toolCallSchema>;
export type Message = z.infer<typeof messageSchema>;
export type AssistantMessage = z.infer<typeof assistantSchema>;
export type ChatRequest = z.infer<typeof chatRequestSchema>;

/** Omits `toolCalls` and `carry` if they are empty. */
export function createAssistantMessage(
  content: string,
  toolCalls: ToolCall[],
  carry: Record<string, unknown> = {},
): AssistantMessage {
  return {
    role: "assistant",
    content,
    ...(toolCalls.length > 0 && { toolCalls }),
    ...(Object.keys(carry).length > 0 && { carry }),
  };
}

export interface ChatReply {
  kind: "reply";
  text: string;
  toolCalls: ToolCall[];
  reasoning: string | null;
  finishReason: "stop" | "length" | "tool_calls" | "content_filter";
  /** The reply, ready to append to the conversation. */
  message: AssistantMessage;
  usage: Usage;
}

/** The endpoint rejected the content of the request, which is attributed to the caller. */
export interface ChatRejection {
  kind: "rejected";
  problem: "context-overflow" | "bad-request";
  reason: string;
}

export interface ChatOptions {
  signal: AbortSignal;
  /**
   * Called when the call starts and stops waiting for a rate limit, a cap or a retry. When `waiting` is true,
   * `refundMs` is the duration of the failed attempt that has just ended. Neither counts against an agent's timeout.
   */
  onWait?: (waiting: boolean, refundMs: number) => void;
}

/** The only holder of a key. Pins model and effort, retries, and meters every call. */
export interface Gateway {
  readonly model: string;
  readonly effort: string | null;
  /**
   * Throws VoidError when the retries are exhausted, PauseError if a control request is rejected too,
   * and BudgetExceededError at a cap.
   */
  chat(request: ChatRequest, options: ChatOptions): Promise<ChatReply | ChatRejection>;
  /** Sends one short request. Throws InputError for an invalid model or effort, and PauseError for other failures. */
  checkModelEndpointHealth(signal: AbortSignal): Promise<void>;
}

/** Persists successful requests across runs, since an outage can outlast a run. */
export interface SuccessfulRequestStore {
  listSuccessfulRequests(): ChatRequest[];
  /** Replaces the stored request of that `shape`. */
  recordSuccessfulRequest(shape: string, request: ChatRequest): void;
}
