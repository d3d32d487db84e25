// Scripted responses in the formats of each server's source or documentation: see docs/models.md.
import { describe, expect, it } from "vitest";
import { Ledger } from "../../recipe/model/ledger.ts";
import { sumInputAndOutputTokens } from "../../recipe/model/usage.ts";
import { PauseError } from "../../recipe/util/errors.ts";
import { createScriptedGateway, respondWithJson } from "../support/mock-server.ts";

const signal = new AbortController().signal;
const createUserMessage = (content) => ({ role: "user", content });
const helloRequest = { messages: [createUserMessage("hello")] };
const createErrorBody = (message, rest = {}) => ({ error: { message, ...rest } });
const createTypedErrorBody = (error_type, code) =>
  createErrorBody("Provider error", { code, metadata: { error_type } });
const createFailedResponse = (code, error_type) => ({
  status: "failed",
  ...createErrorBody("No", { code }),
  error_type,
});
const createCompletion = (message, finish_reason = "stop", rest = {}) => ({
  choices: [{ message, finish_reason }],
  ...rest,
});
const createOllamaFields = (prompt_tokens) => ({
  system_fingerprint: "fp_ollama",
  usage: { prompt_tokens, completion_tokens: prompt_tokens && 1 },
});

const ERRORS_BY_OUTCOME = {
  "context-overflow": [
    ["OpenAI's code", 400, createErrorBody("Too many tokens", { code: "context_length_exceeded" })],
    ["OpenAI's message", 400, createErrorBody("Your input exceeds the context window of this model.")],
    ["OpenAI's failed response", 200, createFailedResponse("context_length_exceeded")],
    ["OpenAI's rate limiter", 429, createErrorBody("Request too large for gpt-4o on tokens per min")],
    ["vLLM's renderer", 400, createErrorBody("This model's maximum context length is 8 tokens. However")],
    ["vLLM's server", 400, createErrorBody("Input length (9) exceeds model's maximum context length (8).")],
    ["vLLM's engine", 400, createErrorBody("(length 9) is longer than the maximum model length of 8.")],
    ["vLLM's Responses", 400, createErrorBody("The engine prompt length 9 exceeds the max_model_len 8.")],
    ["a flat body", 400, { object: "error", message: "maximum context length is 8", code: 400 }],
    ["a string", 400, { error: "the input length exceeds the context length" }],
    ["llama.cpp's type", 400, createErrorBody("request", { code: 400, type: "exceed_context_size_error" })],
    ["llama.cpp's message", 500, createErrorBody("request (9 tokens) exceeds the available context size")],
    ["Ollama", 400, createErrorBody("the prompt is longer than the context length currently available")],
    ["Ollama's MLX runner", 500, createErrorBody("exceeds the model's maximum context length (8 tokens)")],
    ["OpenRouter's type", 400, createTypedErrorBody("context_length_exceeded", 400)],
    ["OpenRouter's type in a 200", 200, createTypedErrorBody("context_length_exceeded", 400)],
    ["OpenRouter's Responses", 200, createFailedResponse("invalid_prompt", "context_length_exceeded")],
    ["OpenRouter's provider", 400, createErrorBody("Error", { metadata: { raw: "prompt is too long" } })],
  ],
  "bad-request": [
    ["OpenAI's policy", 200, createFailedResponse("bio_policy")],
    ["Ollama's lack of tools", 400, createErrorBody("smol:latest does not support tools", { code: null })],
    ["OpenRouter's bad message", 200, createFailedResponse("server_error", "invalid_prompt")],
  ],
  pause: [
    ["OpenAI's quota in a 200", 200, createFailedResponse("insufficient_quota")],
    ["vLLM's wrong key", 401, { error: "Unauthorized" }],
    ["Ollama's wrong model", 404, createErrorBody("model 'x' not found", { type: "not_found_error" })],
    ["OpenRouter's wrong key in a 200", 200, createFailedResponse("server_error", "authentication")],
    ["OpenRouter's credit cap in a 400", 400, createTypedErrorBody("token_limit_exceeded", 400)],
  ],
  provider: [
    ["OpenAI's rate limit in a 200", 200, createFailedResponse("rate_limit_exceeded")],
    ["vLLM's cancelled response", 200, { status: "cancelled", output: [] }],
  ],
  server: [
    ["OpenAI's server error in a 200", 200, createFailedResponse("server_error")],
    ["llama.cpp's shared cache", 500, createErrorBody("Context size has been exceeded.")],
  ],
};

async function getCallOutcome(script, api = "chat") {
  const { gateway } = await createScriptedGateway(script, { endpoint: { api }, retryTimeoutSec: 0.01 });
  return gateway.chat(helloRequest, { signal }).then(
    (reply) => reply.problem ?? reply.finishReason,
    (error) => (error instanceof PauseError ? "pause" : error.source),
  );
}

