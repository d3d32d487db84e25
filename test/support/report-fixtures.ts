import { join } from "node:path";
import type { EvaluatedEpisode, Evaluation } from "../../recipe/campaign/commands/evaluation.ts";
import { readDirectoryFiles } from "../../recipe/harness/directory.ts";
import { createHarness } from "../../recipe/harness/harness.ts";
import { createTempDirectory } from "./cli.ts";
import { type RecordedCampaignOptions, recordSimulatedCampaign } from "./recorded-campaign.ts";

/** Records a finished campaign at `path` in a new temporary directory. Its id is the base name of `path`. */
export function recordTempCampaign(options: RecordedCampaignOptions, path = "c1"): Promise<string> {
  return recordSimulatedCampaign(join(createTempDirectory(), path), options);
}

export function computeHarnessId(directory: string): string {
  return createHarness(readDirectoryFiles(directory)).id;
}

/** `rewards` maps each scenario, which has one task, to its rewards by repeat. Null is a void episode. */
export function createEvaluation(arm: string, rewards: Record<string, (number | null)[]>): Evaluation {
  const episodes = Object.entries(rewards).flatMap(([family, repeats]) =>
    repeats.map(
      (reward, repeat): EvaluatedEpisode => ({
        ...{ step: 0, phase: "rollout", harnessId: "h", task: `${family}-1`, family, repeat },
        ...{ reward, outcome: reward === null ? "void" : "finished", error: null, dir: "d" },
        ...{ calls: 1, tokens: 100, usd: null, seconds: 2, commands: arm.length },
        ...{ failureClass: reward === 0 ? "GRAPH_WRONG" : null, toolCalls: { [arm]: 2 } },
      }),
    ),
  );
  const metadata = { dir: "d", harnessId: "h", model: "m", scripted: true, unfinished: null };
  return { ...metadata, arm, versions: { [arm]: "1.2" }, mean: 0.5, episodes };
}
