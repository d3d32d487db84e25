import { readFileSync } from "node:fs";
import { resolvePackagePath } from "../util/package-path.ts";

/** The compiler options under which a harness and `buildHarnessTypeDeclarations()` type-check. */
export const HARNESS_COMPILER_OPTIONS = {
  target: "es2023",
  lib: ["es2023"],
  module: "preserve",
  types: [],
  strict: true,
  noEmit: true,
  allowImportingTsExtensions: true,
  skipLibCheck: true,
};

/** The harness API as one self-contained `.d.ts` file, for editors and for the proposer. */
export function buildHarnessTypeDeclarations(): string {
  const api = readFileSync(resolvePackagePath("dist", "recipe", "episode", "context.d.ts"), "utf8");
  const globals = readFileSync(resolvePackagePath("seeds", "globals.d.ts"), "utf8");
  const indented = api.replace(/^(?: {4})*(?=.)/gm, (indent) => " ".repeat(indent.length / 2 + 2));
  return `declare module "lorimer" {\n${indented}}\n\n${globals}`;
}
