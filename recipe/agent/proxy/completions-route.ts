import { z } from "zod";
import {
  type AssistantMessage,
  type ChatRejection,
  type ChatReply,
  type ChatRequest,
  chatRequestSchema,
} from "../../model/chat.ts";
import { chatCompletionsProvider } from "../../model/providers/chat-completions.ts";
import { computeHash } from "../../util/hash.ts";
import { tryParseJson } from "../../util/json.ts";
import type { Route } from "./relay.ts";

export type Chat = (request: ChatRequest) => Promise<ChatReply | ChatRejection>;

/** Serves Chat Completions in front of `chat`. The model and effort that a client requests are ignored. */
export function createCompletionsRoute(chat: Chat, model: string): Route {
  const { proxyRoute } = chatCompletionsProvider;
  // Clients drop or rename an endpoint's reasoning fields, so they are restored from here.
  const carryByMessageHash = new Map<string, AssistantMessage["carry"]>();

  return async (body) => {
    const decoded = proxyRoute.requestSchema.safeParse(tryParseJson(body));
    const { data: request, error } = decoded.success ? chatRequestSchema.safeParse(decoded.data) : decoded;
    if (error)
      return proxyRoute.encodeRejectionAsHttpResponse({ problem: "bad-request", reason: z.prettifyError(error) });
    for (const message of request.messages) {
      if (message.role === "assistant") message.carry = carryByMessageHash.get(hashAssistantMessage(message));
    }
    const reply = await chat(request);
    if (reply.kind === "rejected") return proxyRoute.encodeRejectionAsHttpResponse(reply);
    if (reply.message.carry) carryByMessageHash.set(hashAssistantMessage(reply.message), reply.message.carry);
    return proxyRoute.encodeReplyAsHttpResponse(reply, { model, stream: decoded.data?.stream });
  };
}

function hashAssistantMessage({ content, toolCalls = [] }: AssistantMessage): string {
  return computeHash(toolCalls.length > 0 ? toolCalls.map((call) => call.id) : [content]);
}
