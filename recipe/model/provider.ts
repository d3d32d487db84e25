import type { z } from "zod";
import type { ModelApiError } from "./api-error.ts";
import type { ChatRejection, ChatReply, ChatRequest, Message } from "./chat.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Usage } from "./usage.ts";

/**
 * Both sides of one protocol. The registry loads every provider at start-up, so a provider imports its SDK in
 * `createClient` and wraps its large schemas in `z.lazy`.
 */
export interface ModelProvider<Api extends string = string> {
  /** The value of `--api`. */
  api: Api;
  defaultBaseUrl: string;
  baseUrlVariable: string;
  apiKeyVariable: string;
  createClient(options: ClientOptions): Promise<ModelClient>;
  proxyRoute: ProxyRoute;
}

export interface ClientOptions extends Endpoint {
  timeoutMs: number;
  fetch: typeof fetch;
}

/** Sends `request` without retries. Throws ModelApiError for an error response; any other error is a transport's. */
export type ModelClient = (request: ChatRequest, signal: AbortSignal) => Promise<ProviderReply>;

export interface ProviderReply extends Pick<ChatReply, "reasoning" | "finishReason" | "message"> {
  /** Undefined if the server reports no usage. */
  tokens: Omit<Usage, "calls" | "usd"> | undefined;
  /** The reply may have been billed, but it is unusable. */
  error?: ModelApiError;
  /** The reply is unreliable for this reason. The client has adapted, so the request must be sent again. */
  resendReason?: string;
  /** The server silently truncates a prompt that exceeds the context window. */
  mayTruncatePrompt?: boolean;
}

/** The server side of a protocol, used by the agent proxy and the scripted endpoint. */
export interface ProxyRoute {
  /** Relative to the base URL. */
  path: string;
  /** Decodes a request body. The output is yet to be validated by `chatRequestSchema`. */
  requestSchema: z.ZodType<DecodedRequest>;
  encodeReplyAsHttpResponse(
    reply: Omit<ChatReply, "kind" | "message">,
    options: { model: string; stream?: boolean },
  ): EncodedResponse;
  encodeRejectionAsHttpResponse(rejection: Omit<ChatRejection, "kind">): EncodedResponse;
}

interface DecodedRequest extends ChatRequest {
  stream?: boolean;
  /** One message for each item of the body, if the protocol splits an assistant turn into several items. */
  items?: Message[];
}

export interface EncodedResponse {
  status: number;
  /** The content type. */
  type: string;
  body: string;
}

export function encodeJsonResponse(status: number, body: unknown): EncodedResponse {
  return { status, type: "application/json", body: JSON.stringify(body) };
}

/** Encodes one server-sent event for each element of `payloads`. */
export function encodeEventStream(payloads: string[]): EncodedResponse {
  return { status: 200, type: "text/event-stream", body: payloads.map((data) => `data: ${data}\n\n`).join("") };
}
