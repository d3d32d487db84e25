import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TrajectoryRecorder } from "../../recipe/episode/recorder.ts";
import { readDirectoryFiles } from "../../recipe/harness/directory.ts";
import { NO_USAGE } from "../../recipe/model/usage.ts";
import { renderTrajectorySteps } from "../../recipe/proposer/transcript.ts";
import { ProposerWorkspacePool, writeProposerWorkspace } from "../../recipe/proposer/workspace.ts";
import { createTempDirectory } from "../support/cli.ts";
import {
  CHILD_HARNESS_FIXTURE,
  createEvidenceFixture,
  createExecHarnessSource,
  createLargeEvidenceFixture,
  createProposeRequestFixture,
  createSampleFixture,
  createStepFixture,
  createTaskInfoFixture,
  HISTORY_FIXTURE,
  SEED_HARNESS_FIXTURE,
} from "../support/evidence.ts";

const readTextFiles = (dir: string) =>
  Object.fromEntries([...readDirectoryFiles(dir)].map(([path, bytes]) => [path, bytes.toString()]));

async function writeAndReadWorkspace(evidence = createEvidenceFixture()) {
  const dir = createTempDirectory();
  await writeProposerWorkspace({ dir, evidence });
  return readTextFiles(dir);
}

test("a candidate's directory has its source, diff, hypothesis, status and what it fixed and broke", async () => {
  const files = await writeAndReadWorkspace();
  const harnessDir = `history/harnesses/${CHILD_HARNESS_FIXTURE.id}`;
  expect(files[`${harnessDir}/source/harness.ts`]).toBe(createExecHarnessSource("ls"));
  expect(files[`${harnessDir}/diff.patch`]).toContain('-  await context.exec("true");\n+  await');
  expect(files[`${harnessDir}/README.md`]).toContain("Looking first helps.");
  expect(files[`${harnessDir}/README.md`]).toContain("not served. It only tied.");
  expect(files[`${harnessDir}/README.md`]).toMatch(/Fixed\s+- alpha: 0.00 .*\s+### Broke\s+- beta: 1.00/);
  expect(files["history/scores.tsv"]).toBe(
    `task\t${SEED_HARNESS_FIXTURE.id}\t${CHILD_HARNESS_FIXTURE.id}\nalpha\t0.00 (1)\t1.00 (1)\nbeta\t1.00 (1)\t0.00 (1)\n`,
  );
  expect(files["history/rejected.md"]).toMatch(/Attempt 2.*It does not parse.*Braces/s);
  const [episode] = /history\/episodes\/\S+/.exec(files[`${harnessDir}/README.md`]) ?? [""];
  expect(files[episode]).toMatch(/wrong-order.*Report on beta.*command: git log.*a line of/s);
});

test("PROMPT.md states the objective, policy and scope, and every path that it names exists", async () => {
  const files = await writeAndReadWorkspace(
    createEvidenceFixture({ objective: "reward-then-cost", only: ["guide/**"] }),
  );
  const prompt = files["PROMPT.md"];
  expect(prompt).toMatch(/fewer tokens.*Use git alone.*`guide\/\*\*`/s);
  expect(prompt).not.toMatch(/\{\{|alpha|beta/);
  const mentionedPaths = prompt.match(/(?<=`)history\/[\w.]+(?=`)/g) ?? [];
  expect(mentionedPaths).toHaveLength(4);
  expect(Object.keys(files)).toEqual(expect.arrayContaining([...mentionedPaths]));
  expect(files["history/api.d.ts"]).toContain("interface HarnessContext");
});

test("a harness of another kind gets its own reference", async () => {
  const files = await writeAndReadWorkspace(createEvidenceFixture({ api: "Subclass the agent." }));
  expect(files["history/api.md"]).toBe("Subclass the agent.");
  expect(files["PROMPT.md"]).toContain("history/api.md");
  expect(files).not.toHaveProperty(["history/api.d.ts"]);
});

test("verdict episodes and tasks outside the search are never read", async () => {
  const samples = [
    createSampleFixture(SEED_HARNESS_FIXTURE, "held-out", 1),
    createSampleFixture(SEED_HARNESS_FIXTURE, "alpha", 1, { phase: "verdict" }),
  ];
  const files = await writeAndReadWorkspace(createEvidenceFixture({ history: [createStepFixture(0, { samples })] }));
  expect(JSON.stringify(files)).not.toMatch(/held-out|Report on/);
});

test("tasks with unsafe names each get a file inside the workspace", async () => {
  const names = ["../up", "org/a b", "org/a-b", "Case", "case", "é".repeat(200), "constructor"];
  const history = [
    createStepFixture(0, { samples: names.map((name) => createSampleFixture(SEED_HARNESS_FIXTURE, name, 0)) }),
  ];
  const files = await writeAndReadWorkspace(
    createEvidenceFixture({ tasks: names.map((name) => createTaskInfoFixture(name)), history }),
  );
  const paths = Object.keys(files).map((path) => path.toLowerCase());
  expect(new Set(paths.filter((path) => path.startsWith("history/episodes/"))).size).toBe(7);
});

test("a non-empty directory is not overwritten", async () => {
  const dir = createTempDirectory({ "notes.txt": "mine" });
  await expect(writeProposerWorkspace({ dir, evidence: createEvidenceFixture() })).rejects.toThrow(/new or empty/);
  expect(readdirSync(dir)).toEqual(["notes.txt"]);
});

test("the next workspace reads only the new episodes", async () => {
  const fullEvidence = createLargeEvidenceFixture(3, 2);
  const readStepIndices: number[] = [];
  const workspaces = new ProposerWorkspacePool(createTempDirectory());
  for (const steps of [2, 3]) {
    readStepIndices.length = 0;
    const evidence = { ...fullEvidence, history: fullEvidence.history.slice(0, steps) };
    evidence.episode = (index, spec) => {
      readStepIndices.push(index);
      return fullEvidence.episode(index, spec);
    };
    await workspaces.withTemporaryProposerWorkspace(createProposeRequestFixture(evidence), "", async () => {});
  }
  expect(readStepIndices).toEqual(Array(8).fill(2));
});

test("concurrent attempts, and later ones with a shorter history, each see exactly their own history", async () => {
  const workspaces = new ProposerWorkspacePool(createTempDirectory());
  const expectExactHistory = async (steps: number) => {
    const evidence = createEvidenceFixture({ history: HISTORY_FIXTURE.slice(0, steps) });
    const fresh = createTempDirectory();
    await writeProposerWorkspace({ dir: fresh, evidence });
    await workspaces.withTemporaryProposerWorkspace(createProposeRequestFixture(evidence), "", async ({ dir }) => {
      const listHistoryPaths = (root: string) => readdirSync(join(root, "history"), { recursive: true }).sort();
      expect(listHistoryPaths(dir)).toEqual(listHistoryPaths(fresh));
      expect(readTextFiles(join(dir, "history"))).toEqual(readTextFiles(join(fresh, "history")));
    });
  };
  await Promise.all([2, 0, 1].map(expectExactHistory));
  for (const steps of [0, 2, 1, 0]) await expectExactHistory(steps);
});

test("an attempt's changes to history/ are reverted, and its symlinks are not followed", async () => {
  const outside = createTempDirectory({ "alpha.md": "mine" });
  const workspaces = new ProposerWorkspacePool(createTempDirectory());
  const before = await workspaces.withTemporaryProposerWorkspace(createProposeRequestFixture(), "", async ({ dir }) => {
    const texts = readTextFiles(dir);
    const scores = join(dir, "history/scores.tsv");
    writeFileSync(scores, readFileSync(scores, "utf8").replace("0.00", "9.99"));
    writeFileSync(join(dir, "history/extra.md"), "planted");
    rmSync(join(dir, "history/episodes"), { recursive: true });
    rmSync(join(dir, "history/tasks"), { recursive: true });
    symlinkSync(outside, join(dir, "history/tasks"));
    return { texts, dir };
  });
  expect(existsSync(before.dir)).toBe(false);
  expect(
    await workspaces.withTemporaryProposerWorkspace(createProposeRequestFixture(), "", async ({ dir }) =>
      readTextFiles(dir),
    ),
  ).toEqual(before.texts);
  expect(readTextFiles(outside)).toEqual({ "alpha.md": "mine" });
});

test("a transcript gives a command and its output once, with the exit code", () => {
  const [command, stdout] = ["git log; ", "a commit\n"].map((text) => text.repeat(20));
  const message = { role: "assistant", content: `Run ${command}` } as const;
  const recorder = new TrajectoryRecorder({ name: "a", version: "1" }, null);
  recorder.startRecordingModelCall({ messages: [message] });
  recorder.startRecordingCommand(command, {})({ stdout, stderr: "", exitCode: 3, timedOut: false });
  recorder.startRecordingModelCall({ messages: [message, { role: "user", content: stdout }] });
  const text = renderTrajectorySteps(recorder.buildTrajectory("", NO_USAGE).steps);
  expect([text.match(/git log/g)?.length, text.match(/a commit/g)?.length]).toEqual([20, 20]);
  expect(text).toMatch(/exit code 3.*as in step 1.*as in step 3/s);
});
