import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type CommandProposerOptions, createCommandProposer } from "../../recipe/proposer/command-proposer.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createTempDirectory } from "../support/cli.ts";
import {
  CHILD_HARNESS_FIXTURE,
  createExecHarnessSource,
  createProposeRequestFixture,
  decodeDraftFiles,
  SEED_HARNESS_FIXTURE,
} from "../support/evidence.ts";
import { startMockServer } from "../support/mock-server.ts";

function runCommandProposer(
  command: string,
  options: Partial<CommandProposerOptions> = {},
  request = createProposeRequestFixture(),
) {
  return createCommandProposer({ command, hiddenDirs: [], scratchDir: createTempDirectory(), ...options })(request);
}

function stubEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("the command keeps the user's environment, files and network, and edits the candidate", async () => {
  const { baseUrl, requests } = await startMockServer(() => "");
  const home = createTempDirectory({
    "my tools/propose.sh": `set -e
test -s PROMPT.md
echo "$LORIMER_ATTEMPT $GREETING" > candidate/note.md
echo "It helps." > hypothesis.md
echo ran > "$(dirname "$0")/log"
"${process.execPath}" -e 'fetch("${baseUrl}", { method: "POST", body: \`{"model":"m"}\` })'`,
  });
  stubEnv("GREETING", "héllo");
  const draft = await runCommandProposer(`'${home}/my tools/propose.sh'`);
  expect(decodeDraftFiles(draft)).toMatchObject({
    "note.md": "3 héllo\n",
    "harness.ts": createExecHarnessSource("true"),
  });
  expect(draft).toMatchObject({ parentId: SEED_HARNESS_FIXTURE.id, hypothesis: "It helps.", usage: null });
  expect(readFileSync(join(home, "my tools/log"), "utf8")).toBe("ran\n");
  expect(requests).toHaveLength(1);
});

test.each(["./p.sh", "sh p.sh", "bin/p.sh && true", "sh -e ./bin/p.sh", "A=1 sh p.sh", "sh 'my p.sh'"])(
  "`%s` runs the script in the caller's directory",
  async (command) => {
    const script = "echo x > candidate/x.md";
    const callerDir = createTempDirectory({ "p.sh": script, "bin/p.sh": script, "my p.sh": script });
    expect(decodeDraftFiles(await runCommandProposer(command, { callerDir }))).toHaveProperty(["x.md"]);
  },
);

test("workspace paths never resolve to the caller's files", async () => {
  const callerDir = createTempDirectory({ "PROMPT.md": "mine", "candidate/harness.ts": "mine", "out.md": "mine" });
  const draft = await runCommandProposer("cp PROMPT.md candidate/harness.ts; echo > out.md", { callerDir });
  expect(decodeDraftFiles(draft)["harness.ts"]).toContain("Improve an agent's harness");
  expect(readFileSync(join(callerDir, "out.md"), "utf8")).toBe("mine");
});

test("it may name another parent", async () => {
  const draft = await runCommandProposer(
    `rm -r candidate; cp -r history/harnesses/${CHILD_HARNESS_FIXTURE.id}/source candidate; printf '\\357\\273\\277${CHILD_HARNESS_FIXTURE.id}\\r\\n' > parent.txt`,
  );
  expect([draft.parentId, decodeDraftFiles(draft)["harness.ts"]]).toEqual([
    CHILD_HARNESS_FIXTURE.id,
    createExecHarnessSource("ls"),
  ]);
});

test("a non-zero exit fails the attempt with the tail of the output, with the user's keys redacted", async () => {
  stubEnv("AGENT_API_KEY", "made-up-value");
  const draft = await runCommandProposer("seq 200000; printf '\\033[31mbad key %s' $AGENT_API_KEY >&2; exit 7");
  const reason = draft.kind === "failed" ? draft.reason : "";
  expect(reason).toMatch(/^the proposer command exited with status 7: .*200000\nbad key \[secret\]$/s);
  expect(reason.length).toBeLessThan(2100);
});

