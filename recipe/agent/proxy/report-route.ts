import { z } from "zod";
import { createReportedRejectionOrThrow } from "../../model/call-outcome.ts";
import {
  type ChatRejection,
  type ChatReply,
  type ChatRequest,
  chatRequestSchema,
  type Gateway,
} from "../../model/chat.ts";
import { encodeJsonResponse } from "../../model/provider.ts";
import { tryParseJson } from "../../util/json.ts";
import type { Redact } from "../../util/redaction.ts";
import type { Chat } from "./completions-route.ts";
import { encodeErrorResponse, type Route } from "./relay.ts";

const tokenCountSchema = z.int().min(0);
const reportSchema = chatRequestSchema.pick({ messages: true }).extend({
  /** Input, cached and output tokens. */
  tokens: z.tuple([tokenCountSchema, tokenCountSchema, tokenCountSchema]).default([0, 0, 0]),
  failure: z.object({ status: z.int().nullable(), reason: z.string() }).optional(),
});
type CallReport = z.infer<typeof reportSchema>;

const reportsByRequest = new WeakMap<object, CallReport>();

/**
 * Under direct access, an agent reports each model call that it made. This route replays the call
 * through `chat`, so that it is recorded, counts against the limits, and voids the episode if the
 * provider failed. The gateway behind `chat` must come from `createReportedCallGateway`.
 */
export function createModelCallReportRoute(chat: Chat, redact: Redact): Route {
  return async (body) => {
    const { data, error } = reportSchema.safeParse(tryParseJson(redact(body.toString())));
    if (error) return encodeErrorResponse(400, z.prettifyError(error));
    const request = { messages: data.failure ? data.messages : data.messages.slice(0, -1) };
    reportsByRequest.set(request, data);
    await chat(request);
    return encodeJsonResponse(200, {});
  };
}

/** A gateway that sends nothing, and returns the result that was reported for each request. */
export function createReportedCallGateway(model: string): Gateway {
  return {
    model,
    effort: null,
    chat: async (request) => convertCallReportToChatResult(request),
    checkModelEndpointHealth: async () => {},
  };
}

function convertCallReportToChatResult(request: ChatRequest): ChatReply | ChatRejection {
  const report = reportsByRequest.get(request);
  const message = report?.messages.at(-1);
  if (!report || report.failure || message?.role !== "assistant") {
    return createReportedRejectionOrThrow(report?.failure ?? { status: 400, reason: "no reply was reported" }, request);
  }
  const [inputTokens, cachedTokens, outputTokens] = report.tokens;
  const { content: text, toolCalls = [] } = message;
  return {
    kind: "reply",
    text,
    toolCalls,
    message,
    reasoning: null,
    finishReason: toolCalls.length > 0 ? "tool_calls" : "stop",
    usage: { calls: 1, inputTokens, cachedTokens, outputTokens, reasoningTokens: 0, usd: null },
  };
}
