import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { loadArm } from "../../recipe/arm/arm.ts";
import { startDemoEndpoint } from "../../recipe/demo/endpoint.ts";
import type { Harness } from "../../recipe/harness/harness.ts";
import { createModelGateway } from "../../recipe/model/gateway.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createVcSuite } from "../../recipe/vc/suite.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import {
  createHarnessFromSources,
  createHarnessWithBody,
  loadSeedFixture,
  runLocalEpisode,
} from "../support/episode.ts";

const suite = createVcSuite("vc-starter", 0);
const DOCUMENTED_HARNESSES = [
  ...readFileSync(resolvePackagePath("docs/harness.md"), "utf8").matchAll(/```ts\n(.*?)```/gs),
];

/** Runs `harness` on `tasks`, and returns the distinct errors and failure classes, with "pass" for a pass. */
async function collectOutcomes(harness: Harness, tasks = suite.search.slice(0, 12)) {
  const arm = await loadArm("git");
  const demo = await startDemoEndpoint({ suite, arm });
  onTestFinished(demo.close);
  const gateway = createModelGateway({
    endpoint: { model: "m", baseUrl: demo.baseUrl, api: "chat", effort: null, apiKey: null },
  });
  const episodes = await Promise.all(tasks.map((task) => runLocalEpisode(harness, task, { gateway, arm })));
  return new Set(episodes.map((episode) => episode.error ?? episode.failureClass ?? "pass"));
}

function appendAdvice(harness: Harness): Harness {
  const files = Object.fromEntries([...harness.files].map(([path, bytes]) => [path, `${bytes}`]));
  const advice = "(context.instruction + ' Never assume. Put scratch files in /tmp.')";
  return createHarnessFromSources({
    ...files,
    "harness.ts": files["harness.ts"].replace("context.instruction", advice),
  });
}

test("the scripted agent has both faults under the vanilla seed, and neither with advice in the prompt", async () => {
  expect(await collectOutcomes(loadSeedFixture("vanilla"))).toEqual(new Set(["pass", "NO_OP", "DIRTY_STATE_WRONG"]));
  expect(await collectOutcomes(appendAdvice(loadSeedFixture("vanilla")))).toEqual(new Set(["pass"]));
});

test.each([
  ["does not run the reply", "await ask(context.instruction)"],
  ["does not send the instruction", "await context.exec((await ask()).text)"],
])("a harness that %s passes no task", async (_, body) => {
  expect(await collectOutcomes(createHarnessWithBody(body), suite.search.slice(0, 3))).toEqual(new Set(["NO_OP"]));
});

test.each([
  ["the terminal seed", loadSeedFixture("terminal")],
  ["the manual's first example", createHarnessFromSources({ "harness.ts": DOCUMENTED_HARNESSES[0][1] })],
  ["the manual's example with tools", createHarnessFromSources({ "harness.ts": DOCUMENTED_HARNESSES[1][1] })],
])("the scripted agent solves held-out tasks through %s", async (_, harness) => {
  expect(await collectOutcomes(appendAdvice(harness), suite.getHeldOutTasks(1).slice(0, 2))).toEqual(new Set(["pass"]));
});

test.each(["race", "reef"])("a small demo under %s promotes one candidate and rejects another", async (strategy) => {
  const flags = `--demo --json --suite vc-starter --task new-branch --task commit-all --task rename-branch --iterations 2 --repeats 1 --verdict-repeats 0 --strategy ${strategy}`;
  const { stdout, stderr } = await runCli(flags.split(" "), { cwd: createTempDirectory() });
  expect(JSON.parse(stdout).candidates, stderr).toMatchObject([{ promoted: true }, { promoted: false }]);
});
