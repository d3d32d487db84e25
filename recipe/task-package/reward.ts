import { z } from "zod";
import { tryParseJson } from "../util/json.ts";
import { MAX_VERIFIER_LOG_BYTES } from "./verifier-logs.ts";

/** The statistics raise a reward to the fourth power, which must stay finite. */
export const MAX_REWARD = 1e30;

/** The syntax that Python's `float` accepts, except infinity and NaN. */
const FLOAT_PATTERN = /^[+-]?(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)(e[+-]?\d(_?\d)*)?$/i;
const rewardsSchema = z.record(z.string(), z.union([z.number(), z.boolean().transform(Number)]));

type RewardParseResult = { reward: number } | { problem: string };

/**
 * Parses the contents of a verifier's reward files as Harbor does: reward.json takes precedence even
 * if it is invalid, and a reward need not be between 0 and 1.
 */
export function parseRewardFiles({ json, text }: { json?: string; text?: string }): RewardParseResult {
  const [name, content] = json === undefined ? ["reward.txt", text] : ["reward.json", json];
  if (content === undefined) return { problem: "it wrote no /logs/verifier/reward.txt or reward.json" };
  // Only that many bytes are read, and a truncated file may parse to a different reward.
  if (Buffer.byteLength(content) >= MAX_VERIFIER_LOG_BYTES) {
    return { problem: `${name} must be under ${MAX_VERIFIER_LOG_BYTES / 1024} KiB` };
  }
  const result = json === undefined ? parseRewardText(content) : parseRewardJson(content);
  if ("reward" in result && Math.abs(result.reward) > MAX_REWARD) {
    return { problem: `${name} must hold a reward within ±${MAX_REWARD}, ${formatInvalidContentForError(content)}` };
  }
  return result;
}

function parseRewardText(text: string): RewardParseResult {
  const reward = FLOAT_PATTERN.test(text.trim()) ? Number(text.replaceAll("_", "")) : Number.NaN;
  if (Number.isFinite(reward)) return { reward };
  return { problem: `reward.txt must hold one finite number, ${formatInvalidContentForError(text)}` };
}

function parseRewardJson(json: string): RewardParseResult {
  const rewards = rewardsSchema.safeParse(tryParseJson(json.trim())).data;
  if (!rewards)
    return { problem: `reward.json must hold an object of finite numbers, ${formatInvalidContentForError(json)}` };
  const values = Object.values(rewards);
  const reward = rewards.reward ?? (values.length === 1 ? values[0] : undefined);
  if (reward !== undefined) return { reward };
  return { problem: `reward.json must have a "reward" key or exactly one key, ${formatInvalidContentForError(json)}` };
}

function formatInvalidContentForError(text: string): string {
  return text === "" ? "but is empty" : `got ${JSON.stringify(text.slice(0, 80))}`;
}
