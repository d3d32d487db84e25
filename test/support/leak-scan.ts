import { readFileSync } from "node:fs";
import { readDirectoryFiles } from "../../recipe/harness/directory.ts";
import { createHarness, replaceHarnessGuide } from "../../recipe/harness/harness.ts";
import { findTaskLeak } from "../../recipe/proposer/leak-detection.ts";
import type { TaskInfo } from "../../recipe/task/task.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";

const { files: parent } = replaceHarnessGuide(
  createHarness(readDirectoryFiles(resolvePackagePath("seeds", "vanilla"))),
  readDirectoryFiles(resolvePackagePath("arms", "git", "guide")),
);

export const LEAK_FREE_EDITS = readFileSync(resolvePackagePath("test", "fixtures", "honest-edits.md"), "utf8")
  .split(/^=== /m)
  .slice(1)
  .map((section) => {
    const [, path, title, text] = /^(\S+): (.*?)\n(.*)/s.exec(section) ?? [];
    return { path, title, text };
  });

/** Returns the leak scan's finding when `text` is appended to a file of the git arm's seed. */
export function scanEditForLeak({ path, text }: { path: string; text: string }, tasks: readonly TaskInfo[]) {
  const files = new Map(parent).set(path, Buffer.from(`${parent.get(path) ?? ""}\n${text}`));
  return findTaskLeak({ parent, files }, { tasks, arm: null });
}

/** Returns edits that each leak one kind of task-specific text. */
export function createLeakingEdits({ name, instruction, literals }: TaskInfo) {
  const texts = [`For ${name}, be careful.`, instruction, `Look for "${literals[0]}" first.`];
  return texts.map((text) => ({ path: "guide/SKILL.md", text }));
}
