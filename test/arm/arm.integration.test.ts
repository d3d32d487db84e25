import { copyFileSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { listArmNames, loadArm } from "../../recipe/arm/arm.ts";
import { InputError, VoidError } from "../../recipe/util/errors.ts";
import { findExecutablesOnPath } from "../../recipe/util/executables.ts";
import { createVcScenarioInstance, SCENARIOS } from "../../recipe/vc/catalog.ts";
import { createVcTask } from "../../recipe/vc/environment.ts";
import {
  armTestSignal,
  getToolSkipReason,
  loadCachedArm,
  openMinimalEnvironment,
  openTestEnvironment,
} from "../support/arms.ts";
import { createTempDirectory } from "../support/cli.ts";

afterEach(() => vi.unstubAllEnvs());

/** Writes a script that prints `versionOutput`, and writes `guide` if it is asked to install a skill. */
function createFakeTool(versionOutput: string, guide = "guide"): string {
  const script = `#!/bin/sh\necho '${versionOutput}'\n[ "$1" != skill ] || { mkdir "$4"; echo '${guide}' >"$4/SKILL.md"; }\n`;
  return join(createTempDirectory({ "tool.sh": script }), "tool.sh");
}

describe("loading an arm", () => {
  test("an unknown arm is refused with the known ones", async () => {
    await expect(loadArm("../git")).rejects.toThrow(/choose from but, git, jj, open/);
  });

  test.for([
    ["but", /but is not on PATH.*gitbutler\.com\/install\.sh/],
    ["jj", /jj is not on PATH.*conda-forge jujutsu/],
  ] as const)("a missing %s is refused with how to install it", async ([name, advice]) => {
    const git = createTempDirectory();
    symlinkSync(findExecutablesOnPath("git")[0] as string, join(git, "git"));
    vi.stubEnv("PATH", git);
    const error = await loadArm(name).catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(advice);
    expect(await loadArm("open")).toMatchObject({ writers: ["git"], policy: /Installed: git\./ });
  });

  test("a binary that is too old, another program, a script or absent is refused", async () => {
    const loadJj = (binary: string, isManual = true) => loadArm("jj", { binary, isManual });
    await expect(loadJj(createFakeTool("jj 0.9.0"))).rejects.toThrow(/jj 0\.9\.0; 0\.40 or newer/);
    await expect(loadJj("/bin/ls")).rejects.toThrow(/gave no version of jj/);
    await expect(loadJj(createFakeTool("jj 0.40.0"), false)).rejects.toThrow(/is a script/);
    await expect(loadJj("/no/such/jj")).rejects.toThrow(/not an executable file/);
  });

  test.for(["0.23.8", "0.5.2329", "dev"])("but %s is accepted", async (version) => {
    const arm = await loadArm("but", { binary: createFakeTool(`but ${version}`), isManual: true });
    expect(arm.versions.but).toBe(version);
  });

  test("a but whose guide recommends `git add` is refused, unless another guide replaces it", async () => {
    const options = { binary: createFakeTool("but 0.22.0", "(the one permitted `git add`)"), isManual: true };
    await expect(loadArm("but", options)).rejects.toThrow(/too old: its guide recommends a git write.*install\.sh/);
    const guideDir = createTempDirectory({ "SKILL.md": "mine" });
    expect(await loadArm("but", { ...options, guideDir })).toMatchObject({ isGuideGenerated: false });
  });

  test("another guide replaces the arm's, and must have an entry", async () => {
    const arm = await loadArm("git", {
      guideDir: createTempDirectory({ "SKILL.md": "mine", "a/b.md": "b" }),
    });
    expect([...arm.guide.keys()].sort()).toEqual(["SKILL.md", "a/b.md"]);
    await expect(loadArm("git", { guideDir: createTempDirectory() })).rejects.toThrow(/needs a SKILL\.md/);
  });

  test.skipIf(getToolSkipReason("but"))("but (if on PATH) writes its guide, and nothing at home", async () => {
    const home = createTempDirectory();
    vi.stubEnv("HOME", home);
    const arm = await loadArm("but");
    expect(arm.isGuideGenerated).toBe(true);
    expect(String(arm.guide.get("SKILL.md"))).toContain(`version: ${arm.versions.but}`);
    expect(readdirSync(home)).toEqual([]);
  });

  test.skipIf(getToolSkipReason("jj"))("an old git stops only jj's (if on PATH) remote tasks", async () => {
    const jj = await loadCachedArm("jj");
    vi.stubEnv("XDG_CACHE_HOME", createTempDirectory());
    const arm = { ...jj, versions: { jj: "0.40.0", git: "2.39.5" } };
    for (const scenario of SCENARIOS.vc.keys()) {
      const instance = createVcScenarioInstance("vc", `${scenario}-1`, 0);
      const problems = await createVcTask(instance).findProblems({ arm, sandbox: null });
      const usesRemote = /^step_(pull|push)( |$)/m.test(instance.buildReferenceScript("jj"));
      expect(problems, scenario).toEqual(usesRemote ? [expect.stringMatching(/git 2\.41 or newer/)] : []);
    }
  });
});

describe("the environment", () => {
  test("git writes in its own arm, where no other tool exists", async () => {
    const { runChecked, environment } = await openMinimalEnvironment(await loadCachedArm("git"));
    await runChecked("git commit -qam three && git rebase -q --exec 'git status' main && git push -q origin topic");
    expect(await runChecked("git log -1 --format='%an <%ae>'")).toBe("Agent <agent@example.invalid>");
    expect(await runChecked("jj --version || but --version || echo neither")).toBe("neither");
    const grade = await environment.grade(armTestSignal);
    expect([grade.violation, grade.toolCalls]).toEqual([false, { git: 4 }]);
  });

  test.skipIf(getToolSkipReason("jj"))("the open arm shows which tool was chosen (needs jj)", async () => {
    const { runChecked, environment } = await openMinimalEnvironment(await loadCachedArm("open"));
    await runChecked("jj git init --colocate && jj git fetch");
    expect((await environment.grade(armTestSignal)).toolCalls).toMatchObject({ git: 0, jj: 2 });
  });

  test("the guide is read-only and outside the repository, and there is no network", async () => {
    const { runChecked, run } = await openMinimalEnvironment(await loadCachedArm("git"));
    expect(await runChecked("cat /guide/SKILL.md")).toContain("name: git");
    expect((await run("touch /guide/more")).stderr).toContain("Read-only");
    expect(await runChecked("git status --porcelain --ignored")).toBe("M numbers.txt");
    expect(await runChecked("tail -n +3 /proc/net/dev | cut -d: -f1")).toBe("lo");
  });

  test.skipIf(getToolSkipReason("jj"))("jj may be anywhere, and the files beside it stay hidden", async () => {
    const home = createTempDirectory({
      "é b/notes.txt": "private",
      "é b/bin/other.sh": "private",
    });
    const binary = join(home, "é b/bin/jj");
    copyFileSync(findExecutablesOnPath("jj")[0] as string, binary);
    const { runChecked, environment } = await openMinimalEnvironment(await loadArm("jj", { binary }));
    await runChecked("jj describe -m moved");
    expect(await runChecked("find /tmp /home /lorimer -name notes.txt -o -name other.sh")).toBe("");
    expect(await environment.grade(armTestSignal)).toMatchObject({ toolCalls: { jj: 1 } });
  });

  test("deleting or locking every writable path is graded, and leaves no scratch files", async () => {
    const arm = await loadCachedArm("git");
    const scratchDir = createTempDirectory();
    const environment = await openTestEnvironment(createVcScenarioInstance("vc", "squash-1", 0), arm, scratchDir);
    const damageScript = "truncate -s 1G /lorimer/calls; rm -rf /workspace; chmod 0 . /tmp /lorimer/calls";
    await environment.exec(damageScript, { signal: armTestSignal });
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 0, violation: false });
    await environment.close();
    expect(readdirSync(scratchDir)).toEqual([]);
  });

  test("a set-up or a reference that fails is void, with its output", async () => {
    const git = await loadCachedArm("git");
    await expect((await openMinimalEnvironment(git)).environment.runReferenceSolution(armTestSignal)).rejects.toThrow(
      /exited with 3/,
    );
    const error = await openMinimalEnvironment({ ...git, setupScript: "echo broken; false" }).catch((error) => error);
    expect(error).toBeInstanceOf(VoidError);
    expect(error.message).toMatch(/set-up exited with 1: broken/);
  });

  test.skipIf(getToolSkipReason("jj"))("an episode inherits no state from an earlier one (needs jj)", async () => {
    const arm = await loadArm("jj");
    const listState = "jj op log -T 'description' --no-graph; jj diff --summary; ls -A /tmp ~";
    const first = await openMinimalEnvironment(arm);
    const initialState = await first.runChecked(listState);
    await first.runChecked("jj commit -m mine; touch /tmp/mine ~/mine");
    expect(await (await openMinimalEnvironment(arm)).runChecked(listState)).toBe(initialState);
  });
});

