import { describe, expect, it } from "vitest";
import { chatRequestSchema } from "../../recipe/model/chat.ts";
import { createOpenAiSdk } from "../../recipe/model/providers/chat-completions.ts";
import { getModelProviderForApi, PROVIDERS } from "../../recipe/model/registry.ts";
import { createScriptedGateway, respondWithJson, startMockServer } from "../support/mock-server.ts";

const signal = new AbortController().signal;
const toolCalls = ["a", "b"].map((id) => ({ id, name: "ls", arguments: "{}" }));
const toolRequest = {
  messages: [
    { role: "system", content: "Be brief." },
    { role: "user", content: "List the files." },
    { role: "assistant", content: "Listing.", toolCalls },
    { role: "tool", toolCallId: "a", content: "a.txt" },
    { role: "tool", toolCallId: "b", content: "b.txt" },
  ],
  tools: [{ name: "ls", description: "Lists files.", parameters: { type: "object" } }],
  temperature: 0.5,
  maxTokens: 100,
};

describe.each(PROVIDERS)("the $api provider", ({ api, proxyRoute }) => {
  it("decodes the request that its client encodes", async () => {
    const { gateway, requests } = await createScriptedGateway(() => "OK", { endpoint: { api } });
    await gateway.chat(toolRequest, { signal });
    expect(chatRequestSchema.parse(proxyRoute.requestSchema.parse(requests[0].body))).toEqual(toolRequest);
  });

  it("treats a null field as absent", () => {
    const messages = [{ role: "user", content: "hello" }];
    const limits = { max_tokens: null, max_completion_tokens: null, max_output_tokens: null };
    const body = { messages, input: messages, tools: null, temperature: null, stream: null, ...limits };
    expect(chatRequestSchema.parse(proxyRoute.requestSchema.parse(body))).toEqual({ messages });
  });

  it.each(["tool_calls", "length", "content_filter"])(
    "encodes a %s reply that its client decodes",
    async (finishReason) => {
      const usage = { inputTokens: 9, cachedTokens: 4, outputTokens: 7 };
      const reply = { text: "Listing.", toolCalls, reasoning: null, finishReason, usage };
      const { body } = proxyRoute.encodeReplyAsHttpResponse(reply, { model: "m" });
      const { gateway } = await createScriptedGateway(respondWithJson(200, JSON.parse(body)), { endpoint: { api } });
      expect(await gateway.chat(toolRequest, { signal })).toMatchObject(reply);
    },
  );

  it.each(["bad-request", "context-overflow"])("encodes a %s rejection that its client recognizes", async (problem) => {
    const { status, type, body } = proxyRoute.encodeRejectionAsHttpResponse({ problem, reason: "no" });
    const { gateway } = await createScriptedGateway(
      ({ response }) => response.writeHead(status, { "content-type": type }).end(body) && null,
      { endpoint: { api } },
    );
    expect(await gateway.chat(toolRequest, { signal })).toMatchObject({ kind: "rejected", problem });
  });
});

it.each([
  ["chat", "call_5_0"],
  ["responses", "call_7_0"],
])("keeps the scripted endpoint's token counts and tool call ids over %s", async (api, id) => {
  const script = () => ({ text: "More.", toolCalls: [{ name: "ls", arguments: { path: "." } }] });
  const { gateway } = await createScriptedGateway(script, { endpoint: { api } });
  expect(await gateway.chat(toolRequest, { signal })).toMatchObject({
    toolCalls: [{ id }],
    usage: { inputTokens: 11, outputTokens: 20 },
  });
});

it("decodes the instructions and a string input of a Responses request", () => {
  expect(
    getModelProviderForApi("responses").proxyRoute.requestSchema.parse({ instructions: "a", input: "b" }).messages,
  ).toEqual([
    { role: "system", content: "a" },
    { role: "user", content: "b" },
  ]);
});

it("streams a Responses reply that the OpenAI SDK reads", async () => {
  const { baseUrl } = await startMockServer(() => "OK");
  const sdk = await createOpenAiSdk({ baseUrl, apiKey: null, timeoutMs: 60_000, fetch });
  expect(await Array.fromAsync(await sdk.responses.create({ model: "m", input: "hello", stream: true }))).toMatchObject(
    [
      { type: "response.output_item.done", item: { content: [{ text: "OK" }] } },
      { type: "response.completed", response: { usage: { input_tokens: 2 } } },
    ],
  );
});
