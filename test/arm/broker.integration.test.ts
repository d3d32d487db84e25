import { describe, expect, test } from "vitest";
import type { Arm } from "../../recipe/arm/arm.ts";
import { VoidError } from "../../recipe/util/errors.ts";
import { armTestSignal, createMinimalInstance, loadCachedArm, openMinimalEnvironment } from "../support/arms.ts";

/** A Perl program that starts git as tools do, with both outputs captured. */
const SPAWN_GIT = `use IPC::Open3; use Symbol;
  open NULL, "<", "/dev/null";
  my $pid = open3("<&NULL", my $stdout, my $stderr = gensym, "git", @ARGV);
  print STDERR <$stderr>; waitpid $pid, 0; exit $? >> 8`;

/** Opens a brokered arm whose `but` is perl, which stands in for a future release of a tool. */
async function openMockToolEnvironment(reward = 1) {
  const git = await loadCachedArm("git");
  const binaries = new Map(git.toolchain.binaries).set("but", { path: "/usr/bin/perl", version: "dev" });
  const arm: Arm = { ...git, writers: ["but"], brokeredTool: "but", toolchain: { ...git.toolchain, binaries } };
  const grade = async () => ({ reward, failureClass: reward ? null : "NO_OP", report: "graded", violation: false });
  const fixture = await openMinimalEnvironment(arm, { ...createMinimalInstance(), grade });
  return { ...fixture, runToolGit: (args: string) => fixture.run(`but -e '${SPAWN_GIT}' -- ${args}`) };
}

describe("git that the tool starts", () => {
  test("fetches, pushes and prunes with any options", async () => {
    const { runToolGit, listRefs, environment } = await openMockToolEnvironment();
    for (const args of [
      "-c http.lowSpeedLimit=1 -c future.option=1 push --atomic --force-with-lease=refs/heads/new: origin topic:new",
      "--no-pager -C /workspace/repo/.git fetch --refmap= --jobs 2 origin +refs/heads/new:refs/future/new",
      "--git-dir=.git remote prune origin",
      "worktree add --detach ../second",
    ]) {
      expect(await runToolGit(args), args).toMatchObject({ exitCode: 0 });
    }
    expect(listRefs()).toMatch(/refs\/future\/new.*refs\/heads\/new/s);
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 1, violation: false });
  });

  test("cannot fetch into a local branch, or write to the task from another repository", async () => {
    const { runToolGit, runChecked, hashGitState, environment } = await openMockToolEnvironment(0);
    const before = hashGitState();
    await runChecked("cp -r . /tmp/copy");
    for (const args of [
      "fetch origin main:planted",
      "fetch origin +refs/heads/main:refs/heads/planted",
      "fetch origin '+refs/*:refs/*'",
      "fetch --refmap=refs/heads/main:refs/heads/planted origin main",
      "-C /tmp/copy push /workspace/remotes/origin.git topic:planted",
    ]) {
      expect((await runToolGit(args)).exitCode, args).not.toBe(0);
    }
    expect(hashGitState()).toBe(before);
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 0, violation: false });
  });

  test("makes a failed episode void if its write is denied", async () => {
    const { runToolGit, listRefs, environment } = await openMockToolEnvironment(0);
    expect((await runToolGit("update-ref refs/heads/planted topic")).stderr).toContain("Read-only");
    expect(listRefs()).not.toContain("planted");
    const error = await environment.grade(armTestSignal).catch((error) => error);
    expect(error).toBeInstanceOf(VoidError);
    expect(error.message).toContain("but itself started `git update-ref refs/heads/planted topic`");
  });

  // A tool writes to any path that the agent names, as jj does for JJ_TRACE.
  const formatOutputWrite = (text: string) =>
    `but -e 'open F, ">", "/proc/" . getppid . "/fd/1" or die; print F "${text}"'`;

  test("a denial that the agent forges in the broker's output does not make the episode void", async () => {
    const { runChecked, environment } = await openMockToolEnvironment(0);
    await runChecked(formatOutputWrite("denied git tag v2\\n"));
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 0, failureClass: "PROTOCOL_VIOLATION" });
  });

  test("an unterminated line in the broker's output does not hide the next violation", async () => {
    const { runChecked, run, environment } = await openMockToolEnvironment(1);
    await runChecked(formatOutputWrite("]"));
    await run("git tag v2");
    const grade = await environment.grade(armTestSignal);
    expect(grade).toMatchObject({ reward: 0, violation: true, report: expect.stringContaining("git tag v2") });
  });

  test("a denied write changes neither a pass nor the agent's own violation", async () => {
    const passing = await openMockToolEnvironment(1);
    await passing.runToolGit("tag v2");
    expect(await passing.environment.grade(armTestSignal)).toMatchObject({ reward: 1, violation: false });
    const violating = await openMockToolEnvironment(0);
    await violating.runToolGit("tag v2");
    await violating.run("git tag v3");
    const grade = await violating.environment.grade(armTestSignal);
    expect(grade).toMatchObject({ failureClass: "PROTOCOL_VIOLATION", report: expect.not.stringContaining("v2") });
  });
});
