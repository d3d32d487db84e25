import { describe, expect, test } from "vitest";
import {
  createCapsFixture,
  createEpisodeBudget,
  createLoopSettingsFixture,
  createSequentialScript,
  type HarnessBehavior,
  hashToUnitInterval,
  InMemoryCampaign,
  passWithProbability,
} from "../../support/search.ts";

describe.each([1, 2, 5, 13, 40, 1000])("on %i tasks", (tasks) => {
  const limits = { iterations: {}, budget: createEpisodeBudget(60 * tasks) };

  test.each(["iterations", "budget"] as const)(
    "with %s, promotes a deterministic fix of one task and no equivalent harness",
    async (mode) => {
      const seed: HarnessBehavior = (task) => Number(task < tasks - 1 && task % 2 === 0);
      const fix: HarnessBehavior = (task) => Number(task === tasks - 1 || seed(task, 0));
      const campaign = new InMemoryCampaign(
        createSequentialScript({ seed, before: seed, fix, after: seed, twin: fix }),
      );
      await campaign.runSearch(createLoopSettingsFixture(tasks, limits[mode]));
      expect(campaign.promotedIds).toEqual(["fix"]);
      expect(campaign.countSamples("gate")).toBe(4 * tasks);
    },
  );

  test.each([
    [0.5, 0.55],
    [40, 60],
    [-3, -2],
  ])("serves a reward of %d raised to %d", async (low, high) => {
    const campaign = new InMemoryCampaign(
      createSequentialScript({ seed: () => low, worse: () => low - 0.1, up: () => high }),
    );
    await campaign.runSearch(createLoopSettingsFixture(tasks));
    expect(campaign.promotedIds).toEqual(["up"]);
  });
});

test("finds a small gain in graded rewards that vary little", async () => {
  const createGradedBehavior =
    (level: number): HarnessBehavior =>
    (task, random) =>
      level + 0.3 * hashToUnitInterval(task) + 0.05 * random;
  const campaign = new InMemoryCampaign(
    createSequentialScript({
      seed: createGradedBehavior(0.4),
      up: createGradedBehavior(0.45),
      down: createGradedBehavior(0.3),
    }),
  );
  await campaign.runSearch(createLoopSettingsFixture(30));
  expect(campaign.promotedIds).toEqual(["up"]);
});

test("a harness that crashes costs two episodes", async () => {
  const broken = () => ({ reward: 0, crashed: true });
  const campaign = new InMemoryCampaign(createSequentialScript({ seed: passWithProbability(0.1), broken }));
  await campaign.runSearch(createLoopSettingsFixture(50, { iterations: 1 }));
  expect([campaign.countSamples("screen"), campaign.countSamples("gate")]).toEqual([2, 0]);
});

test("does not promote on a false-positive screen, since the gate runs its own episodes", async () => {
  const lucky: HarnessBehavior = (_, random) => Number(campaign.steps.length < 2 || random < 0.1);
  const campaign = new InMemoryCampaign(createSequentialScript({ seed: passWithProbability(0.6), lucky }));
  const { history } = await campaign.runSearch(createLoopSettingsFixture(30, { iterations: 1 }));
  expect(history.map(({ decision }) => decision?.kind)).toEqual([undefined, "promising", "drop"]);
  expect(campaign.countSamples("gate")).toBeLessThan(120);
});

/** A harness's id lists the log-odds shifts that produced it. Every third edit is an improvement. */
const CUMULATIVE_EDIT_SCRIPT = {
  getBehavior: (id: string): HarnessBehavior => {
    const level = id.split("+").length - id.split("-").length;
    return (task, random) => Number(random < 1 / (1 + Math.exp(3 + (task % 5) - level)));
  },
  getProposedId: (attempt: number, parentId: string) => `${parentId}${attempt % 3 ? "-" : "+"}${attempt}`,
};

test("under a budget, builds on leaders, gates the last, and reserves the verdict's episodes", async () => {
  const campaign = new InMemoryCampaign(CUMULATIVE_EDIT_SCRIPT);
  await campaign.runSearch(createLoopSettingsFixture(30, { ...createEpisodeBudget(900), verdictEpisodes: 100 }));
  expect(campaign.countSamples()).toBeLessThanOrEqual(800);
  expect(campaign.countSamples("gate")).toBe(120);
  expect(campaign.proposals.size).toBeGreaterThan(20);
  expect(campaign.servedId.split("+").length - campaign.servedId.split("-").length).toBeGreaterThan(3);
});

test("an expensive candidate does not spend the tokens reserved for the leader's gate", async () => {
  const expensive: HarnessBehavior = (task) => ({ reward: Number(task < 20), tokens: 2000 });
  const campaign = new InMemoryCampaign(
    createSequentialScript({ seed: () => 0, good: (task) => Number(task < 20), expensive }),
  );
  await campaign.runSearch(
    createLoopSettingsFixture(30, { iterations: null, caps: createCapsFixture({ tokens: 25_000 }) }),
  );
  expect(campaign.proposals.size).toBeGreaterThan(1);
  expect(campaign.promotedIds).toEqual(["good"]);
});

test("with deterministic rewards, a leader on many tasks is not overtaken by a worse candidate", async () => {
  const passFirstTasks = (count: number) => (task: number) => Number(task < count);
  const campaign = new InMemoryCampaign(
    createSequentialScript({ seed: passFirstTasks(10), best: passFirstTasks(60), worse: passFirstTasks(45) }),
  );
  await campaign.runSearch(createLoopSettingsFixture(60, createEpisodeBudget(1000)));
  expect(campaign.promotedIds).toEqual(["best"]);
});

test.each([{}, createEpisodeBudget(200)])(
  "a seed whose baseline evaluation overestimates it can still be beaten",
  async (limits) => {
    const seed: HarnessBehavior = (task) => Number(campaign.steps.length === 0 || task > 0);
    const campaign = new InMemoryCampaign(createSequentialScript({ seed, sure: () => 1, twin: () => 1 }));
    await campaign.runSearch(createLoopSettingsFixture(3, limits));
    expect([campaign.promotedIds, campaign.countSamples("gate")]).toEqual([["sure"], 12]);
  },
);
