import { expect, test } from "vitest";
import { buildBenchResult } from "../../recipe/report/bench-result.ts";
import { formatBenchResult } from "../../recipe/report/terminal/bench.ts";
import { SCRIPTED_NOTE } from "../../recipe/store/summary.ts";
import { createEvaluation } from "../support/report-fixtures.ts";

const git = createEvaluation("git", { a: [1, 1, 1], b: [1, 1, 0], c: [0, 0, 0] });
const jj = createEvaluation("jj", { a: [1, 1, 1], b: [1, 1, 1], c: [1, 0, null] });

test("computes pass rates, Wilson intervals and pass^k without void runs", () => {
  const { k, arms } = buildBenchResult([git, jj]);
  expect(k).toBe(2);
  expect(arms[0]?.overall).toMatchObject({ passes: 5, runs: 9, commands: 3 });
  expect(arms[0]?.overall?.interval).toEqual([expect.closeTo(0.2667, 3), expect.closeTo(0.8112, 3)]);
  expect(arms[0]?.overall?.passK).toBeCloseTo((1 + 1 / 3 + 0) / 3);
  expect(arms[1]).toMatchObject({ voids: 1, overall: { passes: 7, runs: 8 } });
});

test("counts each scenario once in a difference, regardless of its repeat count", () => {
  const [pair] = buildBenchResult([git, jj]).differences;
  expect(pair).toMatchObject({ a: "git", b: "jj", scenarios: 3, commands: { difference: -1 } });
  expect(pair?.passRate?.difference).toBeCloseTo((0 + 1 / 3 + 1 / 2) / 3);
  const createRepeatedRewards = (reward: number) => ({ a: Array(50).fill(reward), b: Array(50).fill(1) });
  const [repeated] = buildBenchResult([
    createEvaluation("git", createRepeatedRewards(0)),
    createEvaluation("jj", createRepeatedRewards(1)),
  ]).differences;
  expect(repeated?.passRate?.interval[0]).toBeLessThan(0);
});

test("gives two tied arms a pass-rate interval of nonzero width", () => {
  const [pair] = buildBenchResult([git, { ...git, arm: "open" }]).differences;
  expect(pair?.passRate?.interval[1]).toBeGreaterThan(0.1);
});

test("formats the tool versions and every run", () => {
  const text = formatBenchResult(buildBenchResult([git, jj, createEvaluation("but", { a: [null] })]));
  expect(text.match(/^(git|jj|but) +[abc]-1 /gm)).toHaveLength(19);
  expect(text).toContain("jj 1.2");
  expect(text).toMatch(/^jj minus git +3 +\+27\.8 \(/m);
  expect(text).toContain(SCRIPTED_NOTE);
  expect(text).not.toContain("NaN");
});

test("does not copy an internal field of an episode into the JSON", () => {
  const episodes = git.episodes.map((episode) => ({ ...episode, internalField: 1 }));
  expect(JSON.stringify(buildBenchResult([{ ...git, episodes }]))).not.toContain("internalField");
});
