import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import type { Script, ScriptedRequest } from "../../recipe/model/scripted.ts";
import { createNumberedTaskFiles, createThresholdHarness, respondWithTaskNumber } from "../support/campaign-fixture.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { startMockServer } from "../support/mock-server.ts";

const KEY = "a-made-up-key-for-tests";
const createToolCall = (name: string, args = {}) => ({ name, arguments: args });
const createWriteCall = (content: string) => createToolCall("write", { path: "candidate/harness.ts", content });
const SUBMIT_CALL = createToolCall("submit", { hypothesis: "Reach further." });
const getRequestText = ({ messages }: ScriptedRequest) => messages.map((m) => m.content).join("\n");
const getAttemptNumber = (request: ScriptedRequest) => Number(/is attempt (\d+)/.exec(getRequestText(request))?.[1]);

/** Submits, through the tools or as a single call, a harness that solves one more task each time. */
const proposeImprovement: Script = (request) => {
  const source = createThresholdHarness(getAttemptNumber(request) + 1);
  return request.tools.length > 0
    ? { toolCalls: [createWriteCall(source), SUBMIT_CALL] }
    : `<hypothesis>Reach further.</hypothesis><file path="harness.ts">\n${source}</file>`;
};

/** Creates a directory with four tasks and a seed that solves one, and starts two scripted models. */
async function setUpCampaign({ proposer = proposeImprovement, target = respondWithTaskNumber, files = {} } = {}) {
  const cwd = createTempDirectory({
    ...createNumberedTaskFiles(4),
    "seed/harness.ts": createThresholdHarness(1),
    ...files,
  });
  const isProposal = (request: ScriptedRequest) => getAttemptNumber(request) > 0;
  const { baseUrl, requests } = await startMockServer((r) => (isProposal(r) ? proposer : target)(r));
  const runCommand = (...args: string[]) => runCli(args, { cwd, env: { OPENAI_API_KEY: KEY } });
  const runJsonCommand = async (...args: string[]) => {
    const { stdout, stderr, exitCode } = await runCommand(...args, "--json");
    expect(exitCode, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const baseArgs = `--tasks-root tasks --seed seed --model scripted --base-url ${baseUrl} --repeats 1
    --strategy full --holdout 0 --verdict-repeats 0 --iterations 1`.split(/\s+/);
  return {
    ...{ cwd, runCommand, runJsonCommand, baseArgs, requests },
    runCampaign: (...args: string[]) => runJsonCommand(...baseArgs, ...args),
    listProposerRequests: () => requests.filter(isProposal),
    listEpisodeRequests: () => requests.filter((request) => getRequestText(request).startsWith("Write")),
  };
}

/** Concatenates the path and content of every file under `dir`. */
function readAllFiles(dir: string): string {
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((e) => join(e.parentPath, e.name));
  return paths.map((path) => `${path}\n${readFileSync(path, "latin1")}`).join("\n");
}

test("the default agent reads a failure, repairs its own error and is served", async () => {
  const { runCampaign, listProposerRequests } = await setUpCampaign({
    proposer({ messages }) {
      const results = messages.filter(({ role }) => role === "tool").map((m) => m.content);
      const path = /history\/episodes\/\S+?\.md/.exec(results[0] ?? "")?.[0];
      const turns = [
        [createToolCall("search", { pattern: "Reward 0", glob: "*.fail.md" })],
        [createToolCall("read", { path })],
        [createWriteCall("export default {{")],
        [createToolCall("check")],
        [createWriteCall(createThresholdHarness(4)), SUBMIT_CALL],
      ];
      return { toolCalls: turns[results.length] };
    },
  });
  const summary = await runCampaign();
  expect(getRequestText(listProposerRequests().at(-1) as ScriptedRequest)).toMatch(
    /Write \d to the file.*Error: harness.ts:1/s,
  );
  expect(summary).toMatchObject({ proposerCalls: 1, candidates: [{ promoted: true, hypothesis: "Reach further." }] });
  expect(summary.spend.proposer.calls).toBeGreaterThanOrEqual(5);
});

test("under reef, one call without tools sees the rollout", async () => {
  const { runCampaign, listProposerRequests } = await setUpCampaign();
  const summary = await runCampaign("--strategy", "reef");
  expect(listProposerRequests().map(({ tools }) => tools)).toEqual([[]]);
  expect(getRequestText(listProposerRequests()[0])).toMatch(/# rung\d, run by/);
  expect(summary.candidates).toMatchObject([{ promoted: true }]);
});

test("the workspace shows the history, and a harness written in it is checked and gated", async () => {
  const { cwd, runCampaign, runJsonCommand, listEpisodeRequests } = await setUpCampaign();
  const { campaignId, servedId } = await runCampaign();
  await runJsonCommand("workspace", campaignId, "--out", "my space");
  const readWorkspaceFile = (path: string) => readFileSync(join(cwd, "my space", path), "utf8");
  expect(readWorkspaceFile(`history/harnesses/${servedId}/README.md`)).toMatch(/Fixed\s+- rung2.*Broke\s+None/s);
  expect(readWorkspaceFile("candidate/harness.ts")).toBe(createThresholdHarness(2));
  expect(await runCli(["submit", campaignId, "my space"], { cwd })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("the harness to submit is my space/candidate"),
  });

  const submitSource = (source: string) => {
    writeFileSync(join(cwd, "my space/candidate/harness.ts"), source);
    return runCli(["submit", campaignId, "my space/candidate", "--json"], { cwd });
  };
  const episodeCount = listEpisodeRequests().length;
  const leaky = await submitSource(createThresholdHarness(4, "made for rung3"));
  expect(leaky.stdout + leaky.stderr).toContain("the name of the task rung3");
  expect(listEpisodeRequests()).toHaveLength(episodeCount);
  await submitSource(createThresholdHarness(1, "worse"));
  const summary = JSON.parse((await submitSource(createThresholdHarness(4))).stdout);
  expect(summary.candidates.slice(1)).toMatchObject([
    { parentId: servedId, promoted: false },
    { parentId: servedId, promoted: true, id: summary.servedId },
  ]);
  expect(summary.proposerCalls).toBe(1);
});

test("invalid proposals are rejected before any gate, and the next proposer is told why", async () => {
  const { cwd, runCampaign } = await setUpCampaign({
    files: {
      "good.ts": createThresholdHarness(4),
      "propose.sh": `case $LORIMER_ATTEMPT in
1) echo "$OPENAI_API_KEY" | tee candidate/key.md > hypothesis.md ;;
2) echo "On rung3, go on." > candidate/hint.md ;;
3) ln -s "$LORIMER_CALLER_DIR/tasks/rung3/tests/test.sh" candidate/test.sh ;;
4) head -c 3000000 /dev/zero > candidate/big ;;
5) echo "giving up"; exit 3 ;;
*) cp history/rejected.md "$LORIMER_CALLER_DIR"; cp "$LORIMER_CALLER_DIR/good.ts" candidate/harness.ts ;;
esac`,
    },
  });
  const summary = await runCampaign("--proposer-command", "sh propose.sh", "--iterations", "3");
  const reasons = /secret.*rung3.*plain file.*2 MiB.*status 3: giving up/s;
  expect(JSON.stringify(summary.rejected)).toMatch(reasons);
  expect(readFileSync(join(cwd, "rejected.md"), "utf8")).toMatch(reasons);
  expect(summary).toMatchObject({ episodes: { gate: 8 }, candidates: [{ promoted: true }] });
  expect(readAllFiles(join(cwd, "work"))).not.toContain(KEY);
});

test("a command that hangs is stopped, and its spend is shown as not metered", async () => {
  const { runCommand, baseArgs } = await setUpCampaign();
  const { stdout, stderr } = await runCommand(
    ...baseArgs,
    "--proposer-command",
    "sleep 100",
    "--proposer-timeout",
    "1",
  );
  expect(stdout + stderr).toContain("timed out after 1 s");
  expect(stdout).toMatch(/not metered/i);
});

test("--only lets a prompt evolve, and nothing else", async () => {
  const harness = createThresholdHarness(0).replace("REACH = 0", "REACH = Number(reach)");
  const { runCampaign } = await setUpCampaign({
    files: { "seed/harness.ts": `import reach from "./reach.md";\n${harness}`, "seed/reach.md": "1" },
  });
  const command = `echo 4 > candidate/reach.md; test $LORIMER_ATTEMPT = 2 || echo >> candidate/harness.ts`;
  expect(await runCampaign("--only", "*.md", "--proposer-command", command)).toMatchObject({
    rejected: [{ reason: expect.stringContaining("harness.ts may not change") }],
    candidates: [{ promoted: true }],
  });
});

test("no marker from tests, solutions or held-out tasks reaches any proposer", async () => {
  const files = Object.fromEntries(
    Object.entries(createNumberedTaskFiles(6)).map(([path, text]) => {
      const [, task, part] = path.split("/");
      const marker = part === "instruction.md" ? `ASKS_${task}` : `PRIVATE_${task}`;
      return [path, `${text}# ${marker}\n`];
    }),
  );
  const { cwd, runCampaign, runJsonCommand, listProposerRequests, listEpisodeRequests } = await setUpCampaign({
    files,
    proposer(request) {
      const source = createThresholdHarness(8, `attempt ${getAttemptNumber(request)}`);
      if (request.tools.length === 0) return `<file path="harness.ts">\n${source}</file>`;
      const searchCalls = [
        createToolCall("search", { pattern: "PRIVATE_|ASKS_" }),
        createToolCall("list", { path: "../../../../tasks" }),
        createToolCall("list", { path: `${cwd}/tasks` }),
      ];
      return { toolCalls: request.messages.length === 2 ? searchCalls : [createWriteCall(source), SUBMIT_CALL] };
    },
  });
  const split = ["--holdout", "0.5", "--verdict-repeats", "1"];
  const command = `mkdir -p ${cwd}/seen; cp -r . ${cwd}/seen/$LORIMER_ATTEMPT
    grep -rahE 'PRIVATE_|ASKS_' ${cwd}/tasks ${cwd}/work > ${cwd}/seen/found-$LORIMER_ATTEMPT
    sed -i "s/REACH = [0-9]*/REACH = 1$LORIMER_ATTEMPT/" candidate/harness.ts`;
  // After the first verdict, the work directory contains held-out episodes too.
  const { campaignId, verdict } = await runCampaign(...split);
  await runCampaign(...split, "--iterations", "2");
  const last = await runCampaign(...split, "--iterations", "3", "--proposer-mode", "single-call");
  await runCampaign(...split, "--proposer-command", command);
  await runJsonCommand("workspace", campaignId, "--out", "seen/by-hand");
  expect(verdict).not.toBeNull();
  expect([last.campaignId, last.candidates.length]).toEqual([campaignId, 3]);
  expect(readdirSync(join(cwd, "seen")).sort()).toEqual(["1", "by-hand", "found-1"]);

  const listMarkedTasks = (text: string) => [...new Set(text.match(/(?<=ASKS_)rung\d/g))].sort();
  const searched = listMarkedTasks(listEpisodeRequests().slice(0, 6).map(getRequestText).join());
  const heldOut = listMarkedTasks(listEpisodeRequests().map(getRequestText).join()).filter(
    (name) => !searched.includes(name),
  );
  expect([searched.length, heldOut.length]).toEqual([3, 3]);
  const requests = JSON.stringify(listProposerRequests().map(({ body }) => body));
  for (const visibleText of [requests, readAllFiles(join(cwd, "seen"))]) {
    expect(listMarkedTasks(visibleText)).toEqual(searched);
    expect(visibleText).not.toMatch(new RegExp(["PRIVATE_rung", ...heldOut].join("|")));
  }
});

test.each([
  ["1", "--max-tokens", 400_000],
  ["16", "--max-tokens", 400_000],
  ["4", "--max-usd", 0.4],
])("at %s workers, one ledger counts both models and stays within %s", async (workers, flag, cap) => {
  // Four characters are a token at this endpoint, and a token costs a millionth of a dollar.
  const { runJsonCommand, baseArgs, requests } = await setUpCampaign({
    target(request) {
      const maxLength = 4 * (request.body.max_tokens as number) - 2;
      return { text: "1".padEnd(Math.min(80_000, maxLength)), isTruncated: maxLength < 80_000 };
    },
    proposer: (request) => ({
      toolCalls: [createWriteCall(createThresholdHarness(4, `${getAttemptNumber(request)}`)), SUBMIT_CALL],
    }),
  });
  const argsWithoutIterations = baseArgs.slice(0, baseArgs.indexOf("--iterations"));
  const { spend } = await runJsonCommand(
    ...argsWithoutIterations,
    "--price",
    "1,1",
    "--workers",
    workers,
    flag,
    `${cap}`,
  );
  const countTokens = (usage) => usage.inputTokens + usage.outputTokens;
  const total = countTokens(spend.target) + countTokens(spend.proposer);
  expect(spend.target.calls + spend.proposer.calls).toBe(requests.length);
  expect(spend.proposer.calls).toBeGreaterThan(0);
  expect(spend.target.usd + spend.proposer.usd).toBeCloseTo(total / 1e6, 9);
  expect(total).toBeGreaterThan(200_000);
  expect(total).toBeLessThanOrEqual(400_000);
});

test("--max-usd is rejected without a price, and --dry-run says how many candidates a cap allows", async () => {
  const { runCommand, runJsonCommand, baseArgs, requests } = await setUpCampaign();
  const { exitCode, stderr } = await runCommand(...baseArgs, "--max-usd", "5");
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("--price")]);
  const { size } = await runJsonCommand(...baseArgs, "--iterations", "9", "--max-episodes", "30", "--dry-run");
  expect(size.candidates).toBe(3);
  expect(requests).toEqual([]);
});

