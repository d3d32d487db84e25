import type { CampaignPlan } from "../campaign/plan.ts";
import { getProposerMode, type Settings, toFlagName } from "../campaign/settings.ts";
import { getSearchStrategy } from "../search/strategies/registry.ts";

const MODEL_PROPOSER_SETTINGS = [
  "proposerModel",
  "proposerBaseUrl",
  "proposerApi",
  "proposerEffort",
  "proposerPrice",
  "proposerMode",
  "proposerTurns",
] as const;

/** Returns a warning for each key of `flags` that has no effect under the campaign's other settings. */
export function listUnusedFlagWarnings({ settings, suite }: CampaignPlan, flags: object): string[] {
  const isCommand = settings.proposerCommand !== undefined;
  const isSingleCall = !isCommand && getProposerMode(settings) === "single-call";
  const rules: [applies: boolean, names: readonly (keyof Settings)[], reason: string][] = [
    [suite.generated, ["holdout"], "this suite has its own split"],
    [
      !getSearchStrategy(settings.strategy).supportsLookahead,
      ["lookahead"],
      `${settings.strategy} writes no proposal ahead`,
    ],
    [isCommand, MODEL_PROPOSER_SETTINGS, "--proposer-command is the proposer"],
    [!isCommand, ["proposerTimeout"], "it is for --proposer-command"],
    [isSingleCall, ["proposerTurns"], "it is for --proposer-mode agent"],
  ];
  return rules.flatMap(([applies, names, reason]) =>
    names.filter((name) => applies && name in flags).map((name) => `${toFlagName(name)} has no effect: ${reason}.`),
  );
}