describe("every arm starts from the same state", () => {
  const STATE_SCRIPT = `
    git for-each-ref refs/heads refs/tags refs/remotes/origin | grep -v -e /gitbutler/ -e origin/HEAD
    git rev-parse HEAD^{tree}; git stash list; git ls-files --stage; git status --porcelain
    for remote in ../remotes/*.git; do git -C $remote for-each-ref; done
    find . -name .git -prune -o -name .jj -prune -o -type f -printf '%m ' -exec cksum {} \\; | sort`;

  async function readInitialState(name: string, scenario: string) {
    const environment = await openTestEnvironment(
      createVcScenarioInstance("vc", `${scenario}-1`, 0),
      await loadCachedArm(name),
    );
    return (await environment.exec(STATE_SCRIPT, { signal: armTestSignal }).finally(() => environment.close())).stdout;
  }

  test.for(listArmNames().filter((name) => name !== "git"))("%s", async (name, context) => {
    context.skip(Boolean(getToolSkipReason(name)), `${getToolSkipReason(name)}`);
    for (const scenario of SCENARIOS.vc.keys()) {
      const [expected, actual] = await Promise.all(["git", name].map((armName) => readInitialState(armName, scenario)));
      expect(expected).toContain("refs/heads/main");
      expect(actual, scenario).toBe(expected);
    }
  });
});