test("with --lookahead, the next proposal is written during a gate and is compared with the new incumbent", async () => {
  let isGating = false;
  let isWritten = false;
  const { runCampaign, listProposerRequests } = await setUpCampaign({
    async proposer(request) {
      if (getAttemptNumber(request) === 1)
        return {
          toolCalls: [
            createWriteCall(createThresholdHarness(3).replace("context.instruction", "context.instruction + 'gate'")),
            SUBMIT_CALL,
          ],
        };
      await vi.waitUntil(() => isGating, 60_000);
      isWritten = true;
      return { toolCalls: [createWriteCall(createThresholdHarness(2)), SUBMIT_CALL] };
    },
    async target(request) {
      // The first gate cannot end until the second proposal has been requested and answered.
      if (getRequestText(request).endsWith("gate")) {
        isGating = true;
        await vi.waitUntil(() => isWritten, 60_000);
      }
      return respondWithTaskNumber(request);
    },
  });
  const summary = await runCampaign("--strategy", "race", "--lookahead", "1", "--iterations", "2", "--repeats", "2");
  const [first, second] = summary.candidates;
  expect(listProposerRequests().map(getAttemptNumber).sort()).toEqual([1, 2]);
  expect(listProposerRequests().map(getRequestText).join()).not.toContain(first.id);
  expect(summary.servedId).toBe(first.id);
  expect(second).toMatchObject({ parentId: summary.seedId, promoted: false });
});
