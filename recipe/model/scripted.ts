import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { getErrorMessage } from "../util/errors.ts";
import type { ChatReply } from "./chat.ts";
import { type EncodedResponse, encodeJsonResponse } from "./provider.ts";
import { type Api, DEFAULT_PROVIDER, PROVIDERS } from "./registry.ts";
import { NO_USAGE } from "./usage.ts";

export interface ScriptedRequest {
  api: Api;
  model: string;
  /** The conversation as plain text, in any API. A tool result has the role `tool`. */
  messages: { role: string; content: string }[];
  /** The names of the tools offered. */
  tools: string[];
  body: Record<string, unknown>;
  headers: IncomingHttpHeaders;
  /** For a script that writes its own response and returns null. */
  response: ServerResponse;
}

export interface ScriptedReply {
  text?: string;
  toolCalls?: { name: string; arguments: unknown }[];
  /** Sets the finish reason to `length`. */
  isTruncated?: boolean;
}

type ScriptResult = string | ScriptedReply | null;
export type Script = (request: ScriptedRequest) => Promise<ScriptResult> | ScriptResult;

export interface ScriptedEndpoint {
  baseUrl: string;
  close(): Promise<void>;
}

/** Starts an HTTP server on loopback that serves every provider's protocol with the replies of `script`. */
export async function startScriptedModelServer(script: Script, port = 0): Promise<ScriptedEndpoint> {
  const server = createServer(async (incoming, response) => {
    try {
      const { url, headers } = incoming;
      const { api, proxyRoute } = PROVIDERS.find((each) => url?.endsWith(each.proxyRoute.path)) ?? DEFAULT_PROVIDER;
      const body = (await json(incoming)) as Record<string, unknown>;
      const model = String(body.model);
      const { items, stream, maxTokens, ...request } = proxyRoute.requestSchema.parse(body);
      const messages = (items ?? request.messages).map(({ role, content }) => ({ role, content }));
      const tools = request.tools?.map(({ name }) => name) ?? [];
      const result = await script({ api, model, messages, tools, body, headers, response });
      if (result === null) return;
      const reply = buildScriptedChatReply(messages, typeof result === "string" ? { text: result } : result, maxTokens);
      writeHttpResponse(response, proxyRoute.encodeReplyAsHttpResponse(reply, { model, stream }));
    } catch (error) {
      sendJsonHttpResponse(response, 500, { error: { message: `the script failed: ${getErrorMessage(error)}` } });
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Returns null, so that a script can return the result. */
export function sendJsonHttpResponse(response: ServerResponse, status: number, body: unknown): null {
  writeHttpResponse(response, encodeJsonResponse(status, body));
  return null;
}

function writeHttpResponse(response: ServerResponse, { status, type, body }: EncodedResponse): void {
  response.writeHead(status, { "content-type": type }).end(body);
}

/** Counts one token per four characters, so that cost depends on what is sent. Truncates the reply to `maxTokens`. */
function buildScriptedChatReply(
  messages: ScriptedRequest["messages"],
  { text = "", toolCalls = [], isTruncated }: ScriptedReply,
  maxTokens = Infinity,
): Omit<ChatReply, "kind" | "message"> {
  // The token count includes the JSON of `calls`, so this shape determines the demo's costs.
  const calls = toolCalls.map((call, index) => ({
    id: `call_${messages.length}_${index}`,
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
  }));
  const inputTokens = Math.ceil(messages.reduce((sum, { content }) => sum + content.length, 0) / 4);
  const outputTokens = Math.ceil((text.length + JSON.stringify(calls).length) / 4);
  if (outputTokens > maxTokens) {
    return buildScriptedChatReply(messages, { text: text.slice(0, 4 * (maxTokens - 1)), isTruncated: true });
  }
  return {
    text,
    toolCalls: calls.map((call) => ({ id: call.id, ...call.function })),
    reasoning: null,
    finishReason: isTruncated ? "length" : calls.length > 0 ? "tool_calls" : "stop",
    usage: { ...NO_USAGE, inputTokens, outputTokens },
  };
}
