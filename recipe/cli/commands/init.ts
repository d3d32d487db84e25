import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { buildHarnessTypeDeclarations, HARNESS_COMPILER_OPTIONS } from "../../episode/declarations.ts";
import { readDirectoryFiles } from "../../harness/directory.ts";
import { formatIndentedList } from "../../report/terminal/lines.ts";
import { getErrorMessage, InputError } from "../../util/errors.ts";
import { joinSectionsWithBlankLines } from "../../util/format.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { formatShellPath } from "../../util/shell.ts";
import type { CommandFlags } from "../command-flags.ts";
import { COMMAND_NAME, printResultAsJsonOrText } from "../output.ts";

const DECLARATIONS_FILE = "lorimer.d.ts";

export function initializeProject({ json }: CommandFlags, path = "."): void {
  const directory = resolve(path);
  const files = writeExampleProject(directory);
  printResultAsJsonOrText(json, { dir: directory, files }, () =>
    joinSectionsWithBlankLines(
      formatIndentedList("Wrote an example task, a harness, and its types for your editor:", ...files),
      formatIndentedList(
        "Check the task, score the harness, then evolve it (or try --demo for a model):",
        directory !== process.cwd() && `cd ${formatShellPath(directory)}`,
        `${COMMAND_NAME} tasks check --tasks-root tasks`,
        `${COMMAND_NAME} eval --harness harness --tasks-root tasks --model MODEL`,
        `${COMMAND_NAME} --seed harness --tasks-root tasks --model MODEL`,
      ),
    ),
  );
}

/**
 * Writes an example task to `tasks/`, a copy of the vanilla seed to `harness/`, and the harness's type declarations.
 * Returns the relative paths. If any of them exists, throws before writing.
 */
function writeExampleProject(directory: string): string[] {
  const tsconfig = { compilerOptions: HARNESS_COMPILER_OPTIONS, include: [DECLARATIONS_FILE, "harness"] };
  const files = new Map<string, Buffer | string>(readDirectoryFiles(resolvePackagePath("recipe/cli/example")));
  for (const [path, content] of readDirectoryFiles(resolvePackagePath("seeds/vanilla")))
    files.set(`harness/${path}`, content);
  files.set(DECLARATIONS_FILE, buildHarnessTypeDeclarations());
  files.set("tsconfig.json", `${JSON.stringify(tsconfig, null, 2)}\n`);
  const paths = [...files.keys()];
  try {
    const existingPath = paths.find((path) => lstatSync(join(directory, path), { throwIfNoEntry: false }));
    if (existingPath) throw new Error(`${existingPath} exists, and init never overwrites a file`);
    for (const path of paths) mkdirSync(dirname(join(directory, path)), { recursive: true });
    for (const [path, content] of files) {
      writeFileSync(join(directory, path), content, { flag: "wx", mode: path.endsWith(".sh") ? 0o777 : 0o666 });
    }
  } catch (error) {
    throw new InputError(
      `${directory}: ${getErrorMessage(error)}. Pass a new directory, as in \`lorimer init my-agent\``,
    );
  }
  return paths;
}
