import type { z } from "zod";
import type { EpisodeController } from "../../episode/controller.ts";
import { GUIDE_PREFIX, type Harness } from "../../harness/harness.ts";
import { chatRequestSchema } from "../../model/chat.ts";
import type { ExecFunction } from "../../sandbox/sandbox.ts";
import { copyAsWellFormedUnicode } from "../../util/truncate.ts";
import { type Agent, assertGatewayAgentSettings } from "../agent.ts";
import { execRequestSchema } from "../exec-request.ts";
import { formatHarborBridgeCommand } from "../harbor-command.ts";
import { bundleHarness, ENTRY_FILE } from "./bundle.ts";
import type { HarnessContextMethod, HostCallResult } from "./isolate/protocol.ts";
import { runHarnessInIsolate } from "./isolate/worker-pool.ts";

const LOAD_TIMEOUT_SEC = 20;
const MAX_REQUEST_DEPTH = 64;

const chatSchema = chatRequestSchema.refine(
  (request) => isWithinNestingDepth(request, MAX_REQUEST_DEPTH),
  "is nested too deeply",
);

/** Runs the harness in a QuickJS isolate, whose only I/O is its context. */
export const typeScriptAgent: Agent = {
  id: "lorimer",
  name: "TypeScript",
  entryFile: ENTRY_FILE,
  assertSettings: (settings) => assertGatewayAgentSettings(settings),
  validateHarness: validateTypeScriptHarness,
  async run({ workdir, exec }, controller, { harness, instruction, model, arm, limits }) {
    const bundle = await bundleHarness(harness);
    controller.startAgentClock();
    if (bundle.kind === "problem") return { outcome: "crash", error: bundle.problem };
    const { outcome, error } = await runHarnessInIsolate({
      harnessId: harness.id,
      code: bundle.code,
      contextData: {
        instruction,
        workdir,
        model,
        arm: arm && { name: arm.name, policy: arm.policy },
        guide: bundle.texts[`${GUIDE_PREFIX}SKILL.md`] ?? "",
        files: bundle.texts,
        limits: { ...controller.allowance, outputBytes: limits.outputBytes },
      },
      handleContextMethodCall: (method, json) =>
        handleHarnessContextCall(method, tryParseRequestJson(json), controller, exec),
      writeHarnessLog: (text) => controller.appendAgentLog(text),
      signal: controller.signal,
    });
    return { outcome, error: error && bundle.applySourceMapToStackTrace(error) };
  },
  formatHarborCommand: formatHarborBridgeCommand,
};

/** Bundles and loads `harness` without calling it. Returns the error, or null. */
export async function validateTypeScriptHarness(harness: Harness): Promise<string | null> {
  const bundle = await bundleHarness(harness);
  if (bundle.kind === "problem") return bundle.problem;
  const signal = AbortSignal.timeout(LOAD_TIMEOUT_SEC * 1000);
  try {
    const { error } = await runHarnessInIsolate({
      harnessId: harness.id,
      code: bundle.code,
      contextData: null,
      handleContextMethodCall: async () => ({ value: null }),
      writeHarnessLog() {},
      signal,
    });
    return error && bundle.applySourceMapToStackTrace(error);
  } catch (error) {
    if (signal.aborted) return `the harness did not load in ${LOAD_TIMEOUT_SEC} s`;
    throw error;
  }
}

async function handleHarnessContextCall(
  method: HarnessContextMethod,
  request: unknown,
  controller: EpisodeController,
  exec: ExecFunction,
): Promise<HostCallResult> {
  if (method === "remaining") return { value: controller.getRemainingEpisodeBudget() };
  if (method === "exec") {
    const { data, error } = execRequestSchema.safeParse(request);
    if (error) return { error: { message: formatRequestValidationError(method, error) } };
    const { command, ...options } = data;
    return { value: await controller.exec(exec, command, options) };
  }
  const { data, error } = chatSchema.safeParse(request);
  if (error) return { error: { message: formatRequestValidationError(method, error), problem: "bad-request" } };
  const result = await controller.chat(data);
  if (result.kind === "reply") return { value: result };
  return { error: { message: `${result.problem}: ${result.reason}`, problem: result.problem } };
}

/**
 * Replaces lone surrogates, which slicing a string can leave and some endpoints reject. Returns
 * undefined for invalid JSON, which an isolate that ran out of memory can send.
 */
function tryParseRequestJson(json: string): unknown {
  const replaceLoneSurrogates = (_: string, value: unknown) =>
    typeof value === "string" ? copyAsWellFormedUnicode(value) : value;
  try {
    return JSON.parse(json, json.includes("\\ud") ? replaceLoneSurrogates : undefined);
  } catch {
    return undefined;
  }
}

function formatRequestValidationError(method: HarnessContextMethod, { issues: [issue] }: z.ZodError): string {
  return `context.${method}: ${issue?.path.join(".") || "the request"}: ${issue?.message}`;
}

function isWithinNestingDepth(value: unknown, maxDepth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return maxDepth > 0 && Object.values(value).every((item) => isWithinNestingDepth(item, maxDepth - 1));
}
