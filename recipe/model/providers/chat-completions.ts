import { randomUUID } from "node:crypto";
import type OpenAI from "openai";
import { z } from "zod";
import { hasErrorField, ModelApiError, parseModelResponseBody } from "../api-error.ts";
import { createAssistantMessage, type Message } from "../chat.ts";
import {
  type ClientOptions,
  encodeEventStream,
  encodeJsonResponse,
  type ModelClient,
  type ModelProvider,
  type ProviderReply,
} from "../provider.ts";
import { tokenCountSchema } from "../usage.ts";

/** llama.cpp and older vLLM use the first field; vLLM, Ollama and OpenRouter use the others. */
const reasoningFieldsSchema = z.object({
  reasoning_content: z.string().nullish(),
  reasoning: z.string().nullish(),
  reasoning_details: z.array(z.unknown()).nullish(),
});

export const inputDetailsSchema = z.object({ cached_tokens: tokenCountSchema.nullish() }).nullish();
export const outputDetailsSchema = z.object({ reasoning_tokens: tokenCountSchema.nullish() }).nullish();

const functionCallSchema = z.object({ name: z.string(), arguments: z.string() });

const choiceSchema = z.lazy(() =>
  z.object({
    finish_reason: z.string().nullish(),
    error: z.unknown().optional(),
    message: reasoningFieldsSchema.extend({
      content: z.string().nullish(),
      refusal: z.string().nullish(),
      tool_calls: z.array(z.object({ id: z.string().nullish(), function: functionCallSchema })).nullish(),
    }),
  }),
);
type Choice = z.infer<typeof choiceSchema>;

const completionSchema = z.lazy(() =>
  z.object({
    choices: z.tuple([choiceSchema], z.unknown()),
    system_fingerprint: z.string().nullish(),
    usage: z
      .object({
        prompt_tokens: tokenCountSchema,
        completion_tokens: tokenCountSchema,
        total_tokens: tokenCountSchema.nullish(),
        prompt_tokens_details: inputDetailsSchema,
        completion_tokens_details: outputDetailsSchema,
      })
      .optional()
      .catch(undefined),
  }),
);

/** The gateway carries only text, so any other content part is replaced by a placeholder. */
export const textContentSchema = z.lazy(() =>
  z.union([
    z.string(),
    z
      .array(z.object({ type: z.string(), text: z.string().optional() }))
      .transform((parts) => parts.map(({ type, text }) => text ?? `[${type} left out]`).join("\n")),
  ]),
);

/** Its output is a `Message`. The Responses API has the same format for plain messages. */
export const requestMessageSchema = z.lazy(() =>
  z
    .object({
      role: z.enum(["system", "developer", "user", "assistant", "tool"]),
      content: textContentSchema.nullish().transform((text) => text ?? ""),
      tool_calls: z.array(z.object({ id: z.string(), function: functionCallSchema })).nullish(),
      tool_call_id: z.string().nullish(),
    })
    .transform(({ role, content, tool_calls, tool_call_id }): Message => {
      if (role === "tool") return { role, content, toolCallId: tool_call_id ?? "" };
      if (role !== "assistant") return { role: role === "user" ? role : "system", content };
      return { role, content, toolCalls: tool_calls?.map((call) => ({ id: call.id, ...call.function })) };
    }),
);

export const requestToolSchema = z.looseObject({
  name: z.string(),
  parameters: z.record(z.string(), z.unknown()).default({}),
});

const requestSchema = z.lazy(() =>
  z
    .object({
      messages: z.array(requestMessageSchema).default([]),
      tools: createNullAsUndefinedSchema(
        z.array(z.object({ function: requestToolSchema }).transform((tool) => tool.function)),
      ),
      temperature: createNullAsUndefinedSchema(z.number()),
      max_tokens: createNullAsUndefinedSchema(z.number()),
      max_completion_tokens: createNullAsUndefinedSchema(z.number()),
      stream: createNullAsUndefinedSchema(z.boolean()),
    })
    .transform((body) => ({ ...body, maxTokens: body.max_completion_tokens ?? body.max_tokens })),
);

