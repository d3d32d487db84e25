import * as fc from "fast-check";
import { expect, test } from "vitest";
import { estimateRunSize } from "../../recipe/search/run-size.ts";
import type { LoopSettings } from "../../recipe/search/settings.ts";
import { OBJECTIVES, type Step } from "../../recipe/search/step.ts";
import { MIN_SCREEN_EPISODES } from "../../recipe/search/strategies/race/screen.ts";
import { STRATEGIES } from "../../recipe/search/strategies/registry.ts";
import { computeMean, computeSum } from "../../recipe/util/statistics.ts";
import {
  createCapsFixture,
  createLoopSettingsFixture,
  hashToUnitInterval,
  InMemoryCampaign,
  type SearchScript,
  SimulatedCrashError,
} from "../support/search.ts";

const PROPERTY_OPTIONS = { numRuns: 100, seed: 1 };

const limits = fc.oneof(
  fc.record({ iterations: fc.integer({ min: 0, max: 5 }), caps: fc.constant(createCapsFixture({})) }),
  fc.record({
    iterations: fc.option(fc.integer({ min: 1, max: 5 }), { freq: 2 }),
    caps: fc.oneof(
      fc.nat(400).map((episodes) => createCapsFixture({ episodes })),
      fc.integer({ min: 10_000, max: 40_000 }).map((tokens) => createCapsFixture({ tokens })),
      fc.integer({ min: 30, max: 100 }).map((usd) => createCapsFixture({ usd })),
    ),
  }),
);

const campaignArbitrary = fc
  .record({
    tasks: fc.integer({ min: 1, max: 15 }),
    overrides: fc.record({
      strategy: fc.constantFrom(...STRATEGIES),
      objective: fc.constantFrom(...OBJECTIVES),
      repeats: fc.integer({ min: 1, max: 3 }),
      verdictEpisodes: fc.constantFrom(0, 12),
      lookahead: fc.nat(2),
    }),
    limits,
    world: fc.nat(),
    graded: fc.boolean(),
    excludesTasks: fc.boolean(),
  })
  .map(({ tasks, overrides, limits, ...world }) => ({
    settings: createLoopSettingsFixture(tasks, { ...overrides, ...limits }),
    scriptId: JSON.stringify(world),
    script: createRandomScript(world, limits.caps.tokens === null),
  }));

function createRandomScript({ world, graded, excludesTasks }, costsVary: boolean): SearchScript {
  return {
    getBehavior: (id) => (task, random) => {
      if (excludesTasks && hashToUnitInterval(world, random) < 0.03) return null;
      const rate = (hashToUnitInterval(world, id) + hashToUnitInterval(world, task)) / 1.6;
      const tokens = costsVary ? Math.ceil(200 * hashToUnitInterval(id, "tokens") + 20 * random) : 100;
      return { reward: graded ? rate * random : Number(random < rate), tokens };
    },
    getProposedId: (attempt) =>
      ["invalid", "cut-off", "c1"][Math.floor(12 * hashToUnitInterval(world, "p", attempt))] ?? `c${attempt}`,
  };
}

/** The properties share a random seed, and so their inputs. Each search runs only once. */
const finishedCampaigns = new Map<string, InMemoryCampaign>();

function assertSearchProperty(
  assertInvariant: (campaign: InMemoryCampaign, settings: LoopSettings) => void,
  arbitrary = campaignArbitrary,
) {
  return fc.assert(
    fc.asyncProperty(arbitrary, async ({ settings, script, scriptId }) => {
      const key = JSON.stringify([settings, scriptId]);
      const campaign = finishedCampaigns.get(key) ?? new InMemoryCampaign(script);
      if (!finishedCampaigns.has(key)) await campaign.runSearch(settings);
      finishedCampaigns.set(key, campaign);
      assertInvariant(campaign, settings);
    }),
    { ...PROPERTY_OPTIONS, numRuns: 200 },
  );
}

function getGateSamples({ samples, setAside }: Step, id: string) {
  return samples.filter(
    ({ harnessId, phase, task }) => harnessId === id && phase === "gate" && !setAside.includes(task),
  );
}

