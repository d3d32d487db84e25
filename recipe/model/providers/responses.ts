import { randomUUID } from "node:crypto";
import type OpenAI from "openai";
import { z } from "zod";
import { parseModelResponseBody } from "../api-error.ts";
import { type ChatRequest, createAssistantMessage, type Message, type ToolCall } from "../chat.ts";
import {
  encodeEventStream,
  encodeJsonResponse,
  type ModelClient,
  type ModelProvider,
  type ProviderReply,
} from "../provider.ts";
import { tokenCountSchema } from "../usage.ts";
import {
  chatCompletionsProvider,
  createNullAsUndefinedSchema,
  createOpenAiSdk,
  inputDetailsSchema,
  outputDetailsSchema,
  requestMessageSchema,
  requestToolSchema,
  textContentSchema,
} from "./chat-completions.ts";

const partsSchema = z.array(z.looseObject({ text: z.string().nullish(), refusal: z.string().nullish() }));

/** OpenAI's models perform worse if a message is sent back without its `phase`. */
const phaseSchema = z.enum(["commentary", "final_answer"]).optional().catch(undefined);

const messageItemSchema = z.object({ type: z.literal("message"), content: partsSchema, phase: phaseSchema });

const toolCallItemSchema = z
  .object({ type: z.literal("function_call"), call_id: z.string(), name: z.string(), arguments: z.string() })
  .transform(({ type, call_id, ...call }): ToolCall => ({ id: call_id, ...call }));

const reasoningItemSchema = z.lazy(() =>
  z.object({
    type: z.literal("reasoning"),
    id: z.string().optional(),
    summary: partsSchema.default([]),
    content: partsSchema.nullish(),
    encrypted_content: z.string().nullish(),
    /** OpenRouter sets these two for Anthropic's and Google's models. */
    signature: z.string().nullish(),
    format: z.string().nullish(),
  }),
);

const responseSchema = z.lazy(() =>
  z.object({
    output: z.array(z.unknown()),
    status: z.enum(["completed", "incomplete"]).nullish(),
    incomplete_details: z.object({ reason: z.string().nullish() }).nullish(),
    usage: z
      .object({
        input_tokens: tokenCountSchema,
        output_tokens: tokenCountSchema,
        input_tokens_details: inputDetailsSchema,
        output_tokens_details: outputDetailsSchema,
      })
      .optional()
      .catch(undefined),
  }),
);

/** Ollama does not identify itself on this API. No other server has these fields together with so short an id. */
const ollamaResponseSchema = z.lazy(() =>
  z.object({
    id: z.string().regex(/^resp_\d{1,6}$/),
    presence_penalty: z.literal(0),
    service_tier: z.literal("default"),
  }),
);

const inputItemSchema = z.lazy(() =>
  z.union([
    requestMessageSchema,
    toolCallItemSchema.transform((call) => createAssistantMessage("", [call])),
    reasoningItemSchema.transform(() => createAssistantMessage("", [])),
    z
      .object({ call_id: z.string(), output: textContentSchema })
      .transform(({ call_id, output }): Message => ({ role: "tool", toolCallId: call_id, content: output })),
  ]),
);

const requestSchema = z.lazy(() =>
  z
    .object({
      instructions: z.string().nullish(),
      input: z.preprocess(
        (input) => (typeof input === "string" ? [{ role: "user", content: input }] : input),
        z.array(inputItemSchema),
      ),
      tools: createNullAsUndefinedSchema(z.array(requestToolSchema)),
      temperature: createNullAsUndefinedSchema(z.number()),
      max_output_tokens: createNullAsUndefinedSchema(z.number()),
      stream: createNullAsUndefinedSchema(z.boolean()),
    })
    .transform(({ instructions, input, ...body }) => {
      const items: Message[] = instructions ? [{ role: "system", content: instructions }, ...input] : input;
      return { ...body, items, messages: mergeAdjacentAssistantMessages(items), maxTokens: body.max_output_tokens };
    }),
);

