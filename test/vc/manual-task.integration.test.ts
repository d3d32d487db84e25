import { spawnSync } from "node:child_process";
import { chownSync, copyFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { loadArm } from "../../recipe/arm/arm.ts";
import { buildHomeEnv, writeHomeDirectory } from "../../recipe/arm/home-directory.ts";
import { findExecutablesOnPath } from "../../recipe/util/executables.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createVcScenarioInstance } from "../../recipe/vc/catalog.ts";
import { createVcTask } from "../../recipe/vc/environment.ts";
import { gradeManualTask, startManualTask } from "../../recipe/vc/manual-task.ts";
import { getToolSkipReason, runHostBash } from "../support/arms.ts";
import { createTempDirectory } from "../support/cli.ts";

const instance = createVcScenarioInstance("vc", "selective-commit-1", 0);
const task = createVcTask(instance);

describe("a manual task", () => {
  test.for(["git", "jj", "but"] as const)("is solved with the user's own %s", async (tool, context) => {
    context.skip(Boolean(getToolSkipReason(tool)), `${getToolSkipReason(tool)}`);
    const arm = await loadArm(tool, { isManual: true });
    const home = createTempDirectory();
    writeHomeDirectory(home, [tool]);
    vi.stubEnv("HOME", home).stubEnv("XDG_DATA_HOME", undefined);
    context.onTestFinished(() => void vi.unstubAllEnvs());
    const out = join(createTempDirectory(), 'é "out"');
    await startManualTask({ task, arm, out });
    expect(readFileSync(join(out, "instruction.md"), "utf8")).toContain(arm.policy);
    expect(await gradeManualTask({ task, arm, dir: out })).toMatchObject({ reward: 0 });
    const userEnv = {
      ...buildHomeEnv(home, [tool]),
      JJ_USER: "Author A",
      JJ_EMAIL: "a@example.invalid",
    };
    runHostBash(instance.buildReferenceScript(tool), join(out, "repo"), userEnv);
    expect(await gradeManualTask({ task, arm, dir: out })).toMatchObject({ reward: 1 });
  });

  test("can start solved, beside files that are left alone", async () => {
    const arm = await loadArm("git", { isManual: true });
    const out = createTempDirectory({ "notes.txt": "mine" });
    await startManualTask({ task, arm, out, solved: true });
    expect(await gradeManualTask({ task, arm, dir: join(out, "repo") })).toMatchObject({
      reward: 1,
    });
    expect(readFileSync(join(out, "notes.txt"), "utf8")).toBe("mine");
  });

  test.for(["repo/mine", "instruction.md", "guide/mine"])("never replaces %s", async (path) => {
    const arm = await loadArm("git", { isManual: true });
    const out = createTempDirectory({ [path]: "mine" });
    await expect(startManualTask({ task, arm, out })).rejects.toThrow(/already exists/);
    expect(readdirSync(out)).toHaveLength(1);
    expect(readFileSync(join(out, path), "utf8")).toBe("mine");
  });

  test("a failed start leaves nothing, and a directory without a task is not graded", async () => {
    const arm = { ...(await loadArm("git", { isManual: true })), setupScript: "false" };
    const out = createTempDirectory();
    await expect(startManualTask({ task, arm, out })).rejects.toThrow(/could not be set up/);
    expect(readdirSync(out)).toEqual([]);
    await expect(gradeManualTask({ task, arm, dir: out })).rejects.toThrow(/no task is here/);
  });
});

test("a user who is not root runs the jj arm from their home", (context) => {
  context.skip(Boolean(getToolSkipReason("jj")), `${getToolSkipReason("jj")}`);
  const home = createTempDirectory();
  const nobody = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (nobody) chownSync(home, nobody.uid, nobody.gid);
  mkdirSync(join(home, "bin"));
  copyFileSync(findExecutablesOnPath("jj")[0] as string, join(home, "bin/jj"));
  const env = { HOME: home, PATH: `${home}/bin:/usr/bin:/bin` };
  const runAsUser = (...args: string[]) =>
    spawnSync(process.execPath, [resolvePackagePath("dist/recipe/cli/main.js"), ...args], {
      ...nobody,
      cwd: home,
      env,
      encoding: "utf8",
    });
  context.skip(runAsUser("--help").status !== 0, "another user cannot read Node or this checkout");
  const args = "eval --harness oracle --arm jj --task amend-1 --repeats 1 --json".split(" ");
  const { stdout, stderr } = runAsUser(...args);
  expect(stdout, stderr).not.toBe("");
  expect(JSON.parse(stdout).mean).toBe(1);
});
