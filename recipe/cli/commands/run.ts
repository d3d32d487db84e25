import { assertApiKeySet, resolveModelEndpoints } from "../../campaign/endpoints.ts";
import { openModelGateway } from "../../campaign/gateways.ts";
import { attachArmGuide, loadConfiguredArm } from "../../campaign/run-config.ts";
import { getBudgetCaps, parseSettings, type Settings } from "../../campaign/settings.ts";
import type { AgentRun } from "../../episode/episode.ts";
import { assertUtf8Harness } from "../../harness/harness.ts";
import { loadHarness, readArmFromProvenanceFile } from "../../harness/load.ts";
import { Ledger } from "../../model/ledger.ts";
import { sumInputAndOutputTokens } from "../../model/usage.ts";
import { runHarnessInUserDirectory } from "../../runner/run-in-directory.ts";
import { getEpisodeLimits } from "../../runner/runner.ts";
import { InputError } from "../../util/errors.ts";
import { formatCountWithNoun, formatDuration, formatUsd } from "../../util/format.ts";
import { type CommandFlags, getSingleArmFlagValue } from "../command-flags.ts";
import type { RunResult } from "../json-formats.ts";
import { printResultAsJsonOrText, printToStderr } from "../output.ts";

type RunFlags = CommandFlags<{ harness: string; folder?: string; network?: boolean }>;

export async function runHarnessOnInstruction(flags: RunFlags, instruction: string): Promise<void> {
  const { harness, folder: directory = ".", network, arm: arms, json, signal, ...options } = flags;
  if (!instruction.trim()) throw new InputError("the instruction is empty");
  const settings = parseSettings(options);
  const arm = await loadConfiguredArm(
    getSingleArmFlagValue(arms) ?? readArmFromProvenanceFile(harness) ?? undefined,
    settings,
  );
  const run = await runHarnessInUserDirectory({
    instruction,
    directory,
    network,
    arm,
    signal,
    sandbox: settings.sandbox,
    harness: assertUtf8Harness(attachArmGuide(loadHarness(harness, arm?.name), arm, settings)),
    gateway: await openTargetModelGateway(settings),
    limits: getEpisodeLimits(settings),
    onCommand: (command) => printToStderr(`$ ${command.replaceAll("\n", "\n  ")}`),
  });
  printResultAsJsonOrText(json, serializeAgentRun(run), ({ answer }) => answer);
  printToStderr(formatRunUsage(run));
  if (run.outcome !== "finished") throw new Error(`the agent did not finish (${run.outcome}): ${run.error}`);
}

function openTargetModelGateway(settings: Settings) {
  const { target } = resolveModelEndpoints(settings, {});
  if (!target) throw new InputError("no model is set; pass --model or set LORIMER_MODEL");
  assertApiKeySet(target, "target");
  return openModelGateway(target, { role: "target", settings, ledger: new Ledger({ caps: getBudgetCaps(settings) }) });
}

function serializeAgentRun({ outcome, error, usage, seconds, commands, trajectory }: AgentRun): RunResult {
  const answer = trajectory?.steps.findLast((step) => step.metrics)?.message ?? "";
  return { answer, outcome, error, usage, seconds, commands, trajectory };
}

function formatRunUsage({ commands, usage, seconds }: AgentRun): string {
  const cost = usage.usd === null ? "" : `, ${formatUsd(usage.usd)}`;
  return `${formatCountWithNoun(commands, "command")}, ${formatCountWithNoun(sumInputAndOutputTokens(usage), "token")}, ${formatDuration(seconds)}${cost}`;
}