export const responsesProvider: ModelProvider<"responses"> = {
  // The base URL and the variables are shared.
  ...chatCompletionsProvider,
  api: "responses",

  async createClient(options) {
    const { model, effort } = options;
    const sdk = await createOpenAiSdk(options);
    let fallbackClient: ModelClient | undefined;
    return async (request, signal) => {
      if (fallbackClient) return fallbackClient(request, signal);
      const body: OpenAI.Responses.ResponseCreateParamsNonStreaming = {
        model,
        input: request.messages.flatMap(encodeResponsesApiMessage),
        tools: request.tools?.map((tool) => ({ type: "function", strict: false, ...tool })),
        temperature: request.temperature,
        max_output_tokens: request.maxTokens,
        store: false,
        ...(effort !== null && {
          reasoning: { effort: effort as OpenAI.ReasoningEffort },
          include: ["reasoning.encrypted_content"],
        }),
      };
      // `responses.create` throws on an HTML body before that body can be quoted.
      const { data, response } = await sdk.post("/responses", { body, signal }).withResponse();
      const reply = decodeResponsesApiReply(data, request);
      if (response.headers.get("server") !== "llama.cpp" && !ollamaResponseSchema.safeParse(data).success) return reply;
      // These servers only translate to their Chat Completions, which do report a truncated prompt or reply.
      fallbackClient ??= await chatCompletionsProvider.createClient(options);
      return { ...reply, resendReason: "this server's Responses API does not report truncation" };
    };
  },

  proxyRoute: {
    // The error format is shared.
    ...chatCompletionsProvider.proxyRoute,
    path: "/responses",
    requestSchema,

    encodeReplyAsHttpResponse({ text, toolCalls, finishReason, usage }, { model, stream }) {
      const reason = { length: "max_output_tokens", content_filter: "content_filter" }[finishReason as string];
      const response = {
        id: `resp_${randomUUID()}`,
        object: "response",
        model,
        status: reason ? "incomplete" : "completed",
        incomplete_details: reason && { reason },
        output: [
          { type: "message", role: "assistant", content: [{ type: "output_text", text }] },
          ...toolCalls.map(encodeResponsesApiToolCall),
        ],
        usage: {
          input_tokens: usage.inputTokens,
          output_tokens: usage.outputTokens,
          total_tokens: usage.inputTokens + usage.outputTokens,
          input_tokens_details: { cached_tokens: usage.cachedTokens },
        },
      };
      if (!stream) return encodeJsonResponse(200, response);
      const events = [
        ...response.output.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
        { type: `response.${response.status}`, response },
      ];
      return encodeEventStream(events.map((event) => JSON.stringify(event)));
    },
  },
};

function encodeResponsesApiMessage(message: Message): OpenAI.Responses.ResponseInputItem[] {
  if (message.role === "tool") {
    return [{ type: "function_call_output", call_id: message.toolCallId, output: message.content }];
  }
  if (message.role !== "assistant") return [message];
  const { role, content, toolCalls = [], carry } = message;
  const textItem = { type: "message", phase: phaseSchema.parse(carry?.phase), role, content } as const;
  return [
    ...(parseItemsMatchingSchema(reasoningItemSchema, carry?.items) as unknown as OpenAI.Responses.ResponseInputItem[]),
    ...(content || toolCalls.length === 0 ? [textItem] : []),
    ...toolCalls.map(encodeResponsesApiToolCall),
  ];
}

function encodeResponsesApiToolCall({ id, ...call }: ToolCall): OpenAI.Responses.ResponseFunctionToolCall {
  return { type: "function_call", call_id: id, ...call };
}

function decodeResponsesApiReply(body: unknown, { maxTokens = Infinity }: ChatRequest): ProviderReply {
  const { output, status, incomplete_details, usage } = parseModelResponseBody(responseSchema, body);
  const reasoningItems = parseItemsMatchingSchema(reasoningItemSchema, output);
  const messageItems = parseItemsMatchingSchema(messageItemSchema, output);
  const toolCalls = parseItemsMatchingSchema(toolCallItemSchema, output);
  // The server stores nothing, so a reasoning item that has only an id cannot be sent back.
  const items = reasoningItems.filter((item) => item.encrypted_content || item.signature || item.content?.length);
  const phase = messageItems.at(-1)?.phase;
  const carry = { ...(items.length > 0 && { items }), ...(phase && { phase }) };
  // llama.cpp reports every reply as completed, and cannot be identified behind a proxy.
  const isIncomplete = status === "incomplete" || (usage?.output_tokens ?? 0) >= maxTokens;
  const incompleteReason = incomplete_details?.reason === "content_filter" ? "content_filter" : "length";
  const completeReason = toolCalls.length > 0 ? "tool_calls" : "stop";
  return {
    message: createAssistantMessage(joinTextParts(messageItems.flatMap((item) => item.content)), toolCalls, carry),
    reasoning: joinTextParts(reasoningItems.flatMap((item) => [...item.summary, ...(item.content ?? [])])) || null,
    finishReason: isIncomplete ? incompleteReason : completeReason,
    tokens: usage && {
      inputTokens: usage.input_tokens,
      cachedTokens: usage.input_tokens_details?.cached_tokens ?? 0,
      outputTokens: usage.output_tokens,
      reasoningTokens: usage.output_tokens_details?.reasoning_tokens ?? 0,
    },
  };
}

/** The reasoning, the text and each tool call of one assistant turn are separate items. */
function mergeAdjacentAssistantMessages(items: Message[]): Message[] {
  const messages: Message[] = [];
  for (const item of items) {
    const previous = messages.at(-1);
    if (item.role === "assistant" && previous?.role === "assistant") {
      const toolCalls = [previous, item].flatMap((each) => each.toolCalls ?? []);
      messages[messages.length - 1] = createAssistantMessage(previous.content + item.content, toolCalls);
    } else messages.push(item);
  }
  return messages;
}

function parseItemsMatchingSchema<T>(schema: z.ZodType<T>, items: unknown): T[] {
  return Array.isArray(items) ? items.flatMap((item) => schema.safeParse(item).data ?? []) : [];
}

function joinTextParts(parts: z.infer<typeof partsSchema>): string {
  return parts.map((part) => part.text ?? part.refusal ?? "").join("");
}
