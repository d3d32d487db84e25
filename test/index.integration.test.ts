import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { compare, evaluate, exportHarness, InputError, PauseError, runCampaign, VoidError } from "../recipe/index.ts";
import { createTempDirectory } from "./support/cli.ts";

const readSize = (harness) => Number(harness.files.get("size.txt"));

/** Scores a directory without a harness entry file: task `fitN` passes if size.txt is greater than N. */
const episodes = {
  name: "sizes",
  tasks: Array.from({ length: 20 }, (_, index) => ({ name: `fit${index}` })),
  run: ({ harness, task }) => ({ reward: Number(readSize(harness) > Number(task.name.slice(3))) }),
};

async function propose({ parentId, evidence }) {
  const size = readSize(await evidence.harness(parentId)) + 10;
  const files = new Map([["size.txt", Buffer.from(String(size))]]);
  return { kind: "draft", parentId, files, hypothesis: "Larger is better.", usage: null };
}

function createProject() {
  const dir = createTempDirectory({ "small/size.txt": "0", "large/size.txt": "15" });
  return { dir, seed: join(dir, "small"), work: join(dir, "work") };
}

/** Returns options that compare the `small` and `large` directories of a new project, scored by `run`. */
function createCompareOptions(run, overrides = {}) {
  const { dir, seed: a, work } = createProject();
  return { a, b: join(dir, "large"), work, repeats: 1, episodes: { ...episodes, run }, ...overrides };
}

it("searches over any directory with the caller's own episodes and proposer", async () => {
  const { dir, seed, work } = createProject();
  const types = new Set();
  const onEvent = ({ type }) => types.add(type);
  const campaign = await runCampaign({ seed, work, episodes, propose, iterations: 2, onEvent });
  expect(campaign.summary.verdict).toMatchObject({ result: "better", difference: 1, on: "held-out" });
  expect([...types].sort().join()).toBe("episode,judging,proposed,proposing,started,step,stopped,verdict");
  exportHarness({ dir: campaign.dir, out: join(dir, "winner") });
  expect(readFileSync(join(dir, "winner/size.txt"), "utf8")).toBe("20");
});

it("stops when the signal aborts, and the next call runs only the remaining episodes", async () => {
  const { seed, work } = createProject();
  const abortController = new AbortController();
  let runCount = 0;
  const run = (episode) => {
    if (++runCount === 30) abortController.abort(new Error("enough"));
    return episodes.run(episode);
  };
  const options = { seed, work, episodes: { ...episodes, run }, propose, iterations: 1, workers: 1 };
  await expect(runCampaign({ ...options, signal: abortController.signal })).rejects.toThrow("enough");
  const { summary } = await runCampaign(options);
  expect(runCount).toBe(summary.episodes.total + 1);
});

it.each(["server", "sandbox"] as const)(
  "scores no difference for a %s outage that starts between the two episodes of a pair",
  async (source) => {
    let [calls, isDown] = [0, true];
    const run = (episode) => {
      if (isDown && ++calls > 5) throw new VoidError(source, "down");
      return { reward: Number(episode.harness.files.size > 0) };
    };
    const options = createCompareOptions(run, { workers: 1 });
    for (const _ of ["first", "resumed"]) await expect(compare(options)).rejects.toThrow(PauseError);
    isDown = false;
    expect(await compare(options)).toMatchObject({ difference: 0 });
  },
);

it("excludes a task that fails permanently after one harness was scored on it", async () => {
  let calls = 0;
  const run = (episode) => {
    if (episode.task.name === "fit3" && ++calls > 1) throw new VoidError("server", "broken");
    return episodes.run(episode);
  };
  const options = createCompareOptions(run);
  await expect(compare(options)).rejects.toThrow(PauseError);
  expect((await compare(options)).difference).toBeCloseTo(14 / 19);
});

it.each([1, 7])("excludes no task when an outage from call %i ends in a resumed run", async (firstFailingCall) => {
  let [calls, remainingVoidCount] = [0, Number.POSITIVE_INFINITY];
  const run = (episode) => {
    if (++calls >= firstFailingCall && remainingVoidCount-- > 0) throw new VoidError("server", "down");
    return episodes.run(episode);
  };
  const options = createCompareOptions(run);
  await expect(compare(options)).rejects.toThrow(PauseError);
  remainingVoidCount = 12;
  const result = await compare(options).catch(() => compare(options));
  expect(result.difference).toBeCloseTo(15 / 20);
});

it("evaluates and compares, and retries a void episode", async () => {
  const { dir, seed, work } = createProject();
  let voids = 1;
  const run = (episode) => {
    if (voids-- > 0) throw new VoidError("provider", "busy");
    return episodes.run(episode);
  };
  const harness = join(dir, "large");
  expect((await evaluate({ harness, work, episodes: { ...episodes, run } })).mean).toBe(0.75);
  expect(await compare({ a: harness, b: seed, work, episodes })).toMatchObject({ result: "worse", difference: -0.75 });
});

it("rejects a non-finite reward and an unknown option", async () => {
  const { seed, work } = createProject();
  const broken = { ...episodes, run: () => ({ reward: Number.NaN }) };
  await expect(evaluate({ harness: seed, work, episodes: broken })).rejects.toThrow(InputError);
  await expect(runCampaign({ seed, work, episodes, propose, iteration: 2 })).rejects.toThrow(/iteration/);
});
