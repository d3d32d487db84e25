import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { removeScratchDirectory } from "../../recipe/util/scratch-directory.ts";

export const NEVER_ABORTED_SIGNAL = new AbortController().signal;

/** Set by .ci/docker.sh. Tests that need a Docker engine are skipped without it. */
export const TEST_IMAGE = process.env.LORIMER_TEST_IMAGE;

export function createNonAsciiTempDirectory(parent = tmpdir()): string {
  const dir = mkdtempSync(join(parent, "lorimer tâsk "));
  onTestFinished(() => removeScratchDirectory(dir));
  return dir;
}

export function createVerifierScript(condition: string): string {
  return `#!/bin/bash\nif ${condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n`;
}

/** Writes a package whose task is to create /app/answer. `overrides` replaces files; null omits one. */
export function writePackageFixture(dir: string, overrides: Record<string, string | Buffer | null> = {}) {
  const files = {
    "task.toml": "[agent]\ntimeout_sec = 60\n",
    "instruction.md": "Write 42 to the file answer.\n",
    "tests/test.sh": createVerifierScript("grep -qx 42 answer"),
    "solution/solve.sh": "#!/bin/bash\necho 42 >answer\n",
    ...overrides,
  };
  for (const [path, content] of Object.entries(files)) {
    if (content === null) continue;
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** Creates a temporary directory with `count` packages, named t0, t1 and so on. */
export function createPackagesDirectory(count: number): string {
  const tasksRoot = createNonAsciiTempDirectory();
  for (let index = 0; index < count; index++) writePackageFixture(join(tasksRoot, `t${index}`));
  return tasksRoot;
}
