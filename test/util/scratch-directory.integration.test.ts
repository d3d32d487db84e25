import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { removeScratchDirectory } from "../../recipe/util/scratch-directory.ts";
import { createNonAsciiTempDirectory } from "../support/packages.ts";

test("removes an inaccessible, deeply nested directory without following symlinks", async () => {
  const [dir, outside] = [createNonAsciiTempDirectory(), createNonAsciiTempDirectory()];
  writeFileSync(join(outside, "keep"), "kept");
  const script = `ln -s "$1" link; for i in {1..40}; do mkdir ${"d".repeat(200)}; cd d*; done; chmod 0 .`;
  await execa("bash", ["-c", script, "bash", outside], { cwd: dir });
  chmodSync(dir, 0);
  await removeScratchDirectory(dir);
  expect([existsSync(dir), readFileSync(join(outside, "keep"), "utf8")]).toEqual([false, "kept"]);
});
