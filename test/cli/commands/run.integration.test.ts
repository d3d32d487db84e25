import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../../support/cli.ts";
import { startMockServer } from "../../support/mock-server.ts";

test("run modifies the current directory, and prints the model's answer as plain text", async () => {
  const cwd = createTempDirectory({ "a.txt": "teh\n" });
  const { baseUrl } = await startMockServer(({ messages }) =>
    messages.length === 2 ? "```bash\nsed -i s/teh/the/ a.txt\n```" : "Fixed.\u001b[2J DONE",
  );
  const flags = ["run", "--harness", "vanilla", "--model", "m", "--base-url", baseUrl];
  const { exitCode, stdout, stderr } = await runCli([...flags, "Fix the typo."], { cwd });
  expect(exitCode, stderr).toBe(0);
  expect(stderr).toContain("$ sed -i");
  expect(stdout).toContain("Fixed.");
  expect(stdout).not.toContain("\u001b");
  expect(readdirSync(cwd)).toEqual(["a.txt"]);
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("the\n");

  const limitedRun = await runCli([...flags, "--episode-turns", "1", "Again."], { cwd });
  expect([limitedRun.exitCode, limitedRun.stderr]).toEqual([1, expect.stringContaining("did not finish")]);
});
