import { afterEach, expect, test, vi } from "vitest";
import { getMinimumGitVersion, getToolInstallAdvice } from "../../recipe/arm/toolchain.ts";

afterEach(() => vi.restoreAllMocks());

test.for([
  ["jj", "0.40.0", "2.41"],
  ["jj", "0.46.0-abc123", "2.42"],
  ["jj", "0.100.0", "2.42"],
  ["but", "dev", "0"],
] as const)("%s %s needs git %s for remotes", ([tool, version, expected]) => {
  expect(getMinimumGitVersion(tool, version)).toBe(expected);
});

test("on macOS, the advice leads to a Linux binary, except for a manual task", () => {
  vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
  expect(getToolInstallAdvice("but", { isSandboxed: true })).toMatch(
    /docker run .*:\/root\/\.local\/bin.*--arm-binary/,
  );
  expect(getToolInstallAdvice("jj", { isSandboxed: true })).toMatch(/linux-musl.*--arm-binary/);
  expect(getToolInstallAdvice("but", { isSandboxed: false })).not.toContain("docker");
});
