import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import type { Arm } from "../../../recipe/arm/arm.ts";
import { createVcScenarioInstance } from "../../../recipe/vc/catalog.ts";
import { createVcTask } from "../../../recipe/vc/environment.ts";
import { findArmProblems } from "../../../recipe/vc/reference/check.ts";
import { getToolSkipReason, loadCachedArm } from "../../support/arms.ts";
import { createTempDirectory } from "../../support/cli.ts";

beforeEach(() => void vi.stubEnv("XDG_CACHE_HOME", createTempDirectory()));
afterEach(() => vi.unstubAllEnvs());

function findProblems(name: string, arm: Arm): Promise<string[]> {
  return createVcTask(createVcScenarioInstance("vc", name, 0)).findProblems({ arm, sandbox: null });
}

/** Returns a new Arm object, as another process would load it, and a spy on the sandboxes that it opens. */
function copyArm(arm: Arm, fingerprint = arm.toolchain.fingerprint) {
  const openSandbox = vi.fn(arm.toolchain.openSandbox);
  return { arm: { ...arm, toolchain: { ...arm.toolchain, fingerprint, openSandbox } }, openSandbox };
}

test("the git arm opens no sandbox for the check", async () => {
  const { arm, openSandbox } = copyArm(await loadCachedArm("git"));
  expect(await findProblems("purge-file-1", arm)).toEqual([]);
  expect(openSandbox).not.toHaveBeenCalled();
});

describe.skipIf(getToolSkipReason("jj"))("the reference check (needs jj on PATH)", () => {
  test("a jj that cannot push is refused in its own words, every time, and only for tasks that push", async () => {
    const jj = await loadCachedArm("jj");
    const setupScript = `${jj.setupScript}\ngit -C ../remotes/origin.git config receive.denyNonFastForwards true || true`;
    for (const arm of [
      { ...jj, setupScript },
      { ...jj, setupScript },
    ]) {
      expect(await findProblems("purge-file-1", arm)).toEqual([
        expect.stringMatching(/^jj \d.* failed a check.*purge-file-1 exited with 1.*non-fast-forward/s),
        expect.stringMatching(/another version of jj.*--arm-binary/),
      ]);
      expect(await findProblems("squash-1", arm)).toEqual([]);
    }
  });

  test("a reference that exits with 0 but fails the grader is refused", async () => {
    const jj = await loadCachedArm("jj");
    const [problem] = await findProblems("squash-1", {
      ...jj,
      setupScript: `${jj.setupScript}\ngit branch stray main`,
    });
    expect(problem).toMatch(/squash-1 scored 0: .*stray/s);
  });

  test("a pass is cached until a binary changes", async () => {
    const jj = await loadCachedArm("jj");
    const copies = [copyArm(jj), copyArm(jj), copyArm(jj, "another build")];
    for (const { arm } of copies) expect(await findProblems("squash-1", arm)).toEqual([]);
    expect(copies.map(({ openSandbox }) => openSandbox.mock.calls.length > 0)).toEqual([true, false, true]);
  });

  test("an abort stops running and queued checks, is not blamed on the tool, and caches nothing", async () => {
    const { arm, openSandbox } = copyArm({ ...(await loadCachedArm("jj")), setupScript: "sleep 600" });
    const controller = new AbortController();
    const check = findArmProblems(arm, controller.signal);
    await vi.waitUntil(() => openSandbox.mock.calls.length > 0, { timeout: 30_000 });
    controller.abort(new Error("interrupted"));
    await expect(check).rejects.toBe(controller.signal.reason);
    expect(openSandbox.mock.calls.length).toBeLessThanOrEqual(availableParallelism());
    expect(readdirSync(process.env.XDG_CACHE_HOME as string)).toEqual([]);
  });

  test("an unwritable cache directory is not a problem", async () => {
    vi.stubEnv("XDG_CACHE_HOME", join(createTempDirectory({ file: "" }), "file"));
    expect(await findProblems("squash-1", copyArm(await loadCachedArm("jj")).arm)).toEqual([]);
  });
});
