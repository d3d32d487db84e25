import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { simpleGit } from "simple-git";
import { expect, test } from "vitest";
import { findSuiteCheckoutProblems, readSuiteManifest } from "../../recipe/suite/sources/pinned-manifest.ts";
import { createPackagesDirectory } from "../support/packages.ts";

test("checks a checkout's revision, and that its task directories are clean", async () => {
  const root = createPackagesDirectory(2);
  writeFileSync(join(root, ".gitignore"), "cache\n");
  const git = simpleGit(root, { config: ["user.name=Author A", "user.email=a@example.com"] });
  await git.init().add(".").commit("Add tasks");
  const pinned = readSuiteManifest("terminal-bench-2");
  const manifest = { ...pinned, revision: await git.revparse(["HEAD"]) };
  writeFileSync(join(root, "notes.txt"), "outside the tasks");
  writeFileSync(join(root, "t0/._résumé"), "an incidental file, whose name Git would quote");
  expect(await findSuiteCheckoutProblems(manifest, root, ["t0", "t1"])).toEqual([]);
  appendFileSync(join(root, "t0/tests/test.sh"), "exit");
  mkdirSync(join(root, "t1/cache"));
  writeFileSync(join(root, "t1/cache/x"), "");
  expect(await findSuiteCheckoutProblems(pinned, root, ["t0", "t1", "t2"])).toEqual([
    expect.stringContaining(`checkout ${pinned.revision}`),
    expect.stringContaining("not clean (t0/tests/test.sh, t1/cache/x)"),
    expect.stringContaining("is missing 1 of the tasks (t2)"),
  ]);
});
