import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { resolvePackagePath } from "../../../recipe/util/package-path.ts";
import { createTempDirectory, runCli } from "../../support/cli.ts";

test("the project that init writes passes tasks check, type-checks and can be scored", async () => {
  const root = createTempDirectory();
  expect((await runCli(["init", "mon café"], { cwd: root })).exitCode).toBe(0);
  const cwd = join(root, "mon café");
  const check = await runCli(["tasks", "check", "--tasks-root", "tasks"], { cwd });
  expect(check.exitCode, check.stderr).toBe(0);
  await execa("tsc", ["-p", cwd], { preferLocal: true, localDir: resolvePackagePath() });
  const flags = "eval --harness harness --tasks-root tasks --repeats 1 --demo --json".split(" ");
  expect(JSON.parse((await runCli(flags, { cwd })).stdout).mean).toBe(1);
});

test("init writes nothing if it would overwrite a file", async () => {
  const cwd = createTempDirectory({ "tsconfig.json": "mine" });
  const { exitCode, stderr } = await runCli(["init"], { cwd });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("tsconfig.json exists")]);
  expect(readdirSync(cwd)).toEqual(["tsconfig.json"]);
  expect(readFileSync(join(cwd, "tsconfig.json"), "utf8")).toBe("mine");
});