describe.each(Object.entries(ERRORS_BY_OUTCOME))("is classified as %s over both APIs", (outcome, errors) => {
  it.each(errors)("%s", async (_, status, body) => {
    for (const api of ["chat", "responses"]) {
      expect(await getCallOutcome(respondWithJson(status, body), api)).toBe(outcome);
    }
  });
});

it.each([
  ["vLLM's abort", createCompletion({ content: "par" }, "abort"), "server"],
  ["vLLM's repetition", createCompletion({ content: "a a a" }, "repetition"), "length"],
  ["Ollama's repetition", createCompletion({ content: "a a a" }, null, createOllamaFields(0)), "length"],
  ["OpenRouter's error", createCompletion({ content: "par" }, "error"), "server"],
  [
    "OpenRouter's error in a choice",
    { choices: [{ message: { content: "par" }, ...createTypedErrorBody("rate_limit_exceeded", 429) }] },
    "provider",
  ],
])("classifies the finish reason of %s", async (_, body, outcome) => {
  expect(await getCallOutcome(respondWithJson(200, body))).toBe(outcome);
});

it.each([
  ["reasoning", "hm"],
  ["reasoning_content", "hm"],
  ["reasoning_details", [{ type: "reasoning.encrypted", data: "abc", index: 0 }]],
])("sends %s back unchanged", async (field, value) => {
  const body = createCompletion({ content: null, [field]: value });
  const { gateway, requests } = await createScriptedGateway(respondWithJson(200, body));
  const reply = await gateway.chat(helloRequest, { signal });
  expect(reply).toMatchObject({ text: "", reasoning: value === "hm" ? "hm" : null });
  expect(sumInputAndOutputTokens(reply.usage)).toBeGreaterThan(0);
  const tamperedMessage = { ...reply.message, carry: { ...reply.message.carry, audio: { id: "x" } } };
  await gateway.chat({ messages: [tamperedMessage] }, { signal });
  expect(requests[1].body.messages).toEqual([{ role: "assistant", content: "", [field]: value }]);
});

it.each([
  ["OpenAI", { summary: [{ type: "summary_text", text: "hm" }], encrypted_content: "abc" }],
  ["vLLM", { summary: [], content: [{ type: "reasoning_text", text: "hm" }] }],
  ["OpenRouter", { summary: [{ text: "hm" }], signature: "abc", format: "anthropic-claude-v1" }],
])("sends a reasoning item of %s back, and its message's phase", async (_, fields) => {
  const reasoningItem = { type: "reasoning", id: "rs_1", ...fields };
  const messageItem = { type: "message", role: "assistant", phase: "commentary" };
  const output = [reasoningItem, { ...messageItem, content: [{ type: "output_text", text: "ok" }] }];
  const usage = {
    input_tokens: 9,
    input_tokens_details: { cached_tokens: 4 },
    output_tokens: 7,
    output_tokens_details: { reasoning_tokens: 5 },
  };
  const { gateway, requests } = await createScriptedGateway(respondWithJson(200, { output, usage }), {
    endpoint: { api: "responses" },
  });
  const reply = await gateway.chat(helloRequest, { signal });
  expect(reply).toMatchObject({ reasoning: "hm", usage: { cachedTokens: 4, reasoningTokens: 5 } });
  await gateway.chat({ messages: [reply.message] }, { signal });
  expect(requests[1].body.input).toEqual([reasoningItem, { ...messageItem, content: "ok" }]);
});

describe("a prompt that Ollama truncates silently", () => {
  const createGatewayWithTokenCounts = (...counts) => {
    const ledger = new Ledger({ caps: { tokens: 1e6, usd: null } });
    const script = (request) =>
      respondWithJson(200, createCompletion({ content: "ok" }, "stop", createOllamaFields(counts.shift())))(request);
    return createScriptedGateway(script, { ledger }).then((served) => ({ ...served, ledger }));
  };

  it("is an overflow that is paid for once", async () => {
    const { gateway, ledger } = await createGatewayWithTokenCounts(4096, 4096);
    const createRequest = (wordCount) => ({ messages: [createUserMessage("word ".repeat(wordCount))] });
    expect((await gateway.chat(createRequest(9000), { signal })).problem).toBe("context-overflow");
    expect(ledger.spend.target).toMatchObject({ calls: 1, inputTokens: 4096 });
    expect((await gateway.chat(createRequest(3000), { signal })).text).toBe("ok");
  });

  it.each([
    ["is detected when a longer conversation has fewer tokens", createUserMessage("more"), "rejected"],
    [
      "is not inferred when a tool message changes the template",
      { role: "tool", toolCallId: "1", content: "" },
      "reply",
    ],
  ])("%s", async (_, next, kind) => {
    const { gateway } = await createGatewayWithTokenCounts(4000, 3900);
    const { message } = await gateway.chat(helloRequest, { signal });
    const reply = await gateway.chat({ messages: [...helloRequest.messages, message, next] }, { signal });
    expect(reply.kind).toBe(kind);
  });
});
