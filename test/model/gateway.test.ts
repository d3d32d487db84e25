import { setMaxListeners } from "node:events";
import { describe, expect, it } from "vitest";
import { Ledger, sumUsageAcrossAccounts } from "../../recipe/model/ledger.ts";
import { APIS } from "../../recipe/model/registry.ts";
import { sumInputAndOutputTokens } from "../../recipe/model/usage.ts";
import { BudgetExceededError, InputError, PauseError, VoidError } from "../../recipe/util/errors.ts";
import { createScriptedGateway, respondWithError, respondWithHtml, respondWithJson } from "../support/mock-server.ts";

const signal = new AbortController().signal;
setMaxListeners(0, signal);
const helloRequest = { messages: [{ role: "user", content: "hello" }] };

describe.each(APIS)("the %s API", (api) => {
  it("pins the model and effort, and round-trips a tool call", async () => {
    const { gateway, requests } = await createScriptedGateway(
      ({ messages }) => (messages.length === 1 ? { toolCalls: [{ name: "ls", arguments: { path: "." } }] } : "done"),
      { endpoint: { api, effort: "high", apiKey: "sk-test" } },
    );
    const tools = [{ name: "ls", parameters: { type: "object" } }];
    const first = await gateway.chat({ ...helloRequest, tools }, { signal });
    expect(first).toMatchObject({ finishReason: "tool_calls", toolCalls: [{ name: "ls", arguments: '{"path":"."}' }] });
    const result = { role: "tool", toolCallId: first.toolCalls[0].id, content: "a.txt" };
    const second = await gateway.chat({ messages: [...helloRequest.messages, first.message, result] }, { signal });
    expect(second).toMatchObject({ text: "done", finishReason: "stop", usage: { calls: 1 } });
    const { body, headers, messages } = requests[1];
    expect(body.reasoning_effort ?? body.reasoning.effort).toBe("high");
    expect(headers.authorization).toBe("Bearer sk-test");
    expect(messages.at(-1)).toEqual({ role: "tool", content: "a.txt" });
  });

  it("reports a truncated reply, and sends no Authorization header without a key", async () => {
    const { gateway, requests } = await createScriptedGateway(() => ({ text: "par", isTruncated: true }), {
      endpoint: { api },
    });
    expect((await gateway.chat(helloRequest, { signal })).finishReason).toBe("length");
    expect(requests[0].headers.authorization).toBeUndefined();
  });
});

it.each([
  [401, { message: "Incorrect API key provided: sk-secret" }],
  [402, { message: "Insufficient credits" }],
  [429, { code: "insufficient_quota", message: "You exceeded your current quota" }],
])("pauses on %i without quoting the key", async (status, body) => {
  const { gateway } = await createScriptedGateway(respondWithError(status, body), {
    endpoint: { apiKey: "sk-secret" },
  });
  const error = await gateway.chat(helloRequest, { signal }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PauseError);
  expect(error.message).not.toContain("sk-secret");
});

it.each([
  [404, "No endpoints found that support tool use"],
  [403, "This model requires moderation. Your input was flagged"],
  [400, "Invalid schema for function 'billing'"],
])("rejects the request on a %i that no other request gets", async (status, message) => {
  const { gateway } = await createScriptedGateway((request) =>
    request.messages[0].content === "hello" ? respondWithError(status, { message })(request) : "OK",
  );
  await gateway.chat({ messages: [{ role: "user", content: "other" }] }, { signal });
  expect(await gateway.chat(helloRequest, { signal })).toMatchObject({ problem: "bad-request" });
});

it.each([
  ["later turns", ({ messages }) => messages.length > 1],
  ["all but short replies", ({ body }) => !body.max_tokens],
])("pauses when the endpoint starts to reject %s with a 400", async (_, isRejected) => {
  let isDown = false;
  const { gateway } = await createScriptedGateway(
    (request) => (isDown && isRejected(request) ? respondWithError(400, { message: "no" })(request) : "OK"),
    { successfulRequests: { listSuccessfulRequests: () => [], recordSuccessfulRequest() {} } },
  );
  const { message } = await gateway.chat(helloRequest, { signal });
  const createNextTurn = (content) => ({ messages: [...helloRequest.messages, message, { role: "user", content }] });
  await gateway.chat(createNextTurn("go on"), { signal });
  isDown = true;
  await expect(gateway.chat(createNextTurn("and now?"), { signal })).rejects.toThrow(PauseError);
});

