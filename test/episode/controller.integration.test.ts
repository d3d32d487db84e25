import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { NOP, ORACLE } from "../../recipe/harness/harness.ts";
import { Ledger } from "../../recipe/model/ledger.ts";
import { BudgetExceededError, PauseError, VoidError } from "../../recipe/util/errors.ts";
import { createHarnessWithBody, createScriptedRunner } from "../support/episode.ts";
import { respondWithJson } from "../support/mock-server.ts";

const respondWithError = (status: number, message: string) => respondWithJson(status, { error: { message } });
const respondWithRateLimit = (retryAfterSec: number) => (request) => {
  request.response.setHeader("retry-after", `${retryAfterSec}`);
  return respondWithJson(429, {})(request);
};
const OVERFLOW_MESSAGE = "This model's maximum context length is 10 tokens.";
const CATCH_ALL_LOOP = "for (;;) try { await ask() } catch { await context.exec('touch done') }";

describe("outcomes", () => {
  test("the oracle passes and nop fails", async () => {
    const { run } = await createScriptedRunner();
    expect([(await run(ORACLE)).reward, (await run(NOP)).reward]).toEqual([1, 0]);
  });

  test("a crash is still graded, and its error has the harness's line number", async () => {
    const { run } = await createScriptedRunner();
    const episode = await run(createHarnessWithBody("await context.exec('touch done');\nnull.x"));
    expect(episode).toMatchObject({ outcome: "crash", reward: 1, commands: 1 });
    expect(episode.error).toMatch(/TypeError.*\n.*harness\.ts:3/);
  });

  test("a violation scores 0 whatever the state", async () => {
    const { run } = await createScriptedRunner();
    const episode = await run(createHarnessWithBody("await context.exec('touch done forbidden')"));
    expect(episode).toMatchObject({ outcome: "violation", reward: 0 });
  });

  test.each([
    [500, VoidError],
    [402, PauseError],
  ])("a harness cannot catch the provider's %i", async (status, errorClass) => {
    const { run } = await createScriptedRunner(respondWithError(status, "no"));
    await expect(run(createHarnessWithBody(CATCH_ALL_LOOP))).rejects.toBeInstanceOf(errorClass);
  });

  test("a harness cannot catch BudgetExceededError", async () => {
    const ledger = new Ledger({ caps: { tokens: 1, usd: null } });
    const { run } = await createScriptedRunner(undefined, { gateway: { ledger } });
    await expect(run(createHarnessWithBody(CATCH_ALL_LOOP))).rejects.toBeInstanceOf(BudgetExceededError);
  });

  test("a context overflow or an invalid call can be caught, and is a crash otherwise", async () => {
    const { run } = await createScriptedRunner(respondWithError(400, OVERFLOW_MESSAGE));
    const episode = await run(
      createHarnessWithBody(`
        await ask().catch((error) => console.log(error.problem));
        await context.chat({ messages: [] }).catch((error) => console.log(error.problem));
        await context.exec(7).catch((error) => console.log(error.message.split(":", 2).join()));
        await ask();`),
    );
    expect(episode.trajectory.extra.log).toBe("context-overflow\nbad-request\ncontext.exec, command\n");
    expect(episode).toMatchObject({ outcome: "crash", error: expect.stringContaining(OVERFLOW_MESSAGE) });
  });

  test("an abort stops a running command and throws its reason", async () => {
    const abortController = new AbortController();
    const { run } = await createScriptedRunner(() => {
      abortController.abort(new Error("stop"));
      return null;
    });
    const harness = createHarnessWithBody("await Promise.all([context.exec('sleep 1000'), ask()])");
    await expect(run(harness, abortController.signal)).rejects.toThrow("stop");
  });
});

