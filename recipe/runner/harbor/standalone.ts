/** Runs one phase of a harness under plain `harbor run`. Started by harbor/python/lorimer_bridge.py. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BrokenBundleError } from "../../agent/installed/install.ts";
import { requireAgentForHarness } from "../../agent/registry.ts";
import { DEFAULT_LIMITS } from "../../episode/episode.ts";
import { kwargsSchema } from "../../harbor/settings.ts";
import { readDirectoryFiles } from "../../harness/directory.ts";
import { createHarness } from "../../harness/harness.ts";
import { normalizeBaseUrl } from "../../model/endpoint.ts";
import { createModelGateway } from "../../model/gateway.ts";
import { APIS, getModelProviderForApi } from "../../model/registry.ts";
import { withTempDirectory } from "../../sandbox/temp-directory.ts";
import { getErrorMessage, PauseError, VoidError } from "../../util/errors.ts";
import { runAgent } from "../run-agent.ts";
import { connectHarborEnvironment, uploadGuideToEnvironment } from "./environment.ts";
import { HarborRpcChannel } from "./rpc-channel.ts";

const settingsSchema = z.object({
  harness: z.string(),
  model: z.string("give the model with -m"),
  api: z.enum(APIS),
  effort: z.string().nullable(),
  directAccess: z.boolean(),
  agentKwargs: kwargsSchema,
  logsDir: z.string(),
});

const channel = new HarborRpcChannel(process.stdin, process.stdout);
const result = await withTempDirectory(runNextAgentPhase).catch((error) => ({
  error: { name: toHarborExceptionName(error), message: getErrorMessage(error) },
}));
channel.sendRpcMessage({ kind: "done", ...result });
process.stdout.write("", () => process.exit());

/** Returns the fields of the `done` message. */
async function runNextAgentPhase(scratchDir: string): Promise<object> {
  const settings = settingsSchema.parse(JSON.parse(process.argv[2] ?? "{}"));
  const { model, api, effort, directAccess, agentKwargs, logsDir } = settings;
  const phase = await channel.receiveTrialEvent();
  // Harbor enforces the timeout, and the next event says that it expired.
  const timeout = new AbortController();
  channel.receiveTrialEvent().then(() => timeout.abort());
  const { signal } = new AbortController();
  const harness = createHarness(readDirectoryFiles(settings.harness));
  const agent = requireAgentForHarness(harness);
  const options = {
    harness,
    agentKwargs,
    directModel: directAccess ? model : null,
    arm: null,
    scratchDir,
    tags: {},
    signal,
  };
  const environment = await connectHarborEnvironment(channel, signal);
  if (phase?.kind !== "run") {
    await uploadGuideToEnvironment(environment, harness, signal);
    await agent.setUp?.(environment, options);
    return {};
  }
  const { baseUrlVariable, defaultBaseUrl, apiKeyVariable } = getModelProviderForApi(api);
  const baseUrl = process.env[baseUrlVariable] || defaultBaseUrl;
  const apiKey = process.env[apiKeyVariable] || null;
  const { usage, outcome, error, trajectory } = await runAgent(agent, environment, {
    ...options,
    gateway: directAccess
      ? null
      : createModelGateway({ endpoint: { model, api, effort, baseUrl: normalizeBaseUrl(baseUrl), apiKey } }),
    instruction: phase.instruction,
    limits: { ...DEFAULT_LIMITS, timeoutSec: 1_000_000 },
    timeoutSignal: timeout.signal,
  });
  mkdirSync(logsDir, { recursive: true });
  writeFileSync(join(logsDir, "trajectory.json"), JSON.stringify(trajectory));
  return {
    context: {
      n_input_tokens: usage.inputTokens,
      n_cache_tokens: usage.cachedTokens,
      n_output_tokens: usage.outputTokens,
      cost_usd: usage.usd,
    },
    error: outcome === "finished" ? null : { name: "NonZeroAgentExitCodeError", message: error },
  };
}

/** Harbor decides by an exception's name whether to discard the trial's reward. */
function toHarborExceptionName(error: unknown): string {
  if (error instanceof BrokenBundleError) return "RuntimeRequestError";
  if (error instanceof PauseError) return "AgentAuthenticationError";
  if (!(error instanceof VoidError)) return "RuntimeError";
  return error.source === "provider" || error.source === "server" ? "ApiError" : "RuntimeRequestError";
}
