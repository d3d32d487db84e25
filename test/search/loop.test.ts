import { describe, expect, test } from "vitest";
import { evaluateSubmittedHarness, runSearchLoop } from "../../recipe/search/loop.ts";
import { buildPopulationFromHistory } from "../../recipe/search/population.ts";
import { estimateRunSize } from "../../recipe/search/run-size.ts";
import { stepSchema } from "../../recipe/search/step.ts";
import { restoreSearchState, STRATEGIES } from "../../recipe/search/strategies/registry.ts";
import { BudgetExceededError, PauseError } from "../../recipe/util/errors.ts";
import {
  createCapsFixture,
  createLoopSettingsFixture,
  createSequentialScript,
  type HarnessBehavior,
  InMemoryCampaign,
} from "../support/search.ts";

const passFirstTasks =
  (count: number): HarnessBehavior =>
  (task) =>
    Number(task < count);
const UNLIMITED_PROPOSALS_SCRIPT = {
  getBehavior: () => passFirstTasks(2),
  getProposedId: (attempt: number) => `c${attempt}`,
};

describe.each(STRATEGIES)("%s", (strategy) => {
  test("of a better, an equal, a worse, a broken and a duplicate proposal, serves the first", async () => {
    const harnesses = {
      seed: passFirstTasks(2),
      better: passFirstTasks(4),
      equal: passFirstTasks(4),
      worse: passFirstTasks(1),
    };
    const campaign = new InMemoryCampaign(
      createSequentialScript(harnesses, ["better", "equal", "worse", "invalid", "equal"]),
    );
    const { history, stopped } = await campaign.runSearch(createLoopSettingsFixture(6, { strategy }));

    expect(campaign.promotedIds).toEqual(["better"]);
    expect([stopped, campaign.proposals.size]).toEqual(["attempts", 8]);
    expect(history.map((step) => stepSchema.parse(step))).toEqual(campaign.steps);
    const rejected = history.filter(({ proposal }) => proposal?.kind === "rejected");
    expect(rejected.flatMap(({ samples }) => samples)).toEqual([]);
    expect(rejected[1].proposal).toMatchObject({ problem: "duplicate", attempt: 5 });
    expect(buildPopulationFromHistory(history, "seed")).toMatchObject([
      { id: "seed", fate: "seed", served: false },
      { id: "better", parentId: "seed", promoted: true, served: true },
      { id: "equal", parentId: "better", promoted: false },
      { id: "worse", promoted: false, tasks: { 0: { reward: 1 }, 1: { reward: 0 } } },
    ]);
  });

  test("a finished campaign makes no call, and continues when its limits are raised", async () => {
    const campaign = new InMemoryCampaign(UNLIMITED_PROPOSALS_SCRIPT);
    await campaign.runSearch(createLoopSettingsFixture(4, { strategy, iterations: 2 }));
    const rerun = await campaign.runSearch(createLoopSettingsFixture(4, { strategy, iterations: 2 }), {
      crashAfter: 0,
    });
    expect(rerun.stopped).toBe("iterations");

    const caps = createCapsFixture({ episodes: campaign.countSamples() + 15 });
    expect((await campaign.runSearch(createLoopSettingsFixture(4, { strategy, caps }))).stopped).toBe("cap");
    expect(campaign.proposals.size).toBe(2);
    expect((await campaign.runSearch(createLoopSettingsFixture(4, { strategy }))).stopped).toBe("iterations");
    expect(campaign.proposals.size).toBe(4);
  });

  test("a task that is excluded for one side counts for neither", async () => {
    const excludesTask: HarnessBehavior = (task) => (task === 0 ? null : 1);
    const campaign = new InMemoryCampaign(createSequentialScript({ seed: (task) => Number(task > 0), excludesTask }));
    const { history } = await campaign.runSearch(createLoopSettingsFixture(3, { strategy, iterations: 1 }));
    expect(campaign.promotedIds).toEqual([]);
    expect(history.at(-1)).toMatchObject({ setAside: ["0"], decision: { lead: 0 } });
  });

  test("a submitted harness is gated and uses no attempt", async () => {
    const campaign = new InMemoryCampaign(
      createSequentialScript({ seed: passFirstTasks(1), mine: passFirstTasks(3) }, []),
    );
    const proposal = { kind: "candidate", id: "mine", parentId: "seed", attempt: null } as const;
    const submitHarness = (settings = createLoopSettingsFixture(3, { strategy })) =>
      evaluateSubmittedHarness(campaign.createPorts(), restoreSearchState(settings, campaign.steps), {
        ...proposal,
        hypothesis: "",
        tokens: 0,
        usd: 0,
      });
    await expect(
      submitHarness(createLoopSettingsFixture(3, { caps: createCapsFixture({ episodes: 11 }) })),
    ).rejects.toThrow(BudgetExceededError);
    expect((await submitHarness()).servedId).toBe("mine");
    expect(campaign.countSamples("gate")).toBe(12);
    expect((await submitHarness()).proposal).toMatchObject({ problem: "duplicate" });
    await campaign.runSearch(createLoopSettingsFixture(3, { strategy, iterations: 1 }));
    expect([...campaign.proposals.keys()]).toEqual([1, 2]);
    expect(campaign.proposals.get(1).proposal.parentId).toBe("mine");
  });

  test("a search with only caps ends if every proposal fails, or nothing counts against a cap", async () => {
    const settings = createLoopSettingsFixture(3, {
      strategy,
      iterations: null,
      caps: createCapsFixture({ tokens: 1e9 }),
    });
    const free = { ...UNLIMITED_PROPOSALS_SCRIPT, getBehavior: () => () => ({ tokens: 0 }), proposalTokens: 0 };
    for (const campaign of [
      new InMemoryCampaign(createSequentialScript({ seed: passFirstTasks(1) })),
      new InMemoryCampaign(free),
    ]) {
      expect((await campaign.runSearch(settings)).stopped).toBe("attempts");
      expect(campaign.proposals.size).toBe(8);
    }
  });
});