describe("limits", () => {
  test("the timeout stops a running command, and the state is graded", async () => {
    const { run } = await createScriptedRunner(undefined, { timeoutSec: 3 });
    const episode = await run(createHarnessWithBody("await context.exec('touch done; sleep 1000')"));
    expect(episode).toMatchObject({ outcome: "timeout", reward: 1 });
  });

  test.each([CATCH_ALL_LOOP, "await Promise.allSettled(Array.from({ length: 50 }, () => ask()))"])(
    "the turn limit cannot be bypassed: %s",
    async (body) => {
      const { run, requests } = await createScriptedRunner(undefined, { turns: 3 });
      const episode = await run(createHarnessWithBody(body));
      expect(episode).toMatchObject({ outcome: "limit", reward: 0 });
      expect(requests.length).toBeLessThanOrEqual(3);
      expect(episode.usage.calls).toBe(requests.length);
    },
  );

  test("a call that would exceed the token limit is not sent, even in parallel", async () => {
    const { run, requests } = await createScriptedRunner(undefined, { tokens: 2500 });
    const episode = await run(
      createHarnessWithBody("await Promise.all([1, 2, 3, 4].map(() => ask('x'.repeat(4000))))"),
    );
    expect(episode.outcome).toBe("limit");
    expect(requests.length).toBeLessThanOrEqual(2);
  });

  test("a reply that exceeds the token limit is metered and not delivered", async () => {
    const { run } = await createScriptedRunner(() => "x".repeat(4000), { tokens: 500 });
    const episode = await run(createHarnessWithBody("await ask(); await context.exec('touch done')"));
    expect(episode).toMatchObject({ outcome: "limit", reward: 0, usage: { calls: 1 } });
  });

  test("a harness cannot raise the output limit", async () => {
    const { run } = await createScriptedRunner(undefined, { outputBytes: 1000 });
    const episode = await run(
      createHarnessWithBody("console.log((await context.exec('seq 99999', { maxOutputBytes: 1e9 })).stdout.length)"),
    );
    expect(Number(episode.trajectory.extra.log)).toBeLessThan(1200);
  });

  test("a call in flight when the harness returns is metered", async () => {
    const { run, requests } = await createScriptedRunner(() => sleep(1500, "x".repeat(400)));
    const episode = await run(createHarnessWithBody("ask(); await context.exec('sleep 1')"));
    expect(requests).toHaveLength(1);
    expect(episode.usage.outputTokens).toBeGreaterThanOrEqual(100);
  });

  test("a rate limit and a hung attempt are not charged to the agent", async () => {
    const responders = [
      respondWithRateLimit(4),
      (request) => sleep(4000).then(() => respondWithJson(503, {})(request)),
      () => "ok",
    ];
    const options = { timeoutSec: 3, gateway: { retryTimeoutSec: 60 } };
    const { run } = await createScriptedRunner((request) => responders.shift()(request), options);
    const episode = await run(createHarnessWithBody("await ask(); await context.exec('touch done')"));
    expect(episode).toMatchObject({ outcome: "finished", reward: 1 });
  });

  test("a reply that arrives after the timeout is not delivered", async () => {
    const { run } = await createScriptedRunner(() => sleep(2500, "ok"), { timeoutSec: 2 });
    const episode = await run(createHarnessWithBody("await ask(); await context.exec('touch done')"));
    expect(episode).toMatchObject({ outcome: "timeout", reward: 0 });
  });

  test("a waiting call does not stop the clock of a running command", async () => {
    const { run } = await createScriptedRunner(respondWithRateLimit(200), {
      timeoutSec: 1,
      gateway: { retryTimeoutSec: 999 },
    });
    const episode = await run(createHarnessWithBody("ask(); await context.exec('sleep 30; touch done')"));
    expect(episode).toMatchObject({ outcome: "timeout", reward: 0 });
  });
});

test("the trajectory contains each message once, with tool results and commands", async () => {
  const { run } = await createScriptedRunner(({ messages }) =>
    messages.length < 5 ? { toolCalls: [{ name: "sh", arguments: { c: "echo hi" } }] } : "bye",
  );
  const episode = await run(
    createHarnessWithBody(`
      const messages = [{ role: "user", content: "only once" }];
      for (;;) {
        const reply = await context.chat({ messages, tools: [{ name: "sh", parameters: {} }] });
        messages.push(reply.message);
        if (reply.toolCalls.length === 0) return;
        const [{ id, arguments: json }] = reply.toolCalls;
        const { stdout } = await context.exec(JSON.parse(json).c);
        messages.push({ role: "tool", toolCallId: id, content: "saw " + stdout });
      }`),
  );
  const { steps, final_metrics } = episode.trajectory;
  const stepSummaries = steps.map((step) => [
    step.step_id,
    step.message || step.tool_calls[0].function_name,
    step.observation?.results[0].content,
    step.extra?.prompt_steps,
  ]);
  expect(stepSummaries).toEqual([
    [1, "only once", undefined, undefined],
    [2, "sh", "saw hi\n", "1"],
    [3, "exec", "hi\n", undefined],
    [4, "sh", "saw hi\n", "1-2"],
    [5, "exec", "hi\n", undefined],
    [6, "bye", undefined, "1-2,4"],
  ]);
  expect(steps.slice(1).every((step) => step.timestamp && step.extra.duration_ms >= 0)).toBe(true);
  expect(final_metrics.total_prompt_tokens).toBe(episode.usage.inputTokens);
});
