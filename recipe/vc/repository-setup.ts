import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { REMOTES_DIR, REPOSITORY_DIR, TRUNK_BRANCH } from "../arm/workspace.ts";
import { quoteShellArgument } from "../util/shell.ts";
import type { ScenarioInstance } from "./instance.ts";

export interface RepositorySetupOptions {
  instance: ScenarioInstance;
  arm: Arm;
  root: string;
  /** The path at which the tools will see `root`. */
  mountedRoot: string;
  /** Runs a bash script in the repository, and throws if it fails. */
  runScript(script: string): Promise<void>;
}

/** Writes the task's history under `root` and sets up the arm's tools. The caller adds the uncommitted changes. */
export async function setUpCleanRepository({
  instance,
  arm,
  root,
  mountedRoot,
  runScript,
}: RepositorySetupOptions): Promise<void> {
  await instance.createRepository(root);
  if (arm.writers.includes("but")) {
    // GitButler pushes from inside .git, where the remotes' relative URLs do not resolve.
    const absoluteUrl = `${mountedRoot}/${REMOTES_DIR}/`.replace(/["\\]/g, "\\$&");
    const section = `[url "${absoluteUrl}"]\n\tinsteadOf = ../${REMOTES_DIR}/\n`;
    appendFileSync(join(root, REPOSITORY_DIR, ".git", "config"), section);
  }
  if (!arm.setupScript) return;
  const appliedBranches = quoteShellArgument(instance.appliedBranches.join(" "));
  await runScript(`set -e\nTRUNK=${TRUNK_BRANCH} APPLIED=${appliedBranches}\n${arm.setupScript}`);
}