test("reef uses the episode counts of Reef's protocol, and rotates the rollout's task", async () => {
  const settings = createLoopSettingsFixture(89, { strategy: "reef" });
  expect(estimateRunSize(settings)).toMatchObject({ gateEpisodes: 1424, rollouts: 8, proposerCalls: 8 });
  const campaign = new InMemoryCampaign({
    ...UNLIMITED_PROPOSALS_SCRIPT,
    getProposedId: (n) => (n <= 4 ? "cut-off" : `c${n}`),
  });
  await campaign.runSearch(settings);
  expect(campaign.countSamples("gate")).toBe(1424);
  const rollouts = campaign.requests.filter(({ phase }) => phase === "rollout");
  expect(rollouts.map(({ task }) => task).join("")).toBe("01234567");
  expect(campaign.peakCallCount).toBe(356);
});

test("reef compares with the admitted score, and full with the same gate's", async () => {
  const listPromotedIds = async (strategy: "reef" | "full") => {
    const countGates = (): number => campaign.steps.filter(({ decision }) => decision).length;
    const regressing: HarnessBehavior = () => (countGates() === 0 ? 0.8 : 0.2);
    const campaign = new InMemoryCampaign(createSequentialScript({ seed: () => 0, regressing, steady: () => 0.5 }));
    await campaign.runSearch(createLoopSettingsFixture(2, { strategy, iterations: 2 }));
    return campaign.promotedIds;
  };
  expect(await listPromotedIds("reef")).toEqual(["regressing"]);
  expect(await listPromotedIds("full")).toEqual(["regressing", "steady"]);
});

test("under reef, an excluded task is also omitted from the admitted score", async () => {
  const excludesTask: HarnessBehavior = (task) => (task < 2 ? 1 : null);
  const campaign = new InMemoryCampaign(
    createSequentialScript({ seed: passFirstTasks(1), better: passFirstTasks(2), excludesTask }),
  );
  await campaign.runSearch(createLoopSettingsFixture(3, { strategy: "reef", iterations: 2 }));
  expect(campaign.promotedIds).toEqual(["better"]);
});

test("the baseline evaluation runs with 0 iterations", async () => {
  const campaign = new InMemoryCampaign(UNLIMITED_PROPOSALS_SCRIPT);
  await campaign.runSearch(createLoopSettingsFixture(5, { iterations: 0 }));
  expect([campaign.countSamples("rollout"), campaign.proposals.size]).toEqual([5, 0]);
});

test("a cap of exactly two gates allows two", async () => {
  const caps = createCapsFixture({ episodes: 24 });
  const settings = createLoopSettingsFixture(3, { strategy: "full", iterations: null, caps });
  const campaign = new InMemoryCampaign(UNLIMITED_PROPOSALS_SCRIPT);
  await campaign.runSearch(settings);
  expect([estimateRunSize(settings).candidates, campaign.countSamples("gate")]).toEqual([2, 24]);
});

test("proposals are written while a gate runs, on the history of that many steps before", async () => {
  const campaign = new InMemoryCampaign(UNLIMITED_PROPOSALS_SCRIPT);
  const ports = campaign.createPorts();
  const startStepCounts: number[] = [];
  const propose: typeof ports.propose = (request) => {
    startStepCounts.push(campaign.steps.length);
    return ports.propose(request);
  };
  const settings = createLoopSettingsFixture(3, { strategy: "full", iterations: 5, lookahead: 2 });
  await runSearchLoop({ ports: { ...ports, propose }, settings, history: [] });
  expect(startStepCounts).toEqual([1, 1, 1, 2, 3]);
  expect([...campaign.proposals.values()].map(({ historyLength }) => historyLength)).toEqual(startStepCounts);
});

test("a cap that interrupts a gate ends the run, but masks no pause and leaves no call running", async () => {
  const getCapError = (task: number) => (task === 0 ? new BudgetExceededError() : null);
  const runFailingSearch = (getError: (task: number) => Error | null) => {
    const failing: HarnessBehavior = (task) => {
      const error = getError(task);
      if (error) throw error;
      return 1;
    };
    const campaign = new InMemoryCampaign(createSequentialScript({ seed: passFirstTasks(0), failing }));
    const settings = createLoopSettingsFixture(4, { strategy: "full", lookahead: 1 });
    return campaign.runSearch(settings, { workers: 2, shuffleSeed: 1 }).finally(() => {
      expect([campaign.activeCallCount, campaign.servedId]).toEqual([0, "seed"]);
    });
  };
  expect((await runFailingSearch(getCapError)).stopped).toBe("cap");
  await expect(runFailingSearch((task) => getCapError(task) ?? new PauseError())).rejects.toThrow(PauseError);
});
