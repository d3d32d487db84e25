// Monte Carlo tests, too slow for the unit project.
import { describe, expect, test } from "vitest";
import { computeMean } from "../../../recipe/util/statistics.ts";
import {
  createEpisodeBudget,
  createLoopSettingsFixture,
  createSequentialScript,
  type HarnessBehavior,
  hashToUnitInterval,
  InMemoryCampaign,
  passWithProbability,
} from "../../support/search.ts";

test.each([6, 12, 20, 60])("on %i tasks, serves edits that fix far more than they break", async (tasks) => {
  let testedCount = 0;
  for (let world = 0; world < 60; world++) {
    const seed: HarnessBehavior = (task) => Number(hashToUnitInterval(world, task) < hashToUnitInterval(world));
    const tradeOff: HarnessBehavior = (task) => Number(hashToUnitInterval(world, task, "edit") < 0.7);
    const lead = computeMean(Array.from({ length: tasks }, (_, task) => tradeOff(task, 0) - seed(task, 0)));
    if (lead < 0.15) continue;
    const campaign = new InMemoryCampaign(createSequentialScript({ seed, tradeOff }));
    await campaign.runSearch(createLoopSettingsFixture(tasks, { iterations: 1 }));
    expect(campaign.promotedIds, `world ${world}`).toEqual(["tradeOff"]);
    testedCount++;
  }
  expect(testedCount).toBeGreaterThan(20);
});

test("serves a clearly better harness among noisy ones, in fewer episodes than full", async () => {
  let [served, episodes] = [0, 0];
  for (let trial = 0; trial < 30; trial++) {
    const rates = { seed: 0.3, [`a${trial}`]: 0.3, [`b${trial}`]: 0.75, c: 0.3, d: 0.1 };
    const harnesses = Object.entries(rates).map(([id, rate]) => [id, passWithProbability(rate)]);
    const campaign = new InMemoryCampaign(createSequentialScript(Object.fromEntries(harnesses)));
    await campaign.runSearch(createLoopSettingsFixture(20 + trial));
    served += Number(campaign.servedId === `b${trial}`);
    episodes += campaign.countSamples() / (16 * (20 + trial)) / 30;
  }
  expect(served).toBeGreaterThanOrEqual(29);
  expect(episodes).toBeLessThan(0.7);
});

describe.each(["reward", "reward-then-cost"] as const)("with deterministic rewards, under %s", (objective) => {
  test.each(["iterations", "budget"])("and %s, serves the best of any sequence of candidates", async (mode) => {
    for (let world = 0; world < 100; world++) {
      const tasks = 1 + (world % 20);
      const ids = ["seed", "a", "b", "c", "d"];
      const getReward = (id: string, task: number) =>
        Number(hashToUnitInterval(world, id, task) < hashToUnitInterval(world, id));
      const getMeanReward = (id: string) => computeMean(Array.from({ length: tasks }, (_, n) => getReward(id, n)));
      const harnesses = ids.map((id) => {
        const tokens = hashToUnitInterval(world, id, "tokens") < 0.3 ? 50 : 100;
        return [id, (task: number) => ({ reward: getReward(id, task), tokens })];
      });
      const campaign = new InMemoryCampaign(createSequentialScript(Object.fromEntries(harnesses)));
      await campaign.runSearch(
        createLoopSettingsFixture(tasks, { objective, ...(mode === "budget" && createEpisodeBudget(1000)) }),
      );
      expect(getMeanReward(campaign.servedId), `world ${world}`).toBe(Math.max(...ids.map(getMeanReward)));
    }
  });
});

test("under a budget, a leader far ahead on a small suite is not replaced after a false-positive screen", async () => {
  let served = 0;
  for (let trial = 0; trial < 20; trial++) {
    const rates = { seed: 0.3, [`best${trial}`]: 0.9, [`a${trial}`]: 0.5, [`b${trial}`]: 0.5 };
    const harnesses = Object.entries(rates).map(([id, rate]) => [id, passWithProbability(rate)]);
    const campaign = new InMemoryCampaign(createSequentialScript(Object.fromEntries(harnesses)));
    await campaign.runSearch(createLoopSettingsFixture(20, createEpisodeBudget(500)));
    served += Number(campaign.servedId === `best${trial}`);
  }
  expect(served).toBeGreaterThanOrEqual(18);
});