test.each([
  "ln -s OUTSIDE/private.md candidate/x.md",
  "ln -s OUTSIDE/private.md hypothesis.md",
  "rm -r candidate; ln -s OUTSIDE candidate",
  "mkfifo hypothesis.md",
  "rm -r candidate history",
])("`%s` fails the attempt and reads no outside file", async (command) => {
  const draft = await runCommandProposer(command.replace("OUTSIDE", createTempDirectory({ "private.md": "MARKER" })));
  expect(draft).toMatchObject({ kind: "failed", problem: "invalid", hypothesis: "" });
});

test("a Git command in the workspace does not reach the repository around the work directory", async () => {
  const repo = createTempDirectory();
  await execa({ cwd: repo })`git init -q`;
  const draft = await runCommandProposer("git rev-parse --git-dir", { scratchDir: join(repo, "work") });
  expect(draft).toMatchObject({ reason: expect.stringContaining("not a git repository") });
});

describe.each(["with", "without"])("%s bubblewrap, the process tree ends", (mode) => {
  /** Creates a command whose background child holds a file lock for as long as it lives. */
  function setUpLockHolder() {
    const dir = createTempDirectory({ "bin/bwrap.sh": "exit 1" });
    if (mode === "without") {
      renameSync(join(dir, "bin/bwrap.sh"), join(dir, "bin/bwrap"));
      stubEnv("PATH", `${dir}/bin:${process.env.PATH}`);
    }
    const detach = mode === "with" ? "setsid" : "";
    return {
      dir,
      startCommand: `${detach} flock ${dir}/lock sh -c 'trap "" TERM; touch ${dir}/up; sleep 100' &
        until test -e ${dir}/up; do sleep 0.05; done`,
      waitUntilStarted: () => vi.waitUntil(() => existsSync(join(dir, "up")), 60_000),
      isLockReleased: async () => !(await execa({ reject: false })`flock -w 30 ${dir}/lock true`).failed,
    };
  }

  test("when the command exits", async () => {
    const { startCommand, isLockReleased } = setUpLockHolder();
    expect((await runCommandProposer(startCommand)).kind).toBe("draft");
    expect(await isLockReleased()).toBe(true);
  });

  test("at the timeout", async () => {
    const { startCommand, waitUntilStarted, isLockReleased } = setUpLockHolder();
    const draft = await runCommandProposer(`${startCommand}; wait`, { timeoutSec: 2 });
    await waitUntilStarted();
    expect(draft).toMatchObject({ reason: expect.stringContaining("timed out after 2 s") });
    expect(await isLockReleased()).toBe(true);
  });

  test("on an abort", async () => {
    const { startCommand, waitUntilStarted, isLockReleased } = setUpLockHolder();
    const abort = new AbortController();
    const pending = runCommandProposer(
      `${startCommand}; wait`,
      {},
      createProposeRequestFixture(undefined, { signal: abort.signal }),
    );
    await waitUntilStarted();
    abort.abort(new Error("stop"));
    await expect(pending).rejects.toThrow("stop");
    expect(await isLockReleased()).toBe(true);
  });

  test("on kill -9 of the driver", async () => {
    const { dir, startCommand, waitUntilStarted, isLockReleased } = setUpLockHolder();
    const options = { command: `${startCommand}; wait`, hiddenDirs: [], scratchDir: join(dir, "scratch") };
    const script = `import { createCommandProposer } from "./recipe/proposer/command-proposer.ts";
      import { createProposeRequestFixture } from "./test/support/evidence.ts";
      await createCommandProposer(${JSON.stringify(options)})(createProposeRequestFixture());`;
    const driver = execa(process.execPath, ["--input-type=module", "-e", script], {
      cwd: resolvePackagePath(),
      reject: false,
    });
    await waitUntilStarted();
    driver.kill("SIGKILL");
    expect(await isLockReleased()).toBe(true);
  });
});
