import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { createModelGateway } from "../../recipe/model/gateway.ts";
import { createNumberedTaskFiles } from "../support/campaign-fixture.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";

const gguf = process.env.LORIMER_TEST_GGUF;
const signal = new AbortController().signal;
const CONTEXT_TOKENS = 4096;
const MAX_REPLY_TOKENS = 24;

describe.skipIf(!gguf)("a real model behind llama.cpp (needs .ci/llama.sh)", { timeout: 600_000 }, () => {
  let baseUrl: string;
  let server: ReturnType<typeof execa>;
  const createLlamaGateway = (api) =>
    createModelGateway({ endpoint: { model: "smol", baseUrl, api, effort: null, apiKey: null } });

  beforeAll(async () => {
    const portListener = createServer().listen(0, "127.0.0.1");
    await once(portListener, "listening");
    const { port } = portListener.address();
    await once(portListener.close(), "close");
    const flags = `--host 127.0.0.1 --port ${port} -c ${CONTEXT_TOKENS} -np 1 -n ${MAX_REPLY_TOKENS} -t 1 --offline --no-webui`;
    const env = { MKL_NUM_THREADS: "1" };
    server = execa("llama-server", ["-m", gguf, ...flags.split(" ")], { env, stdio: "ignore", reject: false });
    baseUrl = `http://127.0.0.1:${port}/v1`;
    const fetchHealthStatus = () =>
      fetch(`${baseUrl}/health`).then(
        ({ status }) => status,
        () => 0,
      );
    await vi.waitUntil(async () => (await fetchHealthStatus()) === 200, { timeout: 120_000, interval: 300 });
  });
  afterAll(async () => {
    server.kill("SIGKILL");
    await server;
  });

  it.each(["chat", "responses"])("reports usage and finishReason stop over %s", async (api) => {
    const messages = [
      { role: "user", content: "Capital of Italy, in one word?" },
      { role: "assistant", content: "Rome." },
      { role: "user", content: "Capital of France, in one word?" },
    ];
    const reply = await createLlamaGateway(api).chat({ messages, temperature: 0 }, { signal });
    expect(reply).toMatchObject({ finishReason: "stop", text: expect.stringContaining("Paris") });
    expect(reply.usage.inputTokens).toBeGreaterThan(20);
  });

  it.each(["chat", "responses"])("reports a reply truncated by maxTokens over %s", async (api) => {
    const messages = [{ role: "user", content: "Write a long story about a lighthouse." }];
    const reply = await createLlamaGateway(api).chat({ messages, temperature: 0, maxTokens: 16 }, { signal });
    expect(reply).toMatchObject({ finishReason: "length", usage: { outputTokens: 16 } });
  });

  it.each(["chat", "responses"])("reports a reply truncated by the server's own limit over %s", async (api) => {
    const messages = [{ role: "user", content: "Write a long story about a lighthouse." }];
    const reply = await createLlamaGateway(api).chat({ messages, temperature: 0 }, { signal });
    expect(reply).toMatchObject({ finishReason: "length", usage: { outputTokens: MAX_REPLY_TOKENS } });
  });

  it.each(["chat", "responses"])("detects the server's context overflow over %s", async (api) => {
    const messages = [{ role: "user", content: "word ".repeat(2 * CONTEXT_TOKENS) }];
    const reply = await createLlamaGateway(api).chat({ messages }, { signal });
    expect(reply).toMatchObject({ kind: "rejected", problem: "context-overflow" });
  });

  it("runs an episode and a proposal against the server", async () => {
    const cwd = createTempDirectory(createNumberedTaskFiles(1));
    const flags = "--tasks-root tasks --model smol --strategy reef --iterations 1 --repeats 1 --episode-turns 1";
    const args = [
      ...flags.split(" "),
      "--episode-timeout",
      "500",
      "--verdict-repeats",
      "0",
      "--base-url",
      baseUrl,
      "--json",
    ];
    const run = await runCli(args, { cwd });
    expect(run.exitCode, run.stderr).toBe(0);
    const { campaignId, seedId, episodes, spend, rejected } = JSON.parse(run.stdout);
    expect(episodes).toMatchObject({ rollout: 2, void: 0 });
    // No harness fits in so short a reply, and a truncated one must not be admitted.
    expect(rejected).toHaveLength(2);
    expect(spend.proposer.inputTokens).toBeGreaterThan(1000);
    const path = join(cwd, "work", campaignId, `episodes/0-rollout-${seedId}/rung1.0/trajectory.json`);
    const { steps } = JSON.parse(readFileSync(path, "utf8"));
    const { metrics } = steps.find(({ source }) => source === "agent");
    expect(metrics.prompt_tokens).toBeGreaterThan(50);
    expect(metrics.completion_tokens).toBeLessThanOrEqual(MAX_REPLY_TOKENS);
  });
});
