import { expect, test } from "vitest";
import { runPairedComparison } from "../../recipe/search/paired-comparison.ts";
import { computeMinDetectableGain, getDefaultVerdictRepeats, verdictSchema } from "../../recipe/search/verdict.ts";
import {
  createLoopSettingsFixture,
  createSequentialScript,
  type HarnessBehavior,
  hashToUnitInterval,
  InMemoryCampaign,
} from "../support/search.ts";

function measureVerdict(
  taskCount: number,
  harnesses: { a: HarnessBehavior; b: HarnessBehavior },
  overrides: Partial<Parameters<typeof runPairedComparison>[0]> = {},
) {
  const { tasks } = createLoopSettingsFixture(taskCount);
  const { runEpisode } = new InMemoryCampaign(createSequentialScript(harnesses)).createPorts();
  const repeats = getDefaultVerdictRepeats(tasks);
  return runPairedComparison({ runEpisode, a: "a", b: "b", tasks, repeats, round: 0, ...overrides });
}

test.each([1, 2, 6])("a deterministic fix of all %i tasks is better, and its reverse worse", async (taskCount) => {
  const verdict = verdictSchema.parse(await measureVerdict(taskCount, { a: () => 0, b: () => 1 }));
  expect(verdict).toMatchObject({ result: "better", difference: 1, episodesToSettle: null });
  expect(verdict.interval[0]).toBeLessThan(1);
  expect(verdict.tasks).toHaveLength(taskCount);
  expect((await measureVerdict(taskCount, { a: () => 1, b: () => 0 })).result).toBe("worse");
});

test("equal outcomes are inconclusive, with an interval of nonzero width", async () => {
  const verdict = await measureVerdict(6, { a: () => 1, b: () => 1 });
  for (const { result, interval } of [verdict, verdict.cost, verdict.beyond]) {
    expect(result).toBe("inconclusive");
    expect(Math.min(-interval[0], interval[1])).toBeGreaterThan(0.05);
  }
  expect(verdict.episodesToSettle).toBeGreaterThan(verdict.episodes);
});

test("a single pair is inconclusive", async () => {
  const verdict = await measureVerdict(1, { a: () => 0, b: () => 1 }, { repeats: 1 });
  expect(verdict).toMatchObject({ result: "inconclusive", beyond: null });
});

test("fewer tokens are better", async () => {
  const verdict = await measureVerdict(6, { a: () => ({ tokens: 100 }), b: () => ({ tokens: 60 }) });
  expect(verdict.cost).toMatchObject({ result: "better", difference: -40 });
});

test("many instances of one scenario are inconclusive about other scenarios", async () => {
  const tasks = createLoopSettingsFixture(60).tasks.map(({ name }) => ({ name, family: `${Number(name) % 3}` }));
  const verdict = await measureVerdict(60, { a: () => 0, b: (task) => Number(task % 3 === 0) }, { tasks });
  expect(verdict).toMatchObject({ result: "better", families: 3 });
  expect(verdict.beyond.result).toBe("inconclusive");
});

test("an excluded task is dropped from both sides and listed", async () => {
  const a: HarnessBehavior = (task) => Number(task > 0);
  const verdict = await measureVerdict(3, { a, b: (task, random) => (task || random < 0.3 ? 1 : null) });
  expect(verdict).toMatchObject({ difference: 0, tasks: ["1", "2"], setAside: ["0"] });
  expect(await measureVerdict(3, { a, b: () => null })).toBeNull();
});

test("the sides are adjacent and alternate going first, even for one harness against itself", async () => {
  const getEpisodeOrder = async (b: string) => {
    const campaign = new InMemoryCampaign(createSequentialScript({ a: () => 1, b: () => 1 }));
    const { runEpisode } = campaign.createPorts();
    await runPairedComparison({
      runEpisode,
      a: "a",
      b,
      tasks: createLoopSettingsFixture(2).tasks,
      repeats: 2,
      round: 3,
    });
    return campaign.requests.map(({ harnessId, task }) => harnessId + task).join(" ");
  };
  expect(await getEpisodeOrder("b")).toBe("a0 b0 b1 a1 b0 a0 a1 b1");
  expect(await getEpisodeOrder("a")).toBe("a0 a0 a1 a1 a0 a0 a1 a1");
});

test.each([0, 0.15])("the interval covers a true gain of %d on six tasks", async (gain) => {
  let coveredCount = 0;
  for (let round = 0; round < 300; round++) {
    const createBehavior = (extra: number) => (task: number, random: number) =>
      Number(random < 0.85 * hashToUnitInterval(round, task) + extra);
    const { interval } = await measureVerdict(6, { a: createBehavior(0), b: createBehavior(gain) }, { round });
    coveredCount += Number(interval[0] <= gain && gain <= interval[1]);
  }
  expect(coveredCount / 300).toBeGreaterThan(0.93);
});

test("27 tasks at the default repeats can detect 15 points", () => {
  const { tasks } = createLoopSettingsFixture(27);
  expect(computeMinDetectableGain(tasks, getDefaultVerdictRepeats(tasks))).toBeCloseTo(0.14, 2);
});
