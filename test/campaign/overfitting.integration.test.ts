import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { startMockServer } from "../support/mock-server.ts";

/** Knows the wording of the two searched scenarios, and nothing of version control. */
const SCRIPT = `export default async function run({ instruction, exec }) {
  const create = /a new branch here, named .([^\`]+)/.exec(instruction);
  const remove = /Delete the branch .([^\`]+)/.exec(instruction);
  if (create) await exec("git switch -c " + create[1]);
  if (remove) await exec("git branch -D " + remove[1]);
}`;
const COPY = 'printf %s "$SCRIPT" > candidate/harness.ts';

test("a harness that scripts the searched scenarios is served, but not called better", async () => {
  const cwd = createTempDirectory({ "seed/harness.ts": "export default async function run() {}" });
  const { baseUrl } = await startMockServer(() => "ready");
  const flags = `--suite vc-starter --task new-branch --task delete-branch --task switch-branch
    --seed seed --model scripted --base-url ${baseUrl} --iterations 1 --repeats 1
    --verdict-repeats 2 --json`.split(/\s+/);
  const { stdout, stderr, exitCode } = await runCli([...flags, "--proposer-command", COPY], { cwd, env: { SCRIPT } });
  expect(exitCode, stderr).toBe(0);

  const { candidates, verdict } = JSON.parse(stdout);
  expect(candidates, stderr).toMatchObject([{ promoted: true }]);
  expect(verdict.familiar.difference).toBe(1);
  expect(verdict).toMatchObject({ result: "inconclusive", difference: 0, on: "held-out" });
});
