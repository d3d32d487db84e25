import { readFileSync } from "node:fs";
import type { VcsTool } from "../../arm/workspace.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { quoteShellArgument } from "../../util/shell.ts";

/**
 * Part of a diff: the lines of `partialPaths` that match the regular expression `pattern`, and all of
 * `wholePaths`. Both path lists are separated by spaces.
 */
export type DiffSelection = [pattern: string, partialPaths: string, wholePaths: string];

/** Which side of a conflict to keep: `PATH=upstream|own|both`. */
type ConflictResolution = string;

/**
 * One step of a reference solution. Each tool's script defines `step_NAME` for each name.
 * Commits are identified by subject, and no step contains file content.
 */
export type ReferenceStep =
  | [name: "commit", message: string, ...DiffSelection]
  | [name: "amend", into: string, ...DiffSelection]
  | [name: "uncommit", from: string, ...DiffSelection]
  | [name: "undo" | "drop" | "recover", commit: string]
  | [name: "discard", ...paths: string[]]
  // Each part is a message and a selection.
  | [name: "split", commit: string, ...parts: string[]]
  | [name: "move", commit: string, after: string]
  | [name: "fixup", commit: string, into: string]
  | [name: "reword", commit: string, message: string]
  | [name: "copy", commit: string, from: string, to: string]
  | [name: "rebase" | "pull", ...ConflictResolution[]]
  | [name: "push"]
  | [name: "create" | "rename" | "switch" | "delete", branch: string];

/** Returns a bash script that runs `steps` with `tool`, in a repository that is on `branch`. */
export function buildReferenceScript(tool: VcsTool, branch: string, steps: readonly ReferenceStep[]): string {
  const readReferenceSolutionScript = (name: string) =>
    readFileSync(resolvePackagePath("recipe", "vc", "reference", `${name}.sh`), "utf8");
  const calls = steps.map(([name, ...args]) => [`step_${name}`, ...args.map(quoteShellArgument)].join(" "));
  return [
    readReferenceSolutionScript("shared"),
    readReferenceSolutionScript(tool),
    `branch=${quoteShellArgument(branch)}`,
    ...calls,
    "",
  ].join("\n");
}
