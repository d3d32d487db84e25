import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { buildEpisodeSpanAttributes, createTracerIfEnabled } from "../../recipe/episode/tracing.ts";
import { NO_USAGE } from "../../recipe/model/usage.ts";
import { createCampaignFixture, createFailingHarness, respondWithTaskNumber } from "../support/campaign-fixture.ts";
import { createHarnessWithBody, createScriptedRunner } from "../support/episode.ts";
import { respondWithJson } from "../support/mock-server.ts";

afterEach(() => vi.unstubAllEnvs());

/** Returns the length-delimited fields numbered `fieldNumber` of the protobuf `message`. */
function readFields(message: Buffer, fieldNumber: number): Buffer[] {
  let offset = 0;
  const readVarint = () => {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      value += (message[offset] & 127) * 2 ** shift;
      if (message[offset++] < 128) return value;
    }
  };
  const fields = [];
  while (offset < message.length) {
    const key = readVarint();
    const length = { 0: () => readVarint() * 0, 1: () => 8, 2: readVarint, 5: () => 4 }[key & 7]();
    if (key === fieldNumber * 8 + 2) fields.push(message.subarray(offset, offset + length));
    offset += length;
  }
  return fields;
}

/** Starts a local OTLP/HTTP receiver that records each span's ids, name and string attributes. A null `status` hangs. */
async function startOtlpReceiver(status: number | null = 200) {
  const spans = [];
  const resources = [];
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(request);
    const body = await buffer(request);
    const isJson = request.headers["content-type"] === "application/json";
    if (isJson) {
      const [{ resource, scopeSpans }] = JSON.parse(`${body}`).resourceSpans;
      resources.push(resource);
      spans.push(...scopeSpans[0].spans);
    }
    const scopes = isJson ? [] : readFields(body, 1).flatMap((resource) => readFields(resource, 2));
    for (const span of scopes.flatMap((scope) => readFields(scope, 2))) {
      const pairs = readFields(span, 9).map((pair) => [
        `${readFields(pair, 1)}`,
        `${readFields(readFields(pair, 2)[0], 1)}`,
      ]);
      const [id, parent] = [2, 4].map((field) => readFields(span, field)[0]?.toString("hex"));
      spans.push({ name: `${readFields(span, 5)}`, id, parent, attributes: Object.fromEntries(pairs) });
    }
    if (status) response.writeHead(status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, spans, resources, requests };
}

const TAGS = buildEpisodeSpanAttributes({ campaign: "c", candidate: "h", task: "t", trial: "1", logsPath: "/l" });
const API_KEY = "sk-not-a-real-key-0123";

function openTracerWithEnv(env: Record<string, string>) {
  for (const name of Object.keys(process.env)) {
    if (/^(OTEL|LOGFIRE)_/.test(name)) vi.stubEnv(name, undefined);
  }
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return createTracerIfEnabled();
}

async function traceOneEpisode(env: Record<string, string>) {
  const tracer = await openTracerWithEnv(env);
  const { run } = await createScriptedRunner(() => `echo ${API_KEY}`);
  tracer.enqueueEpisodeSpans(await run(createHarnessWithBody("await context.exec((await ask()).text)")), TAGS);
  return tracer.close();
}

test("an episode, its model calls and its commands arrive as tagged spans, without keys", async () => {
  const { url, spans, requests } = await startOtlpReceiver();
  const problem = await traceOneEpisode({
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=a",
    LOGFIRE_TOKEN: "meant-for-another-host",
    OPENAI_API_KEY: API_KEY,
  });
  expect(problem).toBeNull();
  expect(requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "a" } });
  expect(requests[0].headers.authorization).toBeUndefined();
  const parent = spans[0].id;
  expect(spans).toMatchObject([
    { name: "episode", attributes: { ...TAGS, "lorimer.outcome": "finished" } },
    { name: "chat", parent, attributes: { ...TAGS, "gen_ai.request.model": "scripted" } },
    { name: "exec", parent, attributes: { ...TAGS, "lorimer.command": `echo \${OPENAI_API_KEY}` } },
  ]);
});

test("a campaign sends each scored episode once, although one is rerun as a control", async () => {
  const { url, spans } = await startOtlpReceiver();
  const { runCampaignCli } = await createCampaignFixture([createFailingHarness(1)], (request) =>
    /Write 1.*poison/s.test(request.messages[0].content)
      ? respondWithJson(500, {})(request)
      : respondWithTaskNumber(request),
  );
  const flags = "--strategy full --iterations 1 --repeats 1 --verdict-repeats 0 --patience 0.2";
  const run = await runCampaignCli(flags.split(" "), { OTEL_EXPORTER_OTLP_ENDPOINT: url });
  const episodes = spans.filter(({ name }) => name === "episode");
  // The episode that was scored 0 for its request-specific error did not finish, so it has no span.
  expect(episodes).toHaveLength(JSON.parse(run.stdout).episodes.total - 1);
});

test("spans can be sent as JSON, and start within their episode's span", async () => {
  const { url, spans } = await startOtlpReceiver();
  await traceOneEpisode({
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/traces`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
  });
  const [episode, chat, exec] = spans;
  const times = [episode, chat, exec].map((span) => Number(span.startTimeUnixNano));
  times.push(Number(episode.endTimeUnixNano));
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(exec.traceId).toBe(episode.traceId);
});

test("LOGFIRE_TOKEN is sent to LOGFIRE_BASE_URL as the Authorization header", async () => {
  const { url, spans, requests } = await startOtlpReceiver();
  await traceOneEpisode({ LOGFIRE_TOKEN: "pylf_v1_eu_x", LOGFIRE_BASE_URL: `${url}/` });
  expect(requests[0]).toMatchObject({ url: "/v1/traces", headers: { authorization: "pylf_v1_eu_x" } });
  expect(spans).toHaveLength(3);
});

test("an HTTP error from the receiver is returned as a warning", async () => {
  const { url } = await startOtlpReceiver(401);
  expect(await traceOneEpisode({ OTEL_EXPORTER_OTLP_ENDPOINT: url })).toMatch(/not delivered/);
});

test("the resource is named lorimer by default, and follows OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES", async () => {
  const { url, resources } = await startOtlpReceiver();
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  await traceOneEpisode(env);
  await traceOneEpisode({ ...env, OTEL_SERVICE_NAME: "custom", OTEL_RESOURCE_ATTRIBUTES: "team=a" });
  const attributes = resources.map((resource) =>
    Object.fromEntries(resource.attributes.map(({ key, value }) => [key, value.stringValue])),
  );
  expect(attributes).toEqual([{ "service.name": "lorimer" }, { "service.name": "custom", team: "a" }]);
});

test("OTEL_EXPORTER_OTLP_TIMEOUT bounds the wait for a receiver that never responds", async () => {
  const { url } = await startOtlpReceiver(null);
  const tracer = await openTracerWithEnv({ OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_TIMEOUT: "200" });
  tracer.enqueueEpisodeSpans({ seconds: 0, usage: NO_USAGE, trajectory: null }, TAGS);
  const startTime = performance.now();
  expect(await tracer.close()).toMatch(/not delivered/);
  // The default is 10 s.
  expect(performance.now() - startTime).toBeLessThan(9_000);
});
