import { expect, test } from "vitest";
import { runHostBash } from "../support/arms.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";

test("a dry run of Reef's setting works without Harbor, its key or the tasks", async () => {
  const flags = "--seed terminus-2 --strategy reef --suite terminal-bench-2 --environment e2b";
  const { stdout, stderr } = await runCli([...flags.split(" "), "--model", "m", "--dry-run"], {
    cwd: createTempDirectory(),
    env: { LORIMER_HARBOR: "/nowhere" },
  });
  expect(stdout).toMatch(/1,424/);
  expect(stdout).toMatch(/\b8 rollouts/);
  expect(stdout + stderr).toMatch(/Harbor is not installed/);
  expect(stdout + stderr).toMatch(/git clone/);
});

test.each([
  ["--seed pydantic-deep --agent-kwarg webb=true", /webb.*web_search/],
  ["--seed pydantic-deep --agent-kwarg todo=maybe", /todo: .*boolean/],
  ["--seed pydantic-deep --agent-kwarg thinking=high", /use --effort/],
  ["--seed terminus-2 --agent-kwarg api_base=x", /api_base is unknown/],
  ["--seed terminus-2 --direct-access", /for installed agents/],
  ["--seed pydantic-deep --direct-access --max-usd 5", /--max-usd/],
  ["--seed pydantic-deep --direct-access --max-tokens 5000", /--max-tokens cannot be enforced/],
  ["--seed pydantic-deep --direct-access --effort high", /thinking=LEVEL/],
  ["--seed pydantic-deep --runner lorimer", /pydantic-deep harness needs --runner harbor: .* cannot mount/],
  ["--seed terminus-2 --runner lorimer --pass-env A", /--pass-env needs --runner harbor/],
  ["--seed terminus-2 --runner lorimer --agent-kwarg api_base=x", /api_base is unknown/],
  ["--seed vanilla --agent-kwarg max_turns=1", /max_turns is unknown: this harness takes none/],
])("%s is rejected", async (flags, expectedError) => {
  const commonFlags = ["--suite", "terminal-bench-2", "--model", "gemini/x", "--proposer-command", "true"];
  const run = await runCli([...flags.split(" "), ...commonFlags, "--dry-run"], { cwd: createTempDirectory() });
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(expectedError) });
});

test("PYDANTIC_DEEP_GIT_REF is resolved before a run, and an unknown ref is reported", async () => {
  const cwd = createTempDirectory();
  runHostBash("git init -q -b trial . && git commit -q --allow-empty -m one", cwd);
  const flags = "--seed pydantic-deep --suite terminal-bench-2 --model m --dry-run".split(" ");
  const getDryRunOutput = async (ref: string) => {
    const env = {
      PYDANTIC_DEEP_GIT_REF: ref,
      LORIMER_HARBOR: "/nowhere",
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.${cwd}.insteadOf`,
      GIT_CONFIG_VALUE_0: "https://github.com/vstorm-co/pydantic-deepagents.git",
    };
    const { stdout, stderr } = await runCli(flags, { cwd: createTempDirectory(), env });
    return stdout + stderr;
  };
  expect(await getDryRunOutput("tiral")).toContain("PYDANTIC_DEEP_GIT_REF must be");
  expect(await getDryRunOutput("trial")).not.toContain("PYDANTIC_DEEP_GIT_REF");
});