it("runs one replay for a recurring error, and another for a new error or request shape", async () => {
  const other = { messages: [{ role: "user", content: "other" }] };
  let errorText = "is malformed";
  const { gateway, requests } = await createScriptedGateway(
    (request) =>
      request.messages[0].content === "hello"
        ? respondWithError(400, { message: `messages[${requests.length}] ${errorText}` })(request)
        : "OK",
    { successfulRequests: { listSuccessfulRequests: () => [other], recordSuccessfulRequest() {} } },
  );
  const countReplays = () => requests.filter(({ messages }) => messages[0].content === "other").length;
  await Promise.all(Array.from({ length: 16 }, () => gateway.chat(helloRequest, { signal })));
  await gateway.chat(helloRequest, { signal });
  expect(countReplays()).toBe(1);
  errorText = "has no provider";
  await gateway.chat(helloRequest, { signal });
  expect(countReplays()).toBe(2);
  await gateway.chat({ ...helloRequest, temperature: 1 }, { signal });
  expect(countReplays()).toBe(3);
});

it("does not pause when the replay gets one 400 and then passes", async () => {
  const respondWithParseError = respondWithError(400, { message: "tool_use_failed" });
  const scripts = [() => "OK", respondWithParseError, respondWithParseError];
  const { gateway } = await createScriptedGateway((request) => (scripts.shift() ?? (() => "OK"))(request), {
    successfulRequests: { listSuccessfulRequests: () => [], recordSuccessfulRequest() {} },
  });
  await gateway.chat(helloRequest, { signal });
  expect(await gateway.chat(helloRequest, { signal })).toMatchObject({ problem: "bad-request" });
});

it.each(["before", "during"])("rejects with the reason of a signal that aborts %s the call", async (timing) => {
  const controller = new AbortController();
  const reason = new Error("interrupted");
  const { gateway } = await createScriptedGateway(() => controller.abort(reason) ?? null);
  if (timing === "before") controller.abort(reason);
  await expect(gateway.chat(helloRequest, { signal: controller.signal })).rejects.toBe(reason);
});

it("pauses on a flagged account", async () => {
  const { gateway } = await createScriptedGateway(respondWithError(403, { message: "Your account is flagged" }));
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(PauseError);
});

it.each([
  [402, "Add credits"],
  [400, "Your credit balance is too low"],
])("pauses on a %i of an account whose balance covers only short replies", async (status, message) => {
  const { gateway } = await createScriptedGateway((request) =>
    request.body.max_tokens <= 1000 ? "OK" : respondWithError(status, { message })(request),
  );
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(PauseError);
});

it.each([403, 404])("throws VoidError on a %i HTML page that no other request gets", async (status) => {
  const { gateway } = await createScriptedGateway((request) =>
    request.messages[0].content === "hello" ? respondWithHtml(status)(request) : "OK",
  );
  const error = await gateway.chat(helloRequest, { signal }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(VoidError);
  expect(error.message).toMatch(/a web page titled "Blocked"$/);
});

it("pauses on a 404 that every request gets", async () => {
  const { gateway } = await createScriptedGateway(respondWithError(404, { message: "no such model" }));
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(PauseError);
});

it("throws InputError when the health check gets a 400 or 404", async () => {
  for (const status of [400, 404]) {
    const { gateway } = await createScriptedGateway(respondWithError(status, { message: "no such thing" }));
    await expect(gateway.checkModelEndpointHealth(signal)).rejects.toThrow(InputError);
  }
});

it("adapts the reply limit that a cap added, instead of rejecting the request", async () => {
  const { gateway } = await createScriptedGateway(
    (request) => {
      const { max_tokens, max_completion_tokens } = request.body;
      if (max_tokens) return respondWithError(400, { message: "Use 'max_completion_tokens' instead." })(request);
      if (max_completion_tokens <= 4096) return "ok";
      return respondWithError(400, { message: "This model's maximum context length is 8192 tokens" })(request);
    },
    { ledger: new Ledger({ caps: { tokens: 1e6, usd: null } }) },
  );
  expect((await gateway.chat(helloRequest, { signal })).text).toBe("ok");
});

it("enforces a cap at a server that bills reasoning beyond the reply limit", async () => {
  const ledger = new Ledger({ caps: { tokens: 2400, usd: null } });
  const usage = { prompt_tokens: 5, completion_tokens: 5, total_tokens: 1000 };
  const { gateway } = await createScriptedGateway(
    respondWithJson(200, { choices: [{ message: { content: "ok" }, finish_reason: "stop" }], usage }),
    { ledger },
  );
  await gateway.checkModelEndpointHealth(signal);
  await gateway.chat(helloRequest, { signal });
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(BudgetExceededError);
  expect(sumInputAndOutputTokens(sumUsageAcrossAccounts(ledger.spend))).toBe(2000);
});

it("throws BudgetExceededError only for a reply that reached the limit set by the cap", async () => {
  const replies = [{ text: "par", isTruncated: true }, "long ".repeat(2000)];
  const { gateway } = await createScriptedGateway(() => replies.shift(), {
    ledger: new Ledger({ caps: { tokens: 2000, usd: null } }),
  });
  expect((await gateway.chat(helloRequest, { signal })).finishReason).toBe("length");
  await expect(gateway.chat(helloRequest, { signal })).rejects.toThrow(BudgetExceededError);
});