export const chatCompletionsProvider: ModelProvider<"chat"> = {
  api: "chat",
  defaultBaseUrl: "https://api.openai.com/v1",
  baseUrlVariable: "OPENAI_BASE_URL",
  apiKeyVariable: "OPENAI_API_KEY",

  async createClient(options) {
    const sdk = await createOpenAiSdk(options);
    // OpenAI's reasoning models reject `max_tokens`, which other servers require.
    let limitField = "max_tokens";
    const requestChatCompletion: ModelClient = async (request, signal) => {
      const { messages, tools, temperature, maxTokens } = request;
      const sentLimitField = limitField;
      const body: OpenAI.ChatCompletionCreateParamsNonStreaming = {
        model: options.model,
        messages: messages.map(encodeChatCompletionsMessage),
        tools: tools?.length ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
        temperature,
        reasoning_effort: (options.effort ?? undefined) as OpenAI.ReasoningEffort,
        [limitField]: maxTokens,
      };
      try {
        return decodeChatCompletionsReply(await sdk.chat.completions.create(body, { signal }), messages.length);
      } catch (error) {
        const isFieldRejected = error instanceof ModelApiError && /use 'max_completion_tokens'/i.test(error.message);
        if (!isFieldRejected || sentLimitField !== "max_tokens") throw error;
        limitField = "max_completion_tokens";
        return requestChatCompletion(request, signal);
      }
    };
    return requestChatCompletion;
  },

  proxyRoute: {
    path: "/chat/completions",
    requestSchema,

    encodeReplyAsHttpResponse({ text, toolCalls, reasoning, finishReason, usage }, { model, stream }) {
      const calls = toolCalls.map(({ id, ...call }, index) => ({ index, id, type: "function", function: call }));
      const message = {
        role: "assistant",
        content: text,
        reasoning_content: reasoning ?? undefined,
        tool_calls: calls.length > 0 ? calls : undefined,
      };
      const completion = {
        id: `chatcmpl-${randomUUID()}`,
        object: stream ? "chat.completion.chunk" : "chat.completion",
        created: Math.floor(Date.now() / 1000),
        model,
        choices: [{ index: 0, [stream ? "delta" : "message"]: message, finish_reason: finishReason }],
        usage: {
          prompt_tokens: usage.inputTokens,
          completion_tokens: usage.outputTokens,
          total_tokens: usage.inputTokens + usage.outputTokens,
          prompt_tokens_details: { cached_tokens: usage.cachedTokens },
        },
      };
      return stream ? encodeEventStream([JSON.stringify(completion), "[DONE]"]) : encodeJsonResponse(200, completion);
    },

    /** A context overflow gets OpenAI's wording, which clients recognize, whatever the real endpoint returned. */
    encodeRejectionAsHttpResponse({ problem, reason }) {
      const error =
        problem === "context-overflow"
          ? { code: "context_length_exceeded", message: `This model's maximum context length is exceeded: ${reason}` }
          : { code: null, message: reason };
      return encodeJsonResponse(400, { error: { type: "invalid_request_error", ...error } });
    },
  },
};

export async function createOpenAiSdk({ baseUrl, apiKey, timeoutMs, fetch }: ClientOptions): Promise<OpenAI> {
  const { OpenAI } = await import("openai");
  /** The SDK's own errors keep only the body's `error` field, which some servers omit. */
  class Sdk extends OpenAI {
    protected override makeStatusError(status: number, body: unknown, text: string | undefined, headers: Headers) {
      return new ModelApiError(status, body ?? text, headers) as never;
    }
  }
  return new Sdk({
    baseURL: baseUrl,
    apiKey: apiKey ?? "unused",
    adminAPIKey: null,
    defaultHeaders: apiKey === null ? { Authorization: null } : {},
    maxRetries: 0,
    logLevel: "off",
    timeout: timeoutMs,
    fetch,
  });
}

/** Clients send null for a field that is not set. */
export function createNullAsUndefinedSchema<T>(schema: z.ZodType<T>) {
  return schema.nullish().transform((value) => value ?? undefined);
}

function encodeChatCompletionsMessage(message: Message): OpenAI.ChatCompletionMessageParam {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.toolCallId, content: message.content };
  if (message.role !== "assistant") return message;
  return {
    ...pickReasoningFields(message.carry),
    role: "assistant",
    content: message.content,
    tool_calls: message.toolCalls?.length
      ? message.toolCalls.map(({ id, ...call }) => ({ id, type: "function", function: call }))
      : undefined,
  };
}

/** `messageCount` is the length of the conversation. It makes the ids unique that are generated for tool calls. */
function decodeChatCompletionsReply(body: unknown, messageCount: number): ProviderReply {
  const { choices, usage, system_fingerprint } = parseModelResponseBody(completionSchema, body);
  const [choice] = choices;
  const { message } = choice;
  const isOllama = system_fingerprint === "fp_ollama";
  const toolCalls = (message.tool_calls ?? []).map((call, index) => ({
    id: call.id || `call_${messageCount}_${index}`,
    ...call.function,
  }));
  return {
    message: createAssistantMessage(message.content ?? message.refusal ?? "", toolCalls, pickReasoningFields(message)),
    reasoning: message.reasoning_content || message.reasoning || null,
    finishReason: decodeFinishReason(choice, isOllama),
    tokens: usage && {
      inputTokens: usage.prompt_tokens,
      cachedTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
      // Gemini and xAI bill reasoning tokens, but count them only in `total_tokens`.
      outputTokens: Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens),
      reasoningTokens: usage.completion_tokens_details?.reasoning_tokens ?? 0,
    },
    error: findCompletionChoiceError(choice),
    mayTruncatePrompt: isOllama,
  };
}

/** When a model repeats itself, vLLM stops it with "repetition", and Ollama with no `finish_reason`. */
function decodeFinishReason({ finish_reason, message }: Choice, isOllama: boolean): ProviderReply["finishReason"] {
  if (finish_reason === "content_filter") return finish_reason;
  if (finish_reason === "length" || finish_reason === "repetition" || (isOllama && !finish_reason)) return "length";
  return message.tool_calls?.length ? "tool_calls" : "stop";
}

/** vLLM reports "abort" when it drops a request. OpenRouter returns an empty choice for a model that is not loaded. */
function findCompletionChoiceError(choice: Choice): ModelApiError | undefined {
  const { finish_reason = null, message } = choice;
  if (hasErrorField(choice)) return new ModelApiError(200, choice);
  const isEmpty = !finish_reason && !message.content && !message.refusal && !message.tool_calls?.length;
  if (!isEmpty && finish_reason !== "error" && finish_reason !== "abort") return undefined;
  return new ModelApiError(200, `the server left its reply unfinished (finish_reason ${finish_reason})`);
}

/** Drops every other field, since a harness can put anything in `carry`. */
function pickReasoningFields(fields: unknown): Record<string, unknown> {
  const entries = Object.entries(reasoningFieldsSchema.safeParse(fields).data ?? {});
  return Object.fromEntries(entries.filter(([, value]) => value));
}
