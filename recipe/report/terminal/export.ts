import { PROVENANCE_FILE } from "../../harness/directory.ts";
import { formatCountWithNoun, joinSectionsWithBlankLines } from "../../util/format.ts";
import { formatShellPath } from "../../util/shell.ts";
import type { HarnessExportResult } from "../json-formats.ts";
import { joinLines } from "./lines.ts";

/** `commandName` invokes the CLI, such as `./run.sh`. */
export function formatExportResult(result: HarnessExportResult, commandName: string): string {
  const { harnessId, isSeed, files, verdict, note, runnable, harborCommand } = result;
  const path = formatShellPath(result.out);
  return joinSectionsWithBlankLines(
    joinLines(
      `Wrote ${isSeed ? "the seed" : "harness"} ${harnessId} to ${path}: ${formatCountWithNoun(files.length, "file")}, and ${PROVENANCE_FILE}.`,
      verdict,
      note,
    ),
    runnable && `Use it in the current directory:\n  ${commandName} run --harness ${path} "instruction"`,
    harborCommand && `Under Harbor:\n  ${harborCommand}`,
  );
}
