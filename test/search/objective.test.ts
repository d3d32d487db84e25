import { describe, expect, test } from "vitest";
import { decideGateOutcome } from "../../recipe/search/objective.ts";
import {
  createLoopSettingsFixture,
  createSequentialScript,
  type HarnessBehavior,
  InMemoryCampaign,
} from "../support/search.ts";

type Side = [reward: number, tokens: number];
const toScore = ([reward, tokens]: Side) => ({ reward, tokens, usd: null });

/** Creates two repeats of 20 tasks. `exceptions` replaces the first repeat of the first tasks. */
function createGatePairs(defaultPair: [Side, Side], ...exceptions: [Side, Side][]) {
  return Array.from({ length: 40 }, (_, index) => {
    const [a, b] = exceptions[index] ?? defaultPair;
    return { task: `${index % 20}`, a: toScore(a), b: toScore(b) };
  });
}
const createPassingPair = (a: number, b: number): [Side, Side] => [
  [1, a],
  [1, b],
];
const createRewardPair = (a: number, b: number): [Side, Side] => [
  [a, 100],
  [b, 100],
];

test("a tie keeps the incumbent, despite floating-point error", () => {
  const pairs = createGatePairs(createPassingPair(100, 1), createRewardPair(0.3, 0.1), createRewardPair(0, 0.2));
  expect(decideGateOutcome(pairs, "reward")).toMatchObject({ kind: "keep", lead: 0 });
});

describe("reward-then-cost", () => {
  const decideCostGate = (...args: Parameters<typeof createGatePairs>) =>
    decideGateOutcome(createGatePairs(...args), "reward-then-cost");

  test("at equal reward the cheaper harness wins, if by more than noise", () => {
    expect(decideCostGate(createPassingPair(100, 80)).kind).toBe("promote");
    expect(decideCostGate(createPassingPair(100, 100)).kind).toBe("keep");
    expect(
      decideCostGate(createPassingPair(100, 100), createPassingPair(100, 50), createPassingPair(100, 130)).kind,
    ).toBe("keep");
  });

  test("an early exit counts as no token saving", () => {
    const earlyExitPair: [Side, Side] = [
      [0, 900],
      [0, 1],
    ];
    expect(decideCostGate(earlyExitPair, ...Array(10).fill(createPassingPair(100, 100))).kind).toBe("keep");
  });

  test("no saving offsets a lower reward, but trailing within noise requests more repeats", () => {
    expect(decideCostGate(createPassingPair(100, 1), createRewardPair(1, 0))).toMatchObject({
      kind: "keep",
      needsMoreRepeats: true,
    });
    const farBehind = decideCostGate(createPassingPair(100, 1), ...Array(8).fill(createRewardPair(1, 0)));
    expect(farBehind).toMatchObject({ kind: "keep", needsMoreRepeats: false });
  });

  test("a costlier harness needs a lead beyond noise", () => {
    expect(decideCostGate(createPassingPair(100, 100), createRewardPair(0, 1)).kind).toBe("promote");
    expect(decideCostGate(createPassingPair(100, 200), createRewardPair(0, 1)).kind).toBe("keep");
    expect(decideCostGate(createPassingPair(100, 200), ...Array(6).fill(createRewardPair(0, 1))).kind).toBe("promote");
  });

  describe.each(["race", "full"] as const)("under %s", (strategy) => {
    const runCostSearch = async (tasks: number, harnesses: Record<string, HarnessBehavior>) => {
      const campaign = new InMemoryCampaign(createSequentialScript(harnesses));
      await campaign.runSearch(createLoopSettingsFixture(tasks, { strategy, objective: "reward-then-cost" }));
      return campaign;
    };
    const passWithTokens = (tokens: number) => (task: number) => ({ tokens: tokens * (1 + task) });

    test.each([1, 3, 30])("improves a harness that passes all of %i tasks", async (tasks) => {
      const harnesses = {
        seed: passWithTokens(100),
        expensive: passWithTokens(200),
        lean: passWithTokens(60),
        same: passWithTokens(60),
      };
      expect((await runCostSearch(tasks, harnesses)).promotedIds).toEqual(["lean"]);
    });

    test("serves a costlier harness that deterministically fixes one task", async () => {
      const campaign = await runCostSearch(3, { seed: (task) => Number(task > 0), fix: passWithTokens(300) });
      expect(campaign.promotedIds).toEqual(["fix"]);
    });

    test("gives a cheaper harness more repeats until it ties", async () => {
      const failOnRepeat = (repeat: number, tokens: number): HarnessBehavior => {
        let episodeCount = 0;
        return (task) => {
          const isGating = campaign.steps.length >= (strategy === "race" ? 2 : 1);
          return { reward: Number(!(isGating && task === 0 && episodeCount++ === repeat)), tokens };
        };
      };
      const campaign = new InMemoryCampaign(
        createSequentialScript({ seed: failOnRepeat(3, 100), lean: failOnRepeat(0, 50) }),
      );
      await campaign.runSearch(createLoopSettingsFixture(10, { strategy, objective: "reward-then-cost" }));
      expect([campaign.promotedIds, campaign.countSamples("gate")]).toEqual([["lean"], 80]);
    });
  });
});
