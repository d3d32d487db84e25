import { join } from "node:path";
import { expect, test } from "vitest";
import { replayGatesFromScoreFile } from "../../../recipe/campaign/commands/replay.ts";
import type { StrategyName } from "../../../recipe/search/strategies/registry.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { SCORE_CSV } from "../../support/score-file.ts";

function replayText(text: string, rule: StrategyName = "reef") {
  return replayGatesFromScoreFile(join(createTempDirectory({ "scores é.csv": text }), "scores é.csv"), rule);
}

test("serves strict gains over the incumbent's recorded score, and no tie", async () => {
  const [{ decisions, served }] = await replayText(SCORE_CSV);
  expect(decisions.map(({ kind }) => kind)).toEqual(["promote", "keep", "keep", "promote"]);
  expect(decisions.map(({ incumbent }) => incumbent)).toEqual([0, 1, 1, 1]);
  expect(served).toBe(4);
  expect(decisions[0].interval[0]).toBeLessThan(0);
  expect(decisions[1].interval[1]).toBeLessThan(0);
});

test("race stops a gate early when the candidate is far behind", async () => {
  const [{ decisions, served }] = await replayText(SCORE_CSV, "race");
  expect([served, decisions[1].kind, decisions[0].episodes]).toEqual([4, "drop", 40]);
  expect(decisions[1].episodes).toBeLessThan(40);
});

test("a file as a spreadsheet saves it reads the same", async () => {
  const [header, ...rows] = SCORE_CSV.trim().split("\n");
  const saved = [`\uFEFF${header.toUpperCase()}`, ...rows.reverse(), ",,,"].join("\r\n");
  expect(await replayText(saved.replaceAll(",", "; "))).toEqual(await replayText(SCORE_CSV));
});

test.each([
  ["an empty score", SCORE_CSV.replace("0,tâche 0,0,1", "0,tâche 0,0,"), /line 2: score must be a/],
  ["a repeated row", `${SCORE_CSV}0,tâche 0,0,1`, /line 202: the same episode as line 2/],
  ["a missing row", SCORE_CSV.replace("1,tâche 0,0,1\n", ""), /iteration 1 has 1 scores for task/],
  ["a missing column", SCORE_CSV.replace("score", "points"), /lacks score/],
  ["a score that overflows", SCORE_CSV.replace("0,0,1", "0,0,1e300"), /line 2: score must be within/],
  ["a file past 16 MiB", SCORE_CSV.padEnd(2 ** 24 + 1), /must be at most 16 MiB/],
  [
    "an iteration too large",
    SCORE_CSV + Array.from({ length: 20_000 }, (_, n) => `0,x,${n},1`).join("\n"),
    /20040 scores.* 20000/,
  ],
  ["an empty file", "", /contains no scores/],
])("%s is refused with its cause", async (_, text, message) => {
  await expect(replayText(text)).rejects.toThrow(message);
});