test("a harness is served only by a complete paired gate that it did not lose", async () => {
  let promotions = 0;
  await assertSearchProperty(({ steps }, { tasks, repeats, strategy, objective }) => {
    for (const { index, servedId, setAside } of steps) {
      const incumbentId = steps[index - 1]?.servedId ?? "seed";
      if (servedId === incumbentId) continue;
      promotions++;
      const [before, after] = [incumbentId, servedId].map((id) => getGateSamples(steps[index], id));
      const listEpisodeKeys = (side: typeof before) => side.map(({ task, repeat }) => `${task}/${repeat}`);
      expect(listEpisodeKeys(after)).toEqual(listEpisodeKeys(before));
      for (const { name } of tasks.filter(({ name }) => !setAside.includes(name))) {
        expect(after.filter(({ task }) => task === name).length).toBeGreaterThanOrEqual(repeats);
      }
      if (strategy === "reef") continue;
      const lead = computeMean(after.map(({ reward }, pair) => reward - before[pair].reward));
      expect(lead).toBeGreaterThan(objective === "reward" ? 0 : -1e-9);
    }
  });
  expect(promotions).toBeGreaterThan(50);
});

test("a complete gate serves every gain on reward, and a tie only if it costs less", async () => {
  const counts = { gains: 0, ties: 0 };
  await assertSearchProperty(({ steps }, { strategy, objective }) => {
    // Under reef, the reference is the incumbent's score in the gate that served it, or in the seed's first.
    let admittedSamples: Step["samples"] = [];
    for (const step of steps.filter(({ samples }) => samples[0]?.phase === "gate")) {
      const { kind, candidateId } = step.decision;
      const before = getGateSamples(step, steps[step.index - 1]?.servedId ?? "seed");
      const after = getGateSamples(step, candidateId);
      if (kind === "drop" || after.length === 0) continue;
      const lead = computeMean(
        after.map(({ task, reward }, pair) => {
          const stored = strategy === "reef" ? admittedSamples.filter((sample) => sample.task === task) : [];
          return reward - computeMean((stored.length ? stored : [before[pair]]).map((a) => a.reward));
        }),
      );
      if (kind === "promote") admittedSamples = after;
      else if (admittedSamples.length === 0) admittedSamples = before;
      const passingPairIndices = after.flatMap((b, pair) => (b.reward >= 1 && before[pair].reward >= 1 ? pair : []));
      const isCheaper = computeSum(passingPairIndices.map((pair) => after[pair].tokens - before[pair].tokens)) < 0;
      if (objective === "reward") {
        expect(kind).toBe(lead > 1e-9 ? "promote" : "keep");
        if (kind === "promote") counts.gains++;
      } else if (lead < 1e-9 && !isCheaper) {
        expect(kind).toBe("keep");
        if (lead > -1e-9) counts.ties++;
      }
    }
  });
  expect(Math.min(counts.gains, counts.ties)).toBeGreaterThan(5);
});

test("the extra repeats of a cheaper candidate stay within a cap", async () => {
  const script: SearchScript = {
    getBehavior: (id) => (_, random) => ({ reward: Number(random < 0.8), tokens: id === "seed" ? 200 : 50 }),
    getProposedId: (attempt) => `c${attempt}`,
  };
  const nearTieArbitrary = fc.tuple(fc.integer({ min: 4, max: 12 }), fc.nat(150)).map(([tasks, episodes]) => ({
    script,
    scriptId: "near tie",
    settings: createLoopSettingsFixture(tasks, {
      strategy: "full",
      objective: "reward-then-cost",
      caps: createCapsFixture({ episodes }),
    }),
  }));
  let extended = 0;
  await assertSearchProperty((campaign, { caps, repeats }) => {
    expect(campaign.countSamples()).toBeLessThanOrEqual(caps.episodes);
    if (campaign.requests.some(({ repeat }) => repeat >= repeats)) extended++;
  }, nearTieArbitrary);
  expect(extended).toBeGreaterThan(5);
});

