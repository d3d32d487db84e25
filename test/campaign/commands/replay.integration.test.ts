import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../../support/cli.ts";
import { SCORE_CSV } from "../../support/score-file.ts";

test("the command prints each history's decisions, and exits 2 without a file", async () => {
  const cwd = createTempDirectory({ "scores.csv": SCORE_CSV });
  const { stdout } = await runCli(["replay", "scores.csv", "--json"], { cwd });
  expect(JSON.parse(stdout)).toMatchObject([{ rule: "reef", served: 4 }]);
  expect((await runCli(["replay", "scores.csv"], { cwd })).stdout).toContain("iteration 4 is served");
  expect((await runCli(["replay", "none.csv"], { cwd })).exitCode).toBe(2);
});
