import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { resolvePackagePath } from "../../../recipe/util/package-path.ts";
import { createTempDirectory, runCli } from "../../support/cli.ts";

const SMALL_RUN_FLAGS = ["--demo", "--task", "amend", "--repeats", "1"];

test("the commands that a campaign suggests run as printed, with a space in the work directory", async () => {
  const cwd = createTempDirectory();
  const env = { LORIMER_COMMAND: `node '${resolvePackagePath("dist/recipe/cli/main.js")}'` };
  const flags = ["--iterations", "3", "--verdict-repeats", "1", "--work", "my work"];
  const run = await runCli([...SMALL_RUN_FLAGS, ...flags], { cwd, env });
  expect(run.exitCode, run.stderr).toBe(0);
  expect(run.stdout).toContain(SCRIPTED_NOTE);
  expect(run.stderr).not.toContain("\x1b");

  const commands = run.stdout.split("Next:\n")[1] as string;
  const next = await execa("bash", ["-ec", commands], { cwd });
  expect(readFileSync(join(cwd, "report.html"), "utf8")).toContain(SCRIPTED_NOTE);
  const out = / --out (\S+)/.exec(commands)?.[1] as string;
  expect(existsSync(join(cwd, out, "harness.ts"))).toBe(true);
  expect(next.stdout).toContain(SCRIPTED_NOTE);

  const published = await runCli(["report", "demo", "--work", "my work", "--publish"], { cwd });
  const page = readFileSync(join(cwd, published.stdout.split(/\s/)[1] ?? "", "README.md"), "utf8");
  const publishedArgs = (/^lorimer (.*)$/m.exec(page)?.[1] ?? "").split(" ");
  const rerun = await runCli([...publishedArgs, "--work", "my work"], { cwd });
  expect(rerun.stdout.split("\n")[0]).toBe(run.stdout.split("\n")[0]);
});

test("bench compares real arms", async () => {
  const arms = ["--arm", "git", "--arm", "open", "--task", "split"];
  const { stdout, stderr, exitCode } = await runCli(["bench", ...SMALL_RUN_FLAGS, ...arms], {
    cwd: createTempDirectory(),
  });
  expect(exitCode, stderr).toBe(0);
  expect(stdout).toMatch(/^open minus git +2 +[-+]?\d.* to /m);
  expect(stdout).toMatch(/^open: .*git \d+\.\d+.*calls by tool: \w+ \d/m);
  expect(stdout).toContain(SCRIPTED_NOTE);
});
