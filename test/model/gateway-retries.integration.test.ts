import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { Ledger } from "../../recipe/model/ledger.ts";
import { APIS } from "../../recipe/model/registry.ts";
import { sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { sumInputAndOutputTokens } from "../../recipe/model/usage.ts";
import { BudgetExceededError, PauseError, VoidError } from "../../recipe/util/errors.ts";
import { createScriptedGateway, respondWithError, respondWithJson, TRANSIENT_FAULTS } from "../support/mock-server.ts";

const signal = new AbortController().signal;
setMaxListeners(0, signal);
const helloRequest = { messages: [{ role: "user", content: "hello" }] };

describe.each(APIS)("the %s API", (api) => {
  it.each(Object.entries(TRANSIENT_FAULTS))("retries %s, then throws VoidError", async (_, script) => {
    const options = { endpoint: { api }, requestTimeoutSec: 0.5 };
    const { gateway, requests } = await createScriptedGateway(script, options);
    await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(VoidError);
    expect(requests.length).toBeGreaterThan(1);
  });
});

it("meters an unfinished reply that reports its cost, and enforces the cap", async () => {
  const usage = { prompt_tokens: 200, completion_tokens: 16 };
  const ledger = new Ledger({ caps: { tokens: 600, usd: null } });
  const script = respondWithJson(200, { choices: [{ message: { content: null } }], usage });
  const { gateway, requests } = await createScriptedGateway(script, { ledger, retryTimeoutSec: 60 });
  await expect(gateway.chat({ ...helloRequest, maxTokens: 16 }, { signal })).rejects.toThrow(BudgetExceededError);
  expect(ledger.spend.target.inputTokens).toBe(200 * requests.length);
});

it.each([
  ["every call", () => true, 1],
  ["every call but the ping", ({ messages }) => messages[0].content === "hello", 3],
])("loses at most three reservations while the connection of %s is cut", async (_, isCut, lostCount) => {
  const ledger = new Ledger({ caps: { tokens: 1e6, usd: null } });
  const script = (request) => (isCut(request) ? TRANSIENT_FAULTS["a cut connection"](request) : "OK");
  const { gateway, requests } = await createScriptedGateway(script, { ledger, retryTimeoutSec: 2 });
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(VoidError);
  expect(requests.length).toBeGreaterThan(lostCount);
  expect(Math.floor(sumInputAndOutputTokens(ledger.spend.unconfirmed) / 32_768)).toBe(lostCount);
});

it("pings only until the server recovers, and balances its onWait calls", async () => {
  const [cutConnection, respondWith500] = [TRANSIENT_FAULTS["a cut connection"], TRANSIENT_FAULTS["a 500"]];
  const scripts = [cutConnection, respondWith500, () => "OK", respondWithError(429, { message: "slow down" })];
  const ledger = new Ledger({ caps: { tokens: 1e6, usd: null } });
  const script = (request) => (scripts.shift() ?? (() => "done"))(request);
  const { gateway, requests } = await createScriptedGateway(script, { ledger, retryTimeoutSec: 60 });
  let waitDepth = 0;
  await gateway.chat(helloRequest, { signal, onWait: (isWaiting) => (waitDepth += isWaiting ? 1 : -1) });
  const isReal = requests.map(({ messages }) => messages[0].content === "hello");
  expect([isReal, waitDepth]).toEqual([[true, false, false, true, true], 0]);
});

it("tries a call twice and a health check once when they time out", async () => {
  const options = { requestTimeoutSec: 0.5, retryTimeoutSec: 60 };
  const { gateway, requests } = await createScriptedGateway(() => null, options);
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(/no answer in 0.5 s/);
  expect(requests).toHaveLength(2);
  await expect(gateway.checkModelEndpointHealth(signal)).rejects.toThrow(PauseError);
  expect(requests).toHaveLength(3);
});

it("removes the concurrency limit after a timeout, so that queued calls do not time out serially", async () => {
  let [active, peak] = [0, 0];
  const { gateway, requests } = await createScriptedGateway(
    ({ response }) => {
      if (requests.length <= 3) return sendJsonHttpResponse(response, 503, {});
      peak = Math.max(peak, ++active);
      response.on("close", () => active--);
      return null;
    },
    { requestTimeoutSec: 0.5, retryTimeoutSec: 0.001 },
  );
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(/503/);
  await Promise.allSettled(Array.from({ length: 8 }, () => gateway.chat(helloRequest, { signal })));
  expect(peak).toBeGreaterThanOrEqual(7);
});

it("applies a minimum delay to Retry-After: 0", async () => {
  const { gateway, requests } = await createScriptedGateway(
    ({ response }) => sendJsonHttpResponse(response.setHeader("retry-after", "0"), 429, {}),
    { retryTimeoutSec: 1 },
  );
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(VoidError);
  expect(requests.length).toBeLessThan(13);
});

it("waits for Retry-After, and reports the wait through onWait", async () => {
  const { gateway, requests } = await createScriptedGateway(({ response }) => {
    if (requests.length > 1) return "ok";
    return sendJsonHttpResponse(response.setHeader("retry-after", "1"), 429, {});
  });
  let waitedMs = 0;
  let waitStartedAt = 0;
  const onWait = (waiting) => {
    if (waiting) waitStartedAt = performance.now();
    else waitedMs += performance.now() - waitStartedAt;
  };
  expect((await gateway.chat(helloRequest, { signal, onWait })).text).toBe("ok");
  expect(waitedMs).toBeGreaterThan(990);
});

it("lowers concurrency under a rate limit and raises it afterwards", async () => {
  let [capacity, active, peak, rejectedCount] = [3, 0, 0, 0];
  const { gateway } = await createScriptedGateway(
    async ({ response }) => {
      if (active >= capacity) return ++rejectedCount && sendJsonHttpResponse(response, 429, {});
      peak = Math.max(peak, ++active);
      await sleep(40);
      active--;
      return "ok";
    },
    { retryTimeoutSec: 30 },
  );
  const sendConcurrently = (length) =>
    Promise.all(Array.from({ length }, () => gateway.chat(helloRequest, { signal })));
  await sendConcurrently(20);
  rejectedCount = 0;
  await sendConcurrently(40);
  expect(rejectedCount).toBeLessThan(20);
  capacity = 100;
  await sendConcurrently(150);
  expect(peak).toBeGreaterThan(6);
});

it.each([
  ["llama.cpp", {}, { server: "llama.cpp" }],
  ["Ollama", { id: "resp_808692", presence_penalty: 0, service_tier: "default" }, {}],
])(
  "falls back to Chat Completions for %s, whose Responses API does not report truncation",
  async (_, body, headers) => {
    const respondAsCompleted = respondWithJson(200, { ...body, status: "completed", output: [] }, headers);
    const { gateway, requests } = await createScriptedGateway(
      (request) => (request.api === "chat" ? { text: "par", isTruncated: true } : respondAsCompleted(request)),
      { endpoint: { api: "responses" } },
    );
    expect((await gateway.chat(helloRequest, { signal })).finishReason).toBe("length");
    await gateway.chat(helloRequest, { signal });
    expect(requests.map(({ api }) => api)).toEqual(["responses", "chat", "chat"]);
  },
);
