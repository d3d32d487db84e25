import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { buildHarnessTypeDeclarations, HARNESS_COMPILER_OPTIONS } from "../episode/declarations.ts";
import { writeDirectoryFiles } from "../harness/directory.ts";
import type { Files } from "../harness/harness.ts";
import { runCommandInProcessGroup } from "../util/process-tree.ts";
import { createScratchDirectory, removeScratchDirectory } from "../util/scratch-directory.ts";
import { API_DECLARATIONS_FILE } from "./prompt.ts";

const TIMEOUT_SEC = 60;

/** With `noResolve` the compiler loads only the listed files, whatever the imports name. */
const compilerOptions = { ...HARNESS_COMPILER_OPTIONS, noResolve: true, allowJs: true };

/** Returns the compiler's diagnostics for a TypeScript harness, or an empty string. */
export async function typecheckHarness(harnessFiles: Files, scratchDir: string, signal: AbortSignal): Promise<string> {
  const sources = new Map([...harnessFiles].filter(([path]) => /\.(m?[jt]s|json)$/.test(path)));
  const dir = createScratchDirectory(scratchDir, "types");
  try {
    writeDirectoryFiles(join(dir, "candidate"), sources);
    writeFileSync(join(dir, API_DECLARATIONS_FILE), buildHarnessTypeDeclarations());
    const files = [API_DECLARATIONS_FILE, ...sources.keys().map((path) => `candidate/${path}`)];
    writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    const typescriptDir = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
    const { output, timedOut } = await runCommandInProcessGroup({
      argv: [process.execPath, join(typescriptDir, "bin", "tsc"), "--pretty", "false"],
      cwd: dir,
      timeoutSec: TIMEOUT_SEC,
      signal,
    });
    return timedOut ? "The type check did not finish." : output.trim();
  } finally {
    await removeScratchDirectory(dir);
  }
}