test("a search continues until its iterations, attempts or episodes are exhausted", () =>
  assertSearchProperty((campaign, { caps, iterations, tasks, repeats, verdictEpisodes }) => {
    if (caps.tokens !== null || caps.usd !== null) return;
    const proposals = campaign.steps.flatMap(({ proposal }) => proposal ?? []);
    const candidates = proposals.filter(({ kind }) => kind === "candidate").length;
    const maxAttempts = iterations === null ? 2 * candidates + 8 : 2 * iterations;
    if (candidates === iterations || proposals.length >= maxAttempts) return;
    const remainingCount = (caps.episodes ?? Number.POSITIVE_INFINITY) - verdictEpisodes - campaign.countSamples();
    expect(remainingCount).toBeLessThan(2 * tasks.length * repeats + MIN_SCREEN_EPISODES);
  }));

test("a proposal sees the history of exactly `lookahead` attempts earlier", () =>
  assertSearchProperty(({ steps, proposals }, { strategy, lookahead }) => {
    const attempts = steps.filter(({ proposal }) => proposal);
    for (const [attempt, { historyLength }] of proposals) {
      const earlier = attempts[Math.max(0, attempt - 1 - (strategy === "reef" ? 0 : lookahead))];
      expect(historyLength).toBe(earlier.index);
    }
  }));

test("no cap, iteration count or planned size is exceeded", () =>
  assertSearchProperty((campaign, settings) => {
    const { caps, iterations, verdictEpisodes } = settings;
    const proposals = campaign.steps.flatMap(({ proposal }) => proposal ?? []);
    const costs = [...proposals, ...campaign.steps.flatMap(({ samples }) => samples)];
    const expectAtMost = (used: number, limit: number | null) =>
      expect(used).toBeLessThanOrEqual(limit ?? Number.POSITIVE_INFINITY);
    if (campaign.countSamples() > 0) expectAtMost(campaign.countSamples() + verdictEpisodes, caps.episodes);
    // Until one episode is paid for, nothing predicts the cost of a gate.
    if (settings.strategy !== "full" || campaign.countSamples("rollout") > 0) {
      expectAtMost(computeSum(costs.map(({ tokens }) => tokens)), caps.tokens);
      expectAtMost(computeSum(costs.map(({ usd }) => usd)), caps.usd);
    }
    expectAtMost(proposals.filter(({ kind }) => kind === "candidate").length, iterations);
    const size = estimateRunSize(settings);
    expectAtMost(proposals.length, size.proposerCalls);
    expectAtMost(campaign.countSamples("gate"), size.gateEpisodes);
    expectAtMost(campaign.countSamples("screen"), size.screenEpisodes);
    expectAtMost(campaign.countSamples("rollout"), size.rollouts);
    expectAtMost(campaign.countSamples(), size.episodes);
  }));

test("every proposal that is paid for is used, and no leader is left without its gate", () =>
  assertSearchProperty(({ steps, proposals }, { caps }) => {
    if (caps.tokens !== null || caps.usd !== null) return;
    expect(steps.filter(({ proposal }) => proposal).length).toBe(proposals.size);
    const decided = steps.filter(({ decision }) => decision && decision.kind !== "drop");
    const last = decided.at(-1);
    if (last?.decision.kind !== "promising") return;
    const phases = steps.slice(last.index).map(({ samples }) => samples[0]?.phase);
    expect(phases).toContain("gate");
  }));

test("workers, completion order and crashes change no decision and pay for nothing twice", () =>
  fc.assert(
    fc.asyncProperty(
      campaignArbitrary,
      fc.integer({ min: 1, max: 8 }),
      fc.array(fc.nat(120), { maxLength: 4 }),
      async ({ settings, script }, workers, crashes) => {
        const [uninterrupted, interrupted] = [new InMemoryCampaign(script), new InMemoryCampaign(script)];
        await uninterrupted.runSearch(settings);
        for (const crashAfter of crashes) {
          await interrupted
            .runSearch(settings, { workers, shuffleSeed: crashAfter + 1, crashAfter })
            .catch((error) => expect(error).toBeInstanceOf(SimulatedCrashError));
        }
        await interrupted.runSearch(settings, { workers, shuffleSeed: 1 });
        expect(interrupted.steps).toEqual(uninterrupted.steps);
        expect(interrupted.episodes).toEqual(uninterrupted.episodes);
        expect(interrupted.proposals).toEqual(uninterrupted.proposals);
      },
    ),
    PROPERTY_OPTIONS,
  ));
